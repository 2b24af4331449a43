"""Compares lists of lines in about linear time. By itself, difflib takes minutes if many lines have changed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from math import ceil

_WINDOW = 50
"""The most lines that difflib is given at once."""
_DEEPEST = 8
_Pair = tuple[int, int]
"""The indexes of an old line and of a new line that is equal to it."""


class LineMatcher(SequenceMatcher[str]):
    """The patience algorithm: lines that surely belong together cut the text into pieces that are compared alone."""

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
