"""Plans for a small model. It is asked for file names at most, and the rest follows from rules."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field, create_model

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp, Transcript
from cli_engineer.agent.fitting import Section
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import Attempt, IterationContext
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import Source
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.plan import Category, Expect, Plan, Step
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.errors import Stopped
from cli_engineer.events import ConversationOpened
from cli_engineer.models.structured import json_values, strict_schema
from cli_engineer.proof.checks.examples import examples
from cli_engineer.stages.interpreter import without_specifications
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.planner.supervision import NoUsablePlan
from cli_engineer.stages.small.drafting import small_prompt
from cli_engineer.workspace.context.outline import ranked
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_test

_FILES_SHOWN_FOR_A_QUESTION = 2
_RUN_THE_TESTS = ("python -m pytest -q",)

_SUFFIXES = "py|js|ts|go|rs|java|c|cpp|rb|sh|html|css|md|sql"
_NEW_FILE_NAME = rf"^[a-z][a-z0-9_]{{0,30}}\.({_SUFFIXES})$"
_PATH_IN_A_REQUEST = re.compile(rf"(?<![\w./-])((?:[\w-]+/)*[\w-]+\.(?:{_SUFFIXES}))\b")
_A_FRAMEWORK = re.compile(r"([A-Z][a-z]+|node)\.js")
_MOST_FILES = 3
_MOST_FILES_OFFERED = 6
_LONGEST_REPLY = 100  # tokens


class SmallPlanner:
    """Plans one step for each file of code, and one for a file of tests if nothing else would check the code."""

    def __init__(self, kit: StageKit) -> None:
        self._kit = kit

    def plan(self, context: IterationContext) -> Plan:
        task = context.task
        if task.kind is Kind.ASK:
            return self._plan_an_answer(task)
        if context.waiting and not context.is_steered:
            return self._plan_the_missing_test(context)
        if context.previous and not context.comments and not context.is_steered:
            return _retry_plan(context.attempts)

        files = _files_named_in(task, self._kit.workspace) or _ask_for_files(self._kit, context)
        main_file = files[0]
        if task.kind is Kind.TEST and self._kit.workspace.text(main_file):
            return self._plan_only_tests(main_file).but(expect=Expect.TESTS_ONLY)
        code_steps = [_code_step(path, after=files[:index]) for index, path in enumerate(files)]
        if task.workspace is None and main_file.endswith(".py") and _needs_tests(context):
            return Plan(steps=(*code_steps, _tests_step(main_file)), checks=_RUN_THE_TESTS)
        return Plan(steps=tuple(code_steps))

    def _plan_the_missing_test(self, context: IterationContext) -> Plan:
        """It gets one try. Its own test is never a reason to change code that has passed its checks."""
        lines = context.waiting.evidence.lines if context.waiting else ()
        changed = [*(line.path for line in lines if line.why), *self._kit.artifacts.log.state]
        tested = next((path for path in changed if path.endswith(".py") and not is_test(path)), None)
        if tested is None or context.previous is not context.waiting:
            raise Stopped("The small model could not write a test that shows the change to work.")
        return self._plan_only_tests(tested)

    def _plan_only_tests(self, tested: str) -> Plan:
        if not tested.endswith(".py"):
            raise Stopped("A small model writes tests only for Python. Choose a larger one with --model.")
        step = _on_its_own(_tests_step(tested))
        if not self._kit.is_ours(step.id):
            raise Stopped(f"A small model would replace all of your {step.id}. Choose a larger one with --model.")
        return Plan(steps=(step,), checks=_RUN_THE_TESTS)

    def _plan_an_answer(self, task: Task) -> Plan:
        workspace = self._kit.workspace
        files = ranked(workspace, workspace.listing(), task.description)[:_FILES_SHOWN_FOR_A_QUESTION]
        return Plan(steps=(Step(id="1", category=Category.ANALYSIS, description=task.goal, files=tuple(files)),))


def _needs_tests(context: IterationContext) -> bool:
    asks_for_tests = bool(re.search(r"\btest", context.task.description.lower()))
    has_other_checks = bool(context.checks or examples(context.task))
    return asks_for_tests or not has_other_checks


def _code_step(path: str, after: Sequence[str]) -> Step:
    """A step's id is the path of its file."""
    return Step(
        id=path,
        category=Category.CODE_GENERATION,
        description=f"Write {path}",
        why="The request needs it.",
        files=(path,),
        depends_on=tuple(after),
    )


def _tests_step(tested: str) -> Step:
    path = f"test_{PurePosixPath(tested).name}"
    return _code_step(path, after=[tested]).but(category=Category.TESTING, why="The code needs a check.")


