"""The part of a prompt that shows files: as many as fit, in the order given."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from cli_engineer.agent.fitting import Priority, Section
from cli_engineer.artifacts.files_seen import FilesSeen
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.shares import Share
from cli_engineer.core.text import listed, size
from cli_engineer.errors import Refusal
from cli_engineer.workspace.excerpts import Excerpt, OpenFile
from cli_engineer.workspace.file_kinds import is_machine_made
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.focus import focused, merged
from cli_engineer.workspace.reach import readable

_Show = Callable[[OpenFile, int], Excerpt]

_SMALLEST_USEFUL_EXCERPT = 1500  # bytes; a smaller piece of a file only misleads
_ONE_FILE = Share(2, 3)  # of what is left, so that a long file does not crowd out all that follow it
_LONGEST_SHOWN_WHOLE = 12_000
_OF_A_LONG_FILE = 8000
_WITH_A_RANGE = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?")


def whole_files(workspace: Workspace, names: Sequence[str], cited: bool = False) -> Section:
    """Each from its start. Files that are to be `cited` get line numbers, and each may take all that is left."""

    def show(file: OpenFile, budget: int) -> Excerpt:
        return file.excerpt([file.whole], budget, numbered=cited)

    return Section("Files", partial(_as_many_as_fit, workspace, names, show, not cited), Priority.FILES)


def places_in_files(workspace: Workspace, reads: Iterable[str], subject: str, seen: FilesSeen, limit: Share) -> Section:
    """Each of the `reads` is a path or `path:10-40`. The model is spared what it has `seen`.

    Of a long file, it gets the places that have to do with the `subject`.
    """
    ranges: dict[str, list[range]] = {}
    wanted_whole = set()
    for read in reads:
        name, lines = path_and_lines(read)
        if is_machine_made(name) and not lines:
            continue
        ranges.setdefault(name, [])
        if lines:
            ranges[name].append(lines)
        else:
            wanted_whole.add(name)

    def show(file: OpenFile, budget: int) -> Excerpt:
        wanted = merged(file.whole[lines.start - 1 : lines.stop - 1] for lines in ranges[file.given_name])
        unseen = [lines for lines in wanted if not seen.saw_lines(file.name, file.sha256, lines)]
        if file.given_name not in wanted_whole or seen.saw_some(file.name, file.sha256):
            return file.excerpt(unseen, budget, numbered=True) if unseen else Excerpt("")
        if size(file.text) <= min(budget, _LONGEST_SHOWN_WHOLE):
            return file.excerpt([file.whole], budget + len(file.lines))
        asked_for = sum(size(file.lines[number - 1]) for lines in unseen for number in lines)
        return focused(file, subject, unseen, min(budget, _OF_A_LONG_FILE + 2 * asked_for))

    return Section("Files", partial(_as_many_as_fit, workspace, list(ranges), show, True), Priority.FILES, limit)


def path_and_lines(read: str) -> tuple[str, range | None]:
    found = _WITH_A_RANGE.fullmatch(read)
    if found is None:
        return read, None
    return found[1], range(max(int(found[2]), 1), int(found[3] or found[2]) + 1)


def _as_many_as_fit(workspace: Workspace, names: Sequence[str], show: _Show, shares: bool, budget: int) -> Excerpt:
    """A name that is no file yet is passed over."""
    parts = []
    file_reads: list[FileRead] = []
    left_out = []
    for name in dict.fromkeys(names):
        own_budget = _budget_for_one_of_several(budget) if shares and name != names[-1] else budget
        try:
            found = readable(workspace, name)
            if not (found.holder.root / found.path).is_file():
                continue
            shown = show(OpenFile(workspace, name), max(own_budget, _SMALLEST_USEFUL_EXCERPT))
        except Refusal as refusal:
            shown = Excerpt(f"[{refusal}]")
        if budget < _SMALLEST_USEFUL_EXCERPT and size(shown.text) > max(budget, 0):
            left_out.append(name)
        elif shown.text:
            parts.append(shown.text)
            file_reads += shown.file_reads
            budget -= size(shown.text)

    if left_out:
        parts.append(f"[No room here for {listed(left_out, 30)}. Use read_file.]")
    return Excerpt("\n".join(parts), tuple(file_reads))


def _budget_for_one_of_several(left: int) -> int:
    return max(_ONE_FILE.of(left), min(left, _SMALLEST_USEFUL_EXCERPT))
