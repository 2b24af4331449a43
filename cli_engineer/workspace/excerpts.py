"""Shows a file to a model: the lines that fit, with secrets masked, and a record of which lines those were."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cli_engineer.core.records.files import FileRead
from cli_engineer.core.text import size
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.notebooks import HOW_TO_EDIT, Notebook
from cli_engineer.workspace.reach import readable
from cli_engineer.workspace.syntax import Definition, definitions
from cli_engineer.workspace.textfile import bare_lines

_LONGEST_LINE = 2000


@dataclass(frozen=True)
class Excerpt:
    """Text for a model, and what it shows of the workspace's files."""

    text: str
    file_reads: tuple[FileRead, ...] = ()


class OpenFile:
    """A file as a model may see it. Raises Refusal if it may not be read."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        found = readable(workspace, name)
        file, self.sha256 = found.holder.read(found.path)
        self.name = found.name
        self.given_name = name
        self.text = workspace.secrets.mask(file.text)
        self.lines = bare_lines(self.text)
        self._is_a_notebook = isinstance(file, Notebook)

    @cached_property
    def definitions(self) -> list[Definition]:
        return definitions(self.name, self.text)

    @property
    def whole(self) -> range:
        """The numbers of all its lines."""
        return range(1, len(self.lines) + 1)

    def excerpt(self, parts: Sequence[range], budget: int, numbered: bool = False) -> Excerpt:
        """These ranges of line numbers, in order, as far as they fit in `budget` bytes."""
        shown: list[str] = []
        file_reads = []
        for part in parts:
            if shown:
                shown.append("...")
            lines, file_read = self._lines_that_fit(part, budget, numbered)
            shown += lines
            file_reads.append(file_read)
            budget -= size("\n".join(lines))
            if len(lines) < len(part):
                shown.append(f"[Line {file_read.last + 1} and later did not fit. Use read_file or search for them.]")
                break
        return Excerpt("\n".join([self._tag(file_reads), *shown, "</file>"]), tuple(file_reads))

    def _lines_that_fit(self, part: range, budget: int, numbered: bool) -> tuple[list[str], FileRead]:
        """A very long line is cut short, so that it cannot hide those after it, unless it alone was asked for."""
        longest = max(budget // 2, _LONGEST_LINE) if len(part) == 1 else _LONGEST_LINE
        lines = []
        has_cuts = False
        for number in part:
            line = self.lines[number - 1]
            if len(line) > longest:
                line = f"{line[:longest]} [... {len(line) - longest:,} more characters in line {number}]"
                has_cuts = True
            if numbered:
                line = f"{number}| {line}"
            budget -= size(line) + 1
            if budget < 0:
                break
            lines.append(line)
        last = part.start + len(lines) - 1
        total = len(self.lines)
        file_read = FileRead(
            path=self.name, sha256=self.sha256, first=part.start, last=last, total=total, has_cuts=has_cuts
        )
        return lines, file_read

    def _tag(self, file_reads: Sequence[FileRead]) -> str:
        attributes = f'path="{self.name}"'
        if sum(file_read.last - file_read.first + 1 for file_read in file_reads) < len(self.lines):
            ranges = ", ".join(f"{file_read.first}-{file_read.last}" for file_read in file_reads)
            attributes += f' lines="{ranges} of {len(self.lines)}"'
        if self._is_a_notebook:
            attributes += f' notebook="{HOW_TO_EDIT}"'
        return f"<file {attributes}>"
