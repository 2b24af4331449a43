"""The base of all records, and the field types that several of them use."""

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

_MOST_PROBLEMS_SHOWN = 5
_PLAINER_MESSAGES = {
    "extra_forbidden": "there is no such field",
    "string_too_short": "must not be empty",
    "string_pattern_mismatch": "must not be empty",
}


class Record(BaseModel):
    """An immutable, validated value. Unless it says otherwise, it passes over unknown fields when it is made."""

    # Validators are built on first use, so a command pays only for the records that it touches.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        """A copy with some fields changed. Raises ValidationError for a wrong value or an unknown field."""
        return self.model_validate(dict(self) | changes, extra="forbid")


def json_bytes(data: object, indent: int | None = None) -> bytes:
    """For data with an absolute path in it. If that is not UTF-8, it gets escapes that `json` reads back."""
    separators = None if indent else (",", ":")
    text = json.dumps(data, indent=indent, separators=separators, ensure_ascii=False)
    return text.encode(errors="backslashreplace")


def as_list(value: object) -> object:
    if value in (None, ""):
        return ()
    if isinstance(value, str | int):
        return (value,)
    return value


Json = dict[str, Any]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
"""A list of strings, which may also be given as one string or as nothing."""


def explain(error: ValidationError) -> str:
    """One line that names each wrong field, such as `steps[1].category: ...`."""
    problems = []
    for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]:
        field = "".join(map(_path_part, problem["loc"])).lstrip(".")
        message = _PLAINER_MESSAGES.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)


def _path_part(part: int | str) -> str:
    return f"[{part}]" if isinstance(part, int) else f".{part}"
