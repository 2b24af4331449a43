"""Derives the JSON schema that a model's reply must match from the record that the reply is read into."""

from collections.abc import Sequence

from pydantic import BaseModel

from cli_engineer.core.records.base import Json

_ALWAYS_KEPT = ("type", "enum")
_LIMITS = ("pattern", "minItems", "maxItems", "maxLength")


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
