"""Plans for a small model. It is asked for file names at most, and the rest follows from rules."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Category, Expect, Plan, Step
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.errors import Stopped
from cli_engineer.proof.examples import examples
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.file_choice import ask_for_files, files_named_in
from cli_engineer.stages.small.retry import on_its_own, retry_plan
from cli_engineer.workspace.file_kinds import is_test
from cli_engineer.workspace.ranking import ranked

_FILES_SHOWN_FOR_A_QUESTION = 2
_RUN_THE_TESTS = ("python -m pytest -q",)


class SmallPlanner:
    """Plans one step for each file of code, and one for a file of tests if nothing else would check the code."""

    def __init__(self, kit: StageKit) -> None:
        self._kit = kit

    def plan(self, context: IterationContext) -> Plan:
        task = context.task
        if task.kind is Kind.ASK:
            return self._plan_an_answer(task)
        if any(attempt.ready for attempt in context.attempts):
            return self._plan_the_missing_test(context)
        if context.previous and not context.comments and not context.is_steered:
            return retry_plan(context.attempts)

        files = files_named_in(task, self._kit.workspace) or ask_for_files(self._kit, context)
        main_file = files[0]
        if task.kind is Kind.TEST and self._kit.workspace.text(main_file):
            return self._plan_only_tests(main_file).but(expect=Expect.TESTS_ONLY)
        code_steps = [_code_step(path, after=files[:index]) for index, path in enumerate(files)]
        if task.workspace is None and main_file.endswith(".py") and _needs_tests(context):
            return Plan(steps=(*code_steps, _tests_step(main_file)), checks=_RUN_THE_TESTS)
        return Plan(steps=tuple(code_steps))

    def _plan_the_missing_test(self, context: IterationContext) -> Plan:
        """It gets one try. Its own test is never a reason to change ready code."""
        changed = self._kit.artifacts.log.state
        tested = next((path for path in changed if path.endswith(".py") and not is_test(path)), None)
        if tested is None or context.previous is None or not context.previous.ready:
            raise Stopped("The small model could not write a test that shows the change to work.")
        return self._plan_only_tests(tested)

    def _plan_only_tests(self, tested: str) -> Plan:
        if not tested.endswith(".py"):
            raise Stopped("A small model writes tests only for Python. Choose a larger one with --model.")
        step = on_its_own(_tests_step(tested))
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
