"""A file's text, together with all that is needed to write the same bytes back.

A Jupyter notebook is shown as plain text, so that it is read, searched and edited like any other file:

    <cell 1 code>
    total = 6 * 7
    total
    <output>
    42
    <cell 2 markdown>
    # Results

An edit may change the cells, drop or reorder them, and add one under a line such as `<cell code>`.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from cli_engineer.core.documents import byte_order_mark
from cli_engineer.core.records.base import Json
from cli_engineer.core.storage import digest
from cli_engineer.core.text import clip, printable
from cli_engineer.errors import Refusal

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DECLARED_ENCODING = re.compile(rb"\A(?:.*\n)?.*?coding[:=]\s*[\"']?([-\w.]+)")
_SAMPLE_SIZE = 2000

SUFFIX = ".ipynb"
HOW_TO_EDIT = "Edit it as shown. A line <cell code> or <cell markdown> starts a new cell."

_CELL_START = re.compile(r"^<cell (?:(\d+) )?(code|markdown|raw)>\n", re.MULTILINE)
_OUTPUT_START = re.compile(r"^<output>\n", re.MULTILINE)
_INDENT = re.compile(r'\{\r?\n([ \t]+)"')
_LONGEST_OUTPUT = 600
_FIRST_MINOR_VERSION_WITH_IDS = 5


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


@dataclass(frozen=True)
class Notebook:
    """Stands in for a TextFile. What the text does not show, such as plots and metadata, survives an edit."""

    file: TextFile
    content: Json

    @classmethod
    def parse(cls, file: TextFile) -> "Notebook | None":
        """None if the file is no notebook that we can show."""
        try:
            notebook = cls(file, json.loads(file.text))
            return notebook if notebook.text else None
        except (ValueError, LookupError, TypeError, AttributeError):
            return None

    @cached_property
    def text(self) -> str:
        return "".join(_shown(number, cell) for number, cell in enumerate(self.content["cells"], 1))

    def encode(self, text: str) -> bytes:
        """The notebook with these cells. The text may also be the JSON of a whole notebook."""
        if Notebook.parse(TextFile(text)):
            return self.file.encode(text)
        before_the_first_cell, *parts = _CELL_START.split(text)
        if before_the_first_cell.strip():
            raise Refusal(f"This is a notebook, and all of its text belongs in cells. {HOW_TO_EDIT}")
        described = zip(parts[0::3], parts[1::3], parts[2::3], strict=True)
        cells = [self._cell(number, kind, shown, place) for place, (number, kind, shown) in enumerate(described)]
        return self.file.encode(self._as_it_was_saved(self.content | {"cells": cells}))

    def _cell(self, number: str | None, kind: str, shown: str, position: int) -> Json:
        source = _OUTPUT_START.split(shown)[0] if kind == "code" else shown
        source = source.removesuffix("\n")
        cells = self.content["cells"]
        if number and 0 < int(number) <= len(cells) and cells[int(number) - 1]["cell_type"] == kind:
            cell: Json = cells[int(number) - 1]
        else:
            cell = self._new_cell(kind, f"{position} {source} {self.text}")
        if "".join(cell["source"]) == source:
            return cell
        return cell | {"source": source.splitlines(keepends=True)}

    def _new_cell(self, kind: str, seed: str) -> Json:
        cell: Json = {"cell_type": kind, "metadata": {}, "source": []}
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
        if self.content.get("nbformat_minor", 0) >= _FIRST_MINOR_VERSION_WITH_IDS:
            cell["id"] = digest(seed.encode())[:8]
        return dict(sorted(cell.items()))

    def _as_it_was_saved(self, content: Json) -> str:
        """With the file's own layout, so that its diff shows only the cells that changed."""
        old = self.file.text
        indent = _INDENT.match(old)
        saved = json.dumps(content, indent=indent[1] if indent else None, ensure_ascii=old.isascii() and "\\u" in old)
        if old.endswith("\n"):
            saved += "\n"
        return saved.replace("\n", "\r\n") if "\r\n" in old else saved


def _shown(number: int, cell: Json) -> str:
    text = f"<cell {number} {cell['cell_type']}>\n{''.join(cell['source'])}\n"
    outputs = "\n".join(_output(output).rstrip() for output in cell.get("outputs", ()))
    if outputs:
        text += f"<output>\n{clip(printable(outputs), _LONGEST_OUTPUT)}\n"
    return text


def _output(output: Json) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue')}"
    data = output.get("data", {})
    return "".join(output.get("text") or data.get("text/plain") or f"[{', '.join(data)}]")
