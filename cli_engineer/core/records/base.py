"""The base of all records."""

from json import JSONDecodeError
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

_PLAINER = {
    "extra_forbidden": "there is no such field",
    "string_too_short": "must not be empty",
    "string_pattern_mismatch": "must not be empty",
}


class Record(BaseModel):
    # Validators are built on first use, so a command pays only for the records that it touches.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


def explain_json(error: JSONDecodeError) -> str:
    near = error.doc[max(error.pos - 15, 0) : error.pos + 15]
    return f"not JSON near {near!r} ({error.msg}). Comments, code fences and trailing commas are not allowed"


def explain(error: ValidationError) -> str:
    """One line that names each wrong field, such as `steps[1].category: ...`."""
    problems = []
    for problem in error.errors()[:5]:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
        message = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
