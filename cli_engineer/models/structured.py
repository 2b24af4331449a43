"""Finds the JSON in a model's reply, which may be wrapped in prose and have small slips."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from cli_engineer.core.text import without_thinking

_OPENING_BRACKET = re.compile(r"[\[{]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{}]', re.DOTALL)
_LOOKS_LIKE_JSON = re.compile(r"""[\[{]\s{0,38}["'{]""")
_MOST_BRACKETS_TRIED = 200


def json_values(reply: str) -> Iterator[object]:
    """Each outermost object or list in the reply. One that is not closed is never guessed at."""
    text = without_thinking(reply)
    read_up_to = 0
    for opening in islice(_OPENING_BRACKET.finditer(text), _MOST_BRACKETS_TRIED):
        start = opening.start()
        if start < read_up_to:
            continue
        end = _end_of_value(text, start)
        if end is not None:
            read_up_to = end
            with suppress(RecursionError):  # nested too deeply to be an answer
                yield _parse_leniently(text[start:end])
        elif _LOOKS_LIKE_JSON.match(text, start):
            return  # the reply was cut off, and the inner parts of its value are not the answer


def _end_of_value(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        if depth == 0:
            return token.end()
    return None


def _parse_leniently(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        import json_repair

    try:
        return json_repair.loads(text)
    except ValueError:
        return None
