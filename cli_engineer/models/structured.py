"""JSON from a model: a schema to ask for it, and a tolerant reader for what comes back."""

import json
import re
from collections.abc import Iterator

from cli_engineer.core.records.base import Json
from cli_engineer.core.text import without_thinking

TEXT: Json = {"type": "string"}
_MOST_TRIES = 200
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{}]', re.DOTALL)


def record(**fields: Json) -> Json:
    """An object in the strict form that providers enforce: all fields required, no others allowed."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def array(items: Json, **bounds: int) -> Json:
    return {"type": "array", "items": items, **bounds}


def json_values(reply: str) -> Iterator[object]:
    """Each object or list in the text, outermost first, with small slips mended. An unclosed one is not guessed at."""
    text, done = without_thinking(reply), 0
    for tries, opening in enumerate(re.finditer(r"[\[{]", text)):
        if tries >= _MOST_TRIES:
            return
        if opening.start() < done:
            continue
        if end := _end_of(text, opening.start()):
            done = end
            yield _mended(text[opening.start() : end])
        elif re.match(r"""[\[{]\s*["'{]""", text[opening.start() : opening.start() + 40]):
            return  # JSON that was cut off: its inner parts are not the answer


def _end_of(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return None


def _mended(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        import json_repair

        return json_repair.loads(text)
