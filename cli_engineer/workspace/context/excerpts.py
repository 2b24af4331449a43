"""Shows a file to a model: the lines that fit or that matter most, with a record of which lines those were."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from cli_engineer.core.records.files import FileRead
from cli_engineer.core.text import Share, counted, joined, size
from cli_engineer.workspace.context.outline import search_terms
from cli_engineer.workspace.context.readable import readable
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.syntax import Definition, definitions
from cli_engineer.workspace.textfile import HOW_TO_EDIT, Notebook, TextFile, bare_lines

_LONGEST_LINE = 2000
_STRAY_BYTES = "Not UTF-8, so some characters cannot be shown. Edit around them, and they stay as they are."

_MAP = Share(1, 4, at_most=1200)
_OPENING_LINES = 20  # where the imports are
_LINES_AROUND = 12
_LONGEST_DEFINITION_SHOWN = 80  # lines
_MOST_PLACES = 6
_BONUS_FOR_A_DEFINITION = 2


@dataclass(frozen=True)
class Excerpt:
    """Text for a model, and what it shows of the workspace's files."""

    text: str
    file_reads: tuple[FileRead, ...] = ()


class OpenFile:
    """A file as a model may see it, with secrets masked. Raises Refusal if it may not be read."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        found = readable(workspace, name)
        file, self.sha256 = found.holder.read(found.path)
        self.name = found.name
        self.given_name = name
        self.text = workspace.secrets.mask(file.text)
        self.lines = bare_lines(self.text)
        self._is_a_notebook = isinstance(file, Notebook)
        self.has_stray_bytes = isinstance(file, TextFile) and file.has_stray_bytes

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
        if self.has_stray_bytes:
            attributes += f' warning="{_STRAY_BYTES}"'
        if sum(file_read.last - file_read.first + 1 for file_read in file_reads) < len(self.lines):
            ranges = ", ".join(f"{file_read.first}-{file_read.last}" for file_read in file_reads)
            attributes += f' lines="{ranges} of {len(self.lines)}"'
        if self._is_a_notebook:
            attributes += f' notebook="{HOW_TO_EDIT}"'
        return f"<file {attributes}>"


def focused(file: OpenFile, subject: str, wanted: Sequence[range], budget: int) -> Excerpt:
    """`wanted` are lines that someone has asked for. The others are chosen by the words of the `subject`."""
    guessed = [_place_around(file, line) for line in _lines_that_matter(file, subject)]
    places = [*wanted, *guessed[:1], file.whole[:_OPENING_LINES], *guessed[1:]]
    lines_budget = budget - _MAP.of(budget)
    chosen = places[:1]
    for place in places[1:]:
        if _size_of(file, merged([*chosen, place])) <= lines_budget:
            chosen.append(place)
    return with_a_map(file, file.excerpt(merged(chosen), lines_budget, numbered=True), _MAP.of(budget))


def with_a_map(file: OpenFile, excerpt: Excerpt, budget: int) -> Excerpt:
    """Adds what the rest of the file defines. If that is too much, outer definitions go before nested ones."""
    unseen = [
        definition
        for definition in file.definitions
        if not any(file_read.first <= definition.line <= file_read.last for file_read in excerpt.file_reads)
    ]
    kept = []
    for definition in sorted(unseen, key=lambda definition: definition.is_nested):
        budget -= size(f"{definition.name}:{definition.line}, ")
        if budget < 0:
            break
        kept.append(definition)
    if not kept:
        return excerpt
    entries = [f"{found.name}:{found.line}" for found in sorted(kept, key=lambda definition: definition.line)]
    more = f"and {counted(len(unseen) - len(kept), 'more definition')}" if len(kept) < len(unseen) else ""
    return Excerpt(f"{excerpt.text}\nElsewhere in it: {joined([*entries, more], ', ')}", excerpt.file_reads)


def merged(places: Iterable[range]) -> list[range]:
    """In order, with those that touch or overlap joined."""
    joined_up: list[range] = []
    for place in sorted(filter(None, places), key=lambda place: place.start):
        if joined_up and place.start <= joined_up[-1].stop:
            joined_up[-1] = range(joined_up[-1].start, max(place.stop, joined_up[-1].stop))
        else:
            joined_up.append(place)
    return joined_up


def _lines_that_matter(file: OpenFile, subject: str) -> list[int]:
    """The lines that the subject cites, as a traceback does, and then those that have its rarest words."""
    base_name = re.escape(file.name.rpartition("/")[2])
    cited = [int(number) for number in re.findall(rf'{base_name}(?::|", line |\()(\d{{1,9}})', subject)]

    lowered = [line.lower() for line in file.lines]
    defining = {definition.line for definition in file.definitions}
    scores = Counter[int]()
    for term, weight in search_terms(subject).items():
        having_it = [number for number, line in enumerate(lowered, 1) if term in line]
        for number in having_it:
            rarity = math.log(1 + len(lowered) / len(having_it))
            scores[number] += round(weight * rarity * (_BONUS_FOR_A_DEFINITION if number in defining else 1))
    best = max(scores.values(), default=0)
    telling = [number for number, score in scores.most_common(_MOST_PLACES) if score > best / 2]
    return [number for number in dict.fromkeys([*cited, *telling]) if number in file.whole][:_MOST_PLACES]


def _place_around(file: OpenFile, line: int) -> range:
    """The definition that the line is in, or else its neighbours."""
    starts = [definition.line for definition in file.definitions]
    first = max((start for start in starts if start <= line), default=1)
    stop = min((start for start in starts if start > line), default=file.whole.stop)
    if stop - first > _LONGEST_DEFINITION_SHOWN:
        first = max(first, line - _LINES_AROUND)
        stop = min(stop, line + 2 * _LINES_AROUND)
    return range(max(first - 1, 1), stop)  # the line before may be a decorator or a comment


def _size_of(file: OpenFile, places: Iterable[range]) -> int:
    return sum(size(f"{number}| {file.lines[number - 1]}\n") for place in places for number in place)
