"""A file's text together with all that is needed to write the same bytes back."""

import re
from contextlib import suppress
from dataclasses import dataclass

from cli_engineer.core.documents import byte_order_mark
from cli_engineer.errors import Refusal

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DECLARED = re.compile(rb"\A(?:.*\n)?.*?coding[:=]\s*[\"']?([-\w.]+)")


def split_lines(text: str) -> list[str]:
    """With their ends. Unlike `str.splitlines`, a form feed or U+2028 stays inside its line."""
    return _LINE.findall(text)


def bare_lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in split_lines(text)]


@dataclass(frozen=True)
class TextFile:
    text: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def decode(cls, data: bytes) -> "TextFile | None":
        """None for a binary file. Only an encoding that gives the same bytes back is accepted."""
        bom, marked = byte_order_mark(data)
        body = data[len(bom) :]
        for encoding in [marked, "latin-1"] if marked else _guesses(body):
            with suppress(UnicodeError, LookupError):
                if "\0" not in (text := body.decode(encoding)) and text.encode(encoding) == body:
                    return cls(text, encoding, bom)
        return None

    def encode(self, text: str) -> bytes:
        try:
            return self.bom + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Refusal(f"The file is in {self.encoding}, which has no {character!r}. Use an escape.") from None


def _guesses(data: bytes) -> list[str]:
    sample = data[:2000]
    if b"\0" in sample:
        halves = {"utf-16-le": (sample[0::2], sample[1::2]), "utf-16-be": (sample[1::2], sample[0::2])}
        return [name for name, (low, high) in halves.items() if high.count(0) > 0.7 * len(high) and 0 not in low]
    declared = _DECLARED.match(sample)
    return ["utf-8", *([declared[1].decode()] if declared else []), "cp1252", "latin-1"]
