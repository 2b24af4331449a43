"""Shows a long file as the places in it that matter to the work, with a map of the rest."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from cli_engineer.core.shares import Share
from cli_engineer.core.text import counted, joined, size
from cli_engineer.workspace.excerpts import Excerpt, OpenFile
from cli_engineer.workspace.ranking import search_terms

_MAP = Share(1, 4, at_most=1200)
_OPENING_LINES = 20  # where the imports are
_LINES_AROUND = 12
_LONGEST_DEFINITION_SHOWN = 80  # lines
_MOST_PLACES = 6
_BONUS_FOR_A_DEFINITION = 2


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
