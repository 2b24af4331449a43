"""A plan is data: steps, their files and what they wait for."""

import re
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from cli_engineer.core.records.base import Record


class Category(StrEnum):
    ANALYSIS = "analysis"
    RESEARCH = "research"
    FILE_OPERATION = "file_operation"
    CODE_GENERATION = "code_generation"
    CODE_MODIFICATION = "code_modification"
    TESTING = "testing"
    DOCUMENTATION = "documentation"
    REVIEW = "review"


_SPELLINGS = (
    (r"review|audit", Category.REVIEW),
    (r"test|verif|validat", Category.TESTING),
    (r"^doc|readme", Category.DOCUMENTATION),
    (r"analy|design|plan|inspect", Category.ANALYSIS),
    (r"research|investigat|explor", Category.RESEARCH),
    (r"modif|edit|fix|refactor|chang|updat|debug", Category.CODE_MODIFICATION),
    (r"file|setup|config|install|scaffold", Category.FILE_OPERATION),
    (r"cod(e|ing)|generat|implement|creat|writ|develop", Category.CODE_GENERATION),
)


def _as_list(value: object) -> object:
    return () if value in (None, "") else (value,) if isinstance(value, str | int) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class Step(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, extra="forbid")

    id: str = Field(min_length=1)
    category: Category = Category.CODE_GENERATION
    description: str = Field(min_length=1)
    why: str = ""
    files: Names = ()
    depends_on: Names = ()

    @field_validator("category", mode="before")
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        return next((category for hint, category in _SPELLINGS if re.search(hint, str(value).lower())), value)

    @field_validator("files")
    @classmethod
    def _plain_paths(cls, files: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path.replace("\\", "/").removeprefix("./") for path in files if path))

    @property
    def only_reads(self) -> bool:
        return self.category in (Category.ANALYSIS, Category.RESEARCH, Category.REVIEW)


class Plan(Record):
    model_config = ConfigDict(extra="forbid")

    steps: tuple[Step, ...] = Field(min_length=1, max_length=200)
    checks: Names = ()

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        ids = [step.id for step in self.steps]
        for index, step in enumerate(self.steps):
            if ids.index(step.id) != index:
                raise ValueError(f"steps[{index}].id: {step.id!r} is used twice")
            if unknown := [name for name in step.depends_on if name not in ids]:
                raise ValueError(
                    f"steps[{index}].depends_on: unknown step {unknown[0]!r}; the ids are {', '.join(ids)}"
                )
        try:
            TopologicalSorter({step.id: step.depends_on for step in self.steps}).prepare()
        except CycleError as error:
            raise ValueError(f"depends_on: the steps form a cycle, {' -> '.join(error.args[1])}") from None
        return self


class StepState(StrEnum):
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"


class StepResult(Record):
    step: Step
    state: StepState
    text: str
    """The step's closing words, or why it failed."""
    files: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    """Writes that were refused and never made good."""
    read: tuple[str, ...] = ()
    """Files that the model was shown in full."""

    @property
    def account(self) -> str:
        return "\n".join([self.text, *(line for line in self.refused if line[:100] not in self.text)]).strip()
