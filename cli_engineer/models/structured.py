"""Replies in JSON: the schema that one must match, and finding it among prose and small slips."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from pydantic import BaseModel

from cli_engineer.core.records.base import Json
from cli_engineer.core.text import without_thinking

_ALWAYS_KEPT = ("type", "enum")
_LIMITS = ("pattern", "minItems", "maxItems", "maxLength")

_OPENING_BRACKET = re.compile(r"[\[{]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{}]', re.DOTALL)
_LOOKS_LIKE_JSON = re.compile(r"""[\[{]\s{0,38}["'{]""")
_MOST_BRACKETS_TRIED = 200


def strict_schema(record: type[BaseModel], *, order: Sequence[str] = (), with_limits: bool = False) -> Json:
    """The schema in the strict form that providers enforce: every field is required, and no other is allowed.

    A model writes the fields in the schema's order, which `order` can set. Limits such as a longest length are left
    out unless asked for, since hosted providers refuse some of them.
    """
    schema = record.model_json_schema()
    if order:
        schema["properties"] = {name: schema["properties"][name] for name in order}
    keywords = (*_ALWAYS_KEPT, *_LIMITS) if with_limits else _ALWAYS_KEPT
    return _strict(schema, schema.get("$defs", {}), keywords)


def _strict(schema: Json, definitions: Json, keywords: Sequence[str]) -> Json:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return _strict(definitions[name], definitions, keywords)
    if "anyOf" in schema:
        # Not every server takes null, so a model gives an optional field an empty value. No other union is handled.
        [when_given] = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return _strict(when_given, definitions, keywords)

    strict = {keyword: schema[keyword] for keyword in keywords if keyword in schema}
    if "items" in schema:
        strict["items"] = _strict(schema["items"], definitions, keywords)
    if "properties" in schema:
        fields = schema["properties"]
        strict["properties"] = {name: _strict(field, definitions, keywords) for name, field in fields.items()}
        strict["required"] = list(fields)
        strict["additionalProperties"] = False
    return strict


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
