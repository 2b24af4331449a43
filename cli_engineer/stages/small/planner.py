"""Plans for a small model. It is asked for file names at most; the rest follows from rules."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from cli_engineer.agent import prompts
from cli_engineer.agent.turns import Reaction, Script
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.checks import Source
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.plan import Category, Plan, Step, StepState
from cli_engineer.core.records.task import Kind
from cli_engineer.events import ConversationOpened
from cli_engineer.models.structured import array, json_values, record
from cli_engineer.stages.planner.planner import Planner
from cli_engineer.verify.examples import examples
from cli_engineer.workspace.file_kinds import is_test
from cli_engineer.workspace.ranking import ranked

_SUFFIXES = "py|js|ts|go|rs|java|c|cpp|rb|sh|html|css|md|sql"
_FILE = rf"[a-z][a-z0-9_]{{0,30}}\.({_SUFFIXES})"
_NAMED = re.compile(rf"(?<![\w./-])(?![Nn]ode\.js)((?:[\w-]+/)*[\w-]+\.(?:{_SUFFIXES}))\b")
_MOST_FILES = 3


class SmallPlanner(Planner):
    def _draft(self, span: Span, context: IterationContext, checks: Sequence[str], comments: list[str]) -> Plan:
        task = context.task
        if task.report:
            return super()._draft(span, context, checks, comments)
        if task.kind is Kind.ASK:
            files = ranked(self._briefing.workspace, self._briefing.workspace.listing(), task.description)[:2]
            return Plan(steps=(Step(id="1", category=Category.ANALYSIS, description=task.goal, files=tuple(files)),))
        if context.previous and not comments:
            return _second_try(context.attempts)
        code = self._named(task.description) or self._ask_for_files(span, context, comments)
        steps = [_writing(path, Category.CODE_GENERATION, code[:position]) for position, path in enumerate(code)]
        wants_tests = re.search(r"\btest", task.description.lower()) or not (checks or examples(task))
        if not (wants_tests and code[0].endswith(".py")) or (task.workspace and task.kind is not Kind.TEST):
            return Plan(steps=tuple(steps))
        tests = _writing(f"test_{PurePosixPath(code[0]).name}", Category.TESTING, code[:1])
        if task.workspace and task.kind is Kind.TEST:
            steps, tests = [], tests.but(depends_on=(), files=(*tests.files, code[0]))
        return Plan(steps=(*steps, tests), checks=("python -m pytest -q",))

    def _named(self, request: str) -> list[str]:
        workspace = self._briefing.workspace
        names = [name for name in dict.fromkeys(_NAMED.findall(request)) if not is_test(name)][:_MOST_FILES]
        return [name if (workspace.root / name).exists() else [*workspace.namesakes(name), name][0] for name in names]

    def _ask_for_files(self, span: Span, context: IterationContext, comments: list[str]) -> list[str]:
        task, workspace = context.task, self._briefing.workspace
        existing = [path for path in ranked(workspace, workspace.listing(), task.description) if not is_test(path)][:6]
        name = {"type": "string", "enum": existing} if existing else {"type": "string", "pattern": f"^{_FILE}$"}

        def opening(room: int) -> ConversationOpened:
            material = {"Files": "\n".join(existing), "Comments": "\n".join(comments)}
            system, closing = prompts.render("small/system"), prompts.render("small/plan")
            return self._briefing.compose(context, room, system=system, material=material, closing=closing, terse=True)

        def react(_: Span, reply: Reply) -> Reaction:
            return Reaction("" if _files(reply.text) else 'Answer like this: {"files": ["name.py"]}')

        options = Options(schema=record(files=array(name, minItems=1, maxItems=_MOST_FILES)), max_output=100)
        reply = self._conversations.hold(span, Script(Role.PLANNER, task.description, opening, react, options=options))
        files = _files(reply.text)
        # It lists more files than it needs, and cannot keep two in one language consistent.
        first_of_each: dict[str, str] = {}
        for path in files:
            first_of_each.setdefault(PurePosixPath(path).suffix, path)
        return files[:1] if files[0].endswith(".py") else list(first_of_each.values())


def _files(reply: str) -> list[str]:
    lists = [value.get("files") if isinstance(value, dict) else value for value in json_values(reply)]
    names = [name for found in lists if isinstance(found, list) for name in found if isinstance(name, str)]
    return [name for name in names if not is_test(name)] or [re.sub(r"test_|_test", "", name) for name in names]


def _writing(path: str, category: Category, after: Sequence[str]) -> Step:
    why = "The code needs a check." if category is Category.TESTING else "The request needs it."
    return Step(
        id=path, category=category, description=f"Write {path}", why=why, files=(path,), depends_on=tuple(after)
    )


def _second_try(attempts: Sequence[Attempt]) -> Plan:
    """Write again whichever is likelier to be wrong, the code or the model's own tests."""
    first, last = attempts[0].plan, attempts[-1]
    code = [step for step in first.steps if step.category is not Category.TESTING]
    tests = [step.but(depends_on=(), files=(*step.files, *step.depends_on)) for step in first.steps if step not in code]
    if any(result.state is not StepState.DONE for result in last.steps) or not (code and tests):
        return first
    failing = [result for result in last.evidence.checks if result.blocks]
    if not failing or any(result.check.source is not Source.MODEL for result in failing):
        suspect_tests = False
    elif len(failing) < len(last.evidence.checks):
        suspect_tests = True  # the code meets the user's own examples
    elif len(attempts) % 3 == 0:
        return first
    else:
        suspect_tests = len(attempts) % 3 == (1 if any(failing[0].tests.values()) else 2)
    return first.but(steps=tuple(tests if suspect_tests else code))
