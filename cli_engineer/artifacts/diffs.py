"""Changes as diffs: one to read, one that `git apply` takes, and the comparison of lines behind both."""

import base64
import re
import string
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import Match, SequenceMatcher
from math import ceil

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, Version
from cli_engineer.workspace.git import blob_id, mode_in_git
from cli_engineer.workspace.paths import on_disk
from cli_engineer.workspace.textfile import bare_lines

CONTEXT_FOR_MODELS = 8
"""Lines around each change. A model cannot open the file beside the diff, as a person would."""

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # to git, only a line feed ends a line
_HUNK_HEADING = re.compile(r"@@ -[\d,]+ \+(\d+)")
_LENGTH_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # A is 1 byte, and z is 52

_LEAST_PART_IN_COMMON = 0.5
_MOST_PAIRS_COMPARED = 2500

_WINDOW = 50
"""The most lines that difflib is given at once."""
_DEEPEST = 8
_Pair = tuple[int, int]
"""The indexes of an old line and of a new line that is equal to it."""


def readable_diff(change: Change, store: VersionStore, context: int = 3, old_path: str = "") -> str:
    """A unified diff, decoded and with secrets masked. `old_path` is for a file that has moved."""
    old = store.text(change.before)
    new = store.text(change.after)
    header = [
        f"--- {(old_path or change.path) if change.before else '/dev/null'}",
        f"+++ {change.path if change.after else '/dev/null'}",
    ]
    hunks = list(unified_hunks(bare_lines(old or ""), bare_lines(new or ""), context))
    if not hunks:
        hunks = ["(binary)" if old is None or new is None else "(no line changed)"]
    return "\n".join([*header, *hunks])


def git_patch(change: Change, store: VersionStore) -> bytes:
    """A change as a patch that `git apply` takes, exact to the byte."""
    before = change.before
    after = change.after
    if before and after and before.is_link != after.is_link:  # git has this as a deletion and a creation
        return git_patch(change.but(after=None), store) + git_patch(change.but(before=None), store)

    old = store.content(before)
    new = store.content(after)
    old_name = _quoted(f"a/{on_disk(change.path)}")
    new_name = _quoted(f"b/{on_disk(change.path)}")
    mode_lines = _mode_lines(before, after)
    lines = [f"diff --git {old_name} {new_name}", *mode_lines]
    if old == new:
        return _encoded(lines) if mode_lines else b""
    if b"\0" in old or b"\0" in new:
        lines.append(f"index {_object_id(old, before)}..{_object_id(new, after)}")
        return _encoded([*lines, "GIT binary patch", *_binary_hunk(new), *_binary_hunk(old)])
    lines.append(f"--- {old_name if before else '/dev/null'}")
    lines.append(f"+++ {new_name if after else '/dev/null'}")
    return _encoded(lines) + _text_hunks(old, new)


def _mode_lines(before: Version | None, after: Version | None) -> list[str]:
    if before is None:
        return [f"new file mode {mode_in_git(after)}"]
    if after is None:
        return [f"deleted file mode {mode_in_git(before)}"]
    if mode_in_git(before) != mode_in_git(after):
        return [f"old mode {mode_in_git(before)}", f"new mode {mode_in_git(after)}"]
    return []


def _text_hunks(old: bytes, new: bytes) -> bytes:
    """In Latin-1 each byte is one character, so the bytes come through the comparison as they are."""
    lines = unified_hunks(_LINE.findall(old.decode("latin-1")), _LINE.findall(new.decode("latin-1")), line_end="\n")
    text = "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)
    return text.encode("latin-1")


def _binary_hunk(data: bytes) -> list[str]:
    """Git's binary form: deflated, in base 85, with each line led by a letter for its length."""
    packed = zlib.compress(data)
    lines = [f"literal {len(data)}"]
    for start in range(0, len(packed), len(_LENGTH_LETTERS)):
        chunk = packed[start : start + len(_LENGTH_LETTERS)]
        lines.append(_LENGTH_LETTERS[len(chunk) - 1] + base64.b85encode(chunk, pad=True).decode())
    return [*lines, ""]


def _object_id(data: bytes, version: Version | None) -> str:
    if version is None:
        return "0" * 40
    return blob_id(data)


def _quoted(path: str) -> str:
    if not re.search(r'[\s"\\]', path):
        return path
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", path)
    return f'"{escaped}"'


