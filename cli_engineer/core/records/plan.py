"""A plan is data: its steps, their files, and what each waits for."""

import re
from collections.abc import Iterable
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from typing import Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from cli_engineer.core.records.base import Names, Record
from cli_engineer.core.records.checks import Start


class Category(StrEnum):
    """The kind of work that a step does."""

    ANALYSIS = "analysis"
    RESEARCH = "research"
    FILE_OPERATION = "file_operation"
    CODE_GENERATION = "code_generation"
    CODE_MODIFICATION = "code_modification"
    TESTING = "testing"
    DOCUMENTATION = "documentation"
    REVIEW = "review"


# Models spell categories in many ways. The first pattern that matches decides.
_CATEGORY_SPELLINGS = (
    (r"review|audit", Category.REVIEW),
    (r"test|verif|validat", Category.TESTING),
    (r"^doc|readme", Category.DOCUMENTATION),
    (r"analy|design|plan|inspect", Category.ANALYSIS),
    (r"research|investigat|explor", Category.RESEARCH),
    (r"modif|edit|fix|refactor|chang|updat|debug", Category.CODE_MODIFICATION),
    (r"file|setup|config|install|scaffold", Category.FILE_OPERATION),
    (r"cod(e|ing)|generat|implement|creat|writ|develop", Category.CODE_GENERATION),
)


class Step(Record):
    """One piece of work in a plan."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, extra="forbid")

    id: str = Field(min_length=1)
    category: Category = Category.CODE_GENERATION
    description: str = Field(min_length=1)
    why: str = ""
    files: Names = ()
    """The files that it is shown, and that no other step may write while it runs."""
    reads: Names = ()
    """Further files that it is shown, each as `path` or `path:10-40`."""
    depends_on: Names = ()
    """The ids of the steps that must be done first."""

    @field_validator("category", mode="before")
    @classmethod
    def _accept_any_spelling(cls, value: object) -> object:
        for pattern, category in _CATEGORY_SPELLINGS:
            if re.search(pattern, str(value).lower()):
                return category
        return value

    @field_validator("files", "reads")
    @classmethod
    def _normalise_paths(cls, files: tuple[str, ...]) -> tuple[str, ...]:
        paths = [path.replace("\\", "/").removeprefix("./") for path in files if path]
        return tuple(dict.fromkeys(paths))

    @property
    def only_reads(self) -> bool:
        return self.category in (Category.ANALYSIS, Category.RESEARCH, Category.REVIEW)


class Expect(StrEnum):
    """What kind of change is meant, which decides what it takes to verify it."""

    NEW_BEHAVIOUR = "new_behaviour"
    """A test has to fail on the old code and pass on the new."""
    SAME_BEHAVIOUR = "same_behaviour"
    """Tests that pass on both have to run the changed code, and kill a mutant of it."""
    TESTS_ONLY = "tests_only"
    """The tests have to pass, and kill a mutant."""
    NO_CODE = "no_code"
    """There is nothing to test."""


class Requirement(Record):
    """One thing that the request asks for."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, extra="forbid")

    id: str = Field(min_length=1)
    text: str = Field(min_length=1)
    testable: bool = True


class Question(Record):
    """Something that the request leaves open, and the reading that the plan takes."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, extra="forbid")

    question: str = Field(min_length=1)
    assumed: str = Field(min_length=1)

    def __str__(self) -> str:
        return f"{self.question} Assumed: {self.assumed}"


class Plan(Record):
    """The steps of one iteration, what they are meant to achieve, and the commands that are to check them."""

    model_config = ConfigDict(extra="forbid")

    steps: tuple[Step, ...] = Field(default=(), max_length=200)
    checks: Names = ()
    expect: Expect | None = None
    must_pass: Names | None = None
    """The tests or test files that are red now and are the task. Empty if none is, and None if it does not say."""
    requirements: tuple[Requirement, ...] = ()
    questions: tuple[Question, ...] = ()
    """The weightiest first."""
    start: Start | None = None
    """How the project is started, to see that it runs."""
    packages: Names = ()
    """Those that have to be downloaded before the work can be checked."""
    setup: Names = ()
    """The commands that install what the project's tests need, where that could not be worked out from its files."""
    blocked: str | None = None
    """Why the job cannot be done, in a plan that has no steps."""
    repairs: int | None = Field(default=None, ge=1)
    """The iteration whose steps these are, if they are taken up again to fix what the checks found."""
    supersedes: bool = False
    """Whether the user has added to the request since the previous plan, so that this one may ask for less.

    Whether the user has asked for that is the reviewer's to say.
    """

    @property
    def only_reads(self) -> bool:
        return all(step.only_reads for step in self.steps)

    @property
    def means_to_write(self) -> bool:
        """A step that only runs tests or installs packages names no file."""
        writing_code = (Category.CODE_GENERATION, Category.CODE_MODIFICATION)
        return any(step.category in writing_code or (step.files and not step.only_reads) for step in self.steps)

    @model_validator(mode="after")
    def _has_steps_or_is_blocked(self) -> Self:
        if bool(self.steps) == bool(self.blocked):
            raise ValueError("steps: give at least one, or none and the reason in `blocked`")
        return self

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        ids = [step.id for step in self.steps]
        for index, step in enumerate(self.steps):
            if ids.index(step.id) != index:
                raise ValueError(f"steps[{index}].id: {step.id!r} is used twice")
            for needed in step.depends_on:
                if needed not in ids:
                    known = ", ".join(ids)
                    raise ValueError(f"steps[{index}].depends_on: unknown step {needed!r}; the ids are {known}")
        try:
            TopologicalSorter({step.id: step.depends_on for step in self.steps}).prepare()
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise ValueError(f"depends_on: the steps form a cycle, {cycle}") from None
        return self


class StepState(StrEnum):
    """How a step ended."""

    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"
    """A step that it depends on was not done, or another step is stuck."""


class Stuck(StrEnum):
    """How a model says that it cannot do its step."""

    BLOCKED = "blocked"
    """Only the user can clear the way."""
    REPLAN = "replan"
    """The plan is wrong."""


class StepResult(Record):
    """What came of one step."""

    model_config = ConfigDict(extra="forbid")

    step: Step
    state: StepState
    text: str
    """The step's closing words, or why it failed."""
    files: tuple[str, ...] = ()
    """The files that it wrote."""
    refused: tuple[str, ...] = ()
    """A message for each write that was refused and never made good."""
    read: tuple[str, ...] = ()
    """The files that the model was shown in full."""
    stuck: Stuck | None = None
    """For a step that failed because the model said so. `text` is its reason."""

    @property
    def is_done(self) -> bool:
        return self.state is StepState.DONE

    @property
    def account(self) -> str:
        """The step's text, followed by the refusals that it does not quote already."""
        unquoted = [message for message in self.refused if message[:100] not in self.text]
        return "\n".join([self.text, *unquoted]).strip()


def result_for_each_step(plan: Plan, results: Iterable[StepResult]) -> tuple[StepResult, ...]:
    """The results in the plan's order. A step that has none counts as failed."""
    by_id = {result.step.id: result for result in results}
    return tuple(
        by_id.get(step.id) or StepResult(step=step, state=StepState.FAILED, text="The executor gave no result for it.")
        for step in plan.steps
    )