def _files_named_in(task: Task, workspace: Workspace) -> list[str]:
    """Those that the user's own words name, and that the task may write."""
    names = _PATH_IN_A_REQUEST.findall(without_specifications(task.description))
    paths = [_full_path(name, workspace) for name in dict.fromkeys(names) if not is_test(name)]
    files = [path for path in paths if workspace.text(path) or not _A_FRAMEWORK.fullmatch(path)]
    return [path for path in files if task.may_write(path)][:_MOST_FILES]


def _ask_for_files(kit: StageKit, context: IterationContext) -> list[str]:
    """In an existing project the model chooses among the most relevant files, and in a new one it makes up names."""
    by_relevance = ranked(kit.workspace, kit.workspace.listing(), context.task.description)
    offered = [path for path in by_relevance if not is_test(path) and context.task.may_write(path)]
    del offered[_MOST_FILES_OFFERED:]

    def prompt(budget: int, earlier: Transcript) -> ConversationOpened:
        sections = [Section("Files", "\n".join(offered)), Section("Comments", "\n".join(context.comments))]
        return small_prompt(kit, sections, prompts.render("small/plan"), budget)

    conversation = Conversation(
        role=Role.PLANNER,
        subject=context.task.description,
        opening=prompt,
        handle_reply=_check_reply,
        options=Options(schema=_schema(offered), max_output=_LONGEST_REPLY),
    )
    outcome = kit.agent.run(context.span, conversation)
    if isinstance(outcome, GaveUp):
        raise NoUsablePlan(outcome.reason)
    return _fewest_needed(_files_in(outcome.text))


def _full_path(name: str, workspace: Workspace) -> str:
    if (workspace.root / name).exists():
        return name
    namesakes = workspace.namesakes(name)
    return namesakes[0] if namesakes else name


def _schema(offered: Sequence[str]) -> Json:
    rule = Field(json_schema_extra={"enum": list(offered)}) if offered else Field(pattern=_NEW_FILE_NAME)
    name: Any = Annotated[str, rule]
    choice = create_model("FileChoice", files=(list[name], Field(min_length=1, max_length=_MOST_FILES)))
    return strict_schema(choice, with_limits=True)


def _check_reply(turn: Span, reply: Reply) -> Feedback:
    if _files_in(reply.text):
        return Feedback()
    return Feedback('Answer like this: {"files": ["name.py"]}')


def _files_in(reply: str) -> list[str]:
    """The source files that the reply lists. If it lists only tests, the files that those are about."""
    names = []
    for value in json_values(reply):
        listing = value.get("files") if isinstance(value, dict) else value
        if isinstance(listing, list):
            names += [name for name in listing if isinstance(name, str)]
    source_files = [name for name in names if not is_test(name)]
    return source_files or [re.sub(r"test_|_test", "", name) for name in names]


def _fewest_needed(files: Sequence[str]) -> list[str]:
    """The model lists more files than it needs, and cannot keep two in one language consistent."""
    if files[0].endswith(".py"):
        return [files[0]]
    first_of_each_kind: dict[str, str] = {}
    for path in files:
        first_of_each_kind.setdefault(PurePosixPath(path).suffix, path)
    return list(first_of_each_kind.values())


def _retry_plan(attempts: Sequence[Attempt]) -> Plan:
    """The part that is likelier to have gone wrong, of the first plan or the first since the user last steered."""
    everything = next((attempt.plan for attempt in reversed(attempts) if attempt.plan.supersedes), attempts[0].plan)
    latest = attempts[-1]
    code_steps = [step for step in everything.steps if step.category is not Category.TESTING]
    test_steps = [step for step in everything.steps if step.category is Category.TESTING]
    if not code_steps or not test_steps or not all(result.is_done for result in latest.steps):
        return everything

    code_only = everything.but(steps=code_steps)
    tests_only = everything.but(steps=[_on_its_own(step) for step in test_steps])

    failing = latest.evidence.failing
    if not failing or any(result.check.source is not Source.MODEL for result in failing):
        return code_only  # something other than the model's own tests finds fault with it
    if any(result.check.source is Source.REQUEST for result in latest.evidence.checks):
        return tests_only  # the code meets the user's own examples

    # There is no telling which is wrong, so they take turns. If some tests pass, the code is the likelier to be right.
    turns = [tests_only, code_only, everything] if failing[0].green else [code_only, tests_only, everything]
    return turns[(len(attempts) - 1) % len(turns)]


def _on_its_own(tests_step: Step) -> Step:
    """For code that is there already, which the step is shown but does not wait for."""
    return tests_step.but(depends_on=(), files=(*tests_step.files, *tests_step.depends_on))
