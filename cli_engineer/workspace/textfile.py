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
from dataclasses import dataclass, replace
from functools import cached_property

from cli_engineer.core.records.base import Json
from cli_engineer.core.storage import digest
from cli_engineer.core.text import clip, printable
from cli_engineer.errors import Refusal
from cli_engineer.workspace.paths import on_disk, recordable

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DECLARATION = re.compile(
    rb"(?:(?:[ \t]*(?:#.*)?\r?\n)?[ \t]*#.*?coding[:=][ \t]*"  # Python and Ruby
    rb"|<\?xml[^>]*encoding=.|@charset .|\s*<(?s:.*?)(?i:meta[^>]*charset=)[\"']?)"  # XML, CSS and HTML
    rb"([-\w.]+)"
)
_SAMPLE_SIZE = 1024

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
    """Text in the encoding that its file declares, or else in Unicode. Nothing is guessed.

    A byte that is not of that encoding stands as a private-use character, so that an edit elsewhere keeps it.
    """

    text: str = ""
    encoding: str = "utf-8"
    is_exact: bool = True
    """Whether encoding the text gives the file's bytes back."""

    @classmethod
    def decode(cls, data: bytes) -> "TextFile | None":
        """None for a binary file."""
        encoding = _declared_encoding(data) or json.detect_encoding(data)
        with suppress(UnicodeError):
            text = recordable(data.decode(encoding, "surrogateescape"))
            if "\0" not in text:
                return cls(text, encoding, is_exact=on_disk(text).encode(encoding, "surrogateescape") == data)
        return None

    @property
    def has_stray_bytes(self) -> bool:
        return on_disk(self.text) != self.text

    def encode(self, text: str) -> bytes:
        """New text in this file's encoding."""
        if not self.is_exact:
            raise Refusal(f"Writing this file as {self.encoding} would change other bytes of it. Use a command.")
        if self.has_stray_bytes and (new := [letter for letter in set(text) - set(self.text) if not letter.isascii()]):
            raise Refusal(
                f"The file is not UTF-8 and names no encoding, so {min(new)!r} cannot be written. Use an escape."
            )
        try:
            return self.bytes_for(text)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Refusal(f"The file is in {self.encoding}, which has no {character!r}. Use an escape.") from None

    def bytes_for(self, text: str) -> bytes:
        """With no care for the file's other bytes, as will do for a scratch copy."""
        return on_disk(text).encode(self.encoding, "surrogateescape")

    def as_declared_in(self, text: str) -> "TextFile":
        """The form for new text, which may name another encoding than this file does, or none any more."""
        old, new = (_declared_encoding(one[:_SAMPLE_SIZE].encode(errors="replace")) for one in (self.text, text))
        is_marked = self.encoding not in (old, "utf-8")
        return self if old == new or is_marked else replace(self, encoding=new or "utf-8")


def _declared_encoding(data: bytes) -> str | None:
    """One in which the declaration itself would not read as it does, or that nobody knows, is no true one."""
    found = _DECLARATION.match(data[:_SAMPLE_SIZE])
    with suppress(LookupError, UnicodeError):
        if found and found[1].decode(found[1].decode()) == found[1].decode():
            return found[1].decode()
    return None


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