def _encoded(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def renames(changes: Sequence[Change], store: VersionStore) -> dict[str, Change]:
    """By the path of a new file, the deletion of the file that it mostly is."""
    deleted = [change for change in changes if change.after is None]
    created = [change for change in changes if change.before is None]
    may_compare = len(deleted) * len(created) <= _MOST_PAIRS_COMPARED
    found = {}
    for new in created:
        same = [old for old in deleted if old.before == new.after]
        if not same and may_compare:
            same = [old for old in deleted if _are_mostly_alike(old.before, new.after, store)]
        if same:
            found[new.path] = same[0]
            deleted.remove(same[0])
    return found


def _are_mostly_alike(old: Version | None, new: Version | None, store: VersionStore) -> bool:
    old_lines = set(store.content(old).splitlines())
    new_lines = set(store.content(new).splitlines())
    return len(old_lines & new_lines) > _LEAST_PART_IN_COMMON * max(len(old_lines), len(new_lines))


class LineMatcher(SequenceMatcher[str]):
    """The patience algorithm: lines that surely belong together cut the text into pieces that are compared alone.

    That takes about linear time. By itself, difflib takes minutes if many lines have changed.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self._old = old
        self._new = new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for old, new in self._pairs(range(len(self._old)), range(len(self._new)), depth=0):
            last = blocks[-1] if blocks else None
            if last and (last.a + last.size, last.b + last.size) == (old, new):
                blocks[-1] = Match(last.a, last.b, last.size + 1)
            else:
                blocks.append(Match(old, new, 1))
        return [*blocks, Match(len(self._old), len(self._new), 0)]

    def _pairs(self, old: range, new: range, depth: int) -> Iterator[_Pair]:
        """The matching lines of one piece, in order."""
        while old and new and self._old[old[0]] == self._new[new[0]]:
            yield old[0], new[0]
            old = old[1:]
            new = new[1:]
        common_end = []
        while old and new and self._old[old[-1]] == self._new[new[-1]]:
            common_end.append((old[-1], new[-1]))
            old = old[:-1]
            new = new[:-1]
        if old and new:
            yield from self._pairs_between_differences(old, new, depth)
        yield from reversed(common_end)

    def _pairs_between_differences(self, old: range, new: range, depth: int) -> Iterator[_Pair]:
        is_worth_cutting = max(len(old), len(new)) > _WINDOW and depth < _DEEPEST
        anchors = self._anchors(old, new) if is_worth_cutting else []
        if not anchors:
            yield from self._pairs_by_windows(old, new)
            return
        for old_index, new_index in anchors:
            yield from self._pairs(range(old.start, old_index), range(new.start, new_index), depth + 1)
            yield old_index, new_index
            old = range(old_index + 1, old.stop)
            new = range(new_index + 1, new.stop)
        yield from self._pairs(old, new, depth + 1)

    def _anchors(self, old: range, new: range) -> list[_Pair]:
        """Pairs of lines that occur equally often on both sides, as many as can be had without crossing."""
        old_places = _places(self._old, old)
        new_places = _places(self._new, new)
        candidates: list[_Pair] = []
        for line, places in old_places.items():
            if len(places) == len(new_places[line]):
                candidates += zip(places, new_places[line], strict=True)
        return _longest_rising(sorted(candidates))

    def _pairs_by_windows(self, old: range, new: range) -> Iterator[_Pair]:
        count = ceil(max(len(old), len(new)) / _WINDOW)
        for number in range(count):
            old_part = old[len(old) * number // count : len(old) * (number + 1) // count]
            new_part = new[len(new) * number // count : len(new) * (number + 1) // count]
            old_lines = self._old[old_part.start : old_part.stop]
            new_lines = self._new[new_part.start : new_part.stop]
            for block in SequenceMatcher(None, old_lines, new_lines).get_matching_blocks():
                yield from zip(old_part[block.a :][: block.size], new_part[block.b :][: block.size], strict=True)


def unified_hunks(old: Sequence[str], new: Sequence[str], context: int = 3, line_end: str = "") -> Iterator[str]:
    """The lines of a unified diff, without its header. `line_end` is for the lines that start a hunk."""
    for group in LineMatcher(old, new).get_grouped_opcodes(context):
        _, first_old, _, first_new, _ = group[0]
        _, _, last_old, _, last_new = group[-1]
        yield f"@@ -{_extent(first_old, last_old)} +{_extent(first_new, last_new)} @@{line_end}"
        for operation, old_start, old_end, new_start, new_end in group:
            if operation == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def with_new_numbers(diff: Iterable[str]) -> Iterator[tuple[str, int | None]]:
    """Each line of one file's unified diff, with its number in the new text if it is there."""
    following = None
    for line in diff:
        if heading := _HUNK_HEADING.match(line):
            following = int(heading[1])
        if following is not None and line.startswith(("+", " ")):
            yield line, following
            following += 1
        else:
            yield line, None


def _extent(start: int, end: int) -> str:
    """Lines count from 1, and an empty extent names the line before it."""
    length = end - start
    if length == 1:
        return str(start + 1)
    return f"{start + 1 if length else start},{length}"


def _places(lines: Sequence[str], indexes: range) -> defaultdict[str, list[int]]:
    places = defaultdict(list)
    for index in indexes:
        places[lines[index]].append(index)
    return places


def _longest_rising(pairs: list[_Pair]) -> list[_Pair]:
    """The longest subsequence in which the new indexes rise as the old ones do."""
    best_ends: list[_Pair] = []  # for each length, the lowest pair that ends a subsequence so long
    previous: dict[_Pair, _Pair | None] = {}
    for pair in pairs:
        length = bisect_left(best_ends, pair[1], key=lambda end: end[1])
        previous[pair] = best_ends[length - 1] if length else None
        best_ends[length : length + 1] = [pair]

    backwards = []
    link = best_ends[-1] if best_ends else None
    while link:
        backwards.append(link)
        link = previous[link]
    return backwards[::-1]
