"""A file's text, together with all that is needed to write the same bytes back."""

import re
from contextlib import suppress
from dataclasses import dataclass

from cli_engineer.core.documents import byte_order_mark
from cli_engineer.errors import Refusal

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DECLARED_ENCODING = re.compile(rb"\A(?:.*\n)?.*?coding[:=]\s*[\"']?([-\w.]+)")
_SAMPLE_SIZE = 2000


def split_lines(text: str) -> list[str]:
    """The lines with their ends. Unlike `str.splitlines`, this leaves a form feed or U+2028 inside its line."""
    return _LINE.findall(text)


def bare_lines(text: str) -> list[str]:
    """The lines without their ends."""
    return [line.rstrip("\r\n") for line in split_lines(text)]


@dataclass(frozen=True)
class TextFile:
    """Decoded text that remembers its encoding and its byte-order mark, so that an edit keeps both."""

    text: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def decode(cls, data: bytes) -> "TextFile | None":
        """None for a binary file. Only an encoding that gives the same bytes back is accepted."""
        bom, marked_encoding = byte_order_mark(data)
        body = data.removeprefix(bom)
        encodings = [marked_encoding, "latin-1"] if marked_encoding else _likely_encodings(body[:_SAMPLE_SIZE])
        for encoding in encodings:
            with suppress(UnicodeError, LookupError):
                text = body.decode(encoding)
                if "\0" not in text and text.encode(encoding) == body:
                    return cls(text, encoding, bom)
        return None

    def encode(self, text: str) -> bytes:
        """New text in this file's encoding."""
        try:
            return self.bom + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Refusal(f"The file is in {self.encoding}, which has no {character!r}. Use an escape.") from None


def _likely_encodings(sample: bytes) -> list[str]:
    if b"\0" in sample:
        if _is_utf16(low_bytes=sample[0::2], high_bytes=sample[1::2]):
            return ["utf-16-le"]
        if _is_utf16(low_bytes=sample[1::2], high_bytes=sample[0::2]):
            return ["utf-16-be"]
        return []
    if declared := _DECLARED_ENCODING.match(sample):
        return ["utf-8", declared[1].decode(), "cp1252", "latin-1"]
    return ["utf-8", "cp1252", "latin-1"]


def _is_utf16(low_bytes: bytes, high_bytes: bytes) -> bool:
    """Source code is mostly ASCII, whose high bytes are zero."""
    return high_bytes.count(0) > 0.7 * len(high_bytes) and 0 not in low_bytes
