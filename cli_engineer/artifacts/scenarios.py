"""A run's scenarios, which are no files of the project. The journal holds them, and `scenarios/` shows them.

A project that was exported keeps its scenarios itself. There they are ordinary files.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from cli_engineer.artifacts.edits.blocks import Action, Block
from cli_engineer.artifacts.edits.validation import edited
from cli_engineer.core.bus import EventBus, Span
from cli_engineer.core.records.files import Rejection
from cli_engineer.core.storage import write_atomically, writing
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked, ScenariosRestored, TaskStarted
from cli_engineer.toolchains.project_files import SCENARIOS_IN_A_PROJECT, keeps_scenarios
from cli_engineer.workspace.files import Workspace

FOLDER_NAME = "scenarios"

_NAME = re.compile(r"test_\w+\.py")
_WAITS_ON_TIME = ("sleep", "wait_for_timeout")


class Scenarios:
    """Checks the blocks that are scenarios, and knows what all such blocks so far have come to."""

    def __init__(self, workspace: Workspace, run_folder: Path, bus: EventBus) -> None:
        self._workspace = workspace
        self._folder = run_folder / FOLDER_NAME
        self._bus = bus

    @property
    def inherited(self) -> dict[str, str]:
        return next((dict(started.task.scenarios) for started in self._bus.all(TaskStarted)), {})

    @property
    def files(self) -> dict[str, str]:
        """The text of each, by its name."""
        files: dict[str, str | None] = {**self.inherited}
        for event in self._bus.history:
            if isinstance(event, ScenariosRestored):
                files = {**event.scenarios}
            elif isinstance(event, BlocksChecked):
                files |= event.scenarios
        return {name: text for name, text in sorted(files.items()) if text is not None}

    def sort_out(self, blocks: Sequence[Block]) -> tuple[list[Block], list[Block]]:
        """The blocks for the project, and those for the run's scenarios."""
        if keeps_scenarios(self._workspace):
            return [_in_the_project(block) if block.is_a_scenario else block for block in blocks], []
        scenarios = [block for block in blocks if block.is_a_scenario or self._can_only_mean_one(block)]
        return [block for block in blocks if block not in scenarios], scenarios

    def validate(
        self, blocks: Sequence[Block], claim: Callable[[str], None]
    ) -> tuple[dict[str, str | None], list[Rejection]]:
        """Their new texts, and those that are refused. `claim` raises Refusal for one that may not be written now."""
        texts: dict[str, str | None] = {}
        rejections = []
        for block in blocks:
            name = _name_of(block)
            try:
                claim(f"{FOLDER_NAME}/{name}")
                texts[name] = _text_after(block, texts.get(name, self.files.get(name)))
            except Refusal as refusal:
                rejections.append(Rejection(path=name, reason=str(refusal)))
        refused = {rejection.path for rejection in rejections}
        return {name: text for name, text in texts.items() if name not in refused}, rejections

    def restore(self, span: Span, files: Mapping[str, str]) -> None:
        if files != self.files:
            span.emit(ScenariosRestored(scenarios=dict(files)))
        self.save()

    def save(self) -> None:
        files = self.files
        names_ever = {name for checked in self._bus.all(BlocksChecked) for name in checked.scenarios}
        for name in filter(_NAME.fullmatch, {*files, *names_ever}):
            if name in files:
                write_atomically(self._folder / name, files[name].encode(errors="replace"))
            else:
                with writing(self._folder):
                    (self._folder / name).unlink(missing_ok=True)

    def _can_only_mean_one(self, block: Block) -> bool:
        """As an edit does that lacks the type, or that comes from a tool."""
        is_named_as_one = block.name.removeprefix(f"{FOLDER_NAME}/") in self.files
        return is_named_as_one and block.action is not Action.WRITE and not self._workspace.text(block.name)


def _name_of(block: Block) -> str:
    return PurePosixPath(block.name).name


def _in_the_project(block: Block) -> Block:
    return replace(block, name=f"{SCENARIOS_IN_A_PROJECT}/{_name_of(block)}")


def _text_after(block: Block, old: str | None) -> str | None:
    name = _name_of(block)
    if block.flaw:
        raise Refusal(block.flaw)
    if not _NAME.fullmatch(name):
        raise Refusal("A scenario is a pytest file with a name such as test_adding.py. The fixtures are provided.")
    if block.action is Action.MOVE:
        raise Refusal("A scenario cannot be moved. Write it under the new name, and delete the old one.")
    if block.action is Action.DELETE:
        return None
    text = block.body if block.action is Action.WRITE else edited(name, old or "", block, exists=old is not None)
    try:
        pause = _first_pause(ast.parse(text))
    except (SyntaxError, ValueError) as error:
        raise Refusal(f"Syntax error: {error}") from None
    if pause:
        advice = "Wait for a condition, as `expect(...)` and `wait_for()` do. `page.clock` moves a page's time on."
        raise Refusal(f"Line {pause.lineno} waits for some time to pass. {advice}")
    return text


def _first_pause(node: ast.AST) -> ast.Call | None:
    """One in a loop is taken to be between two looks at a condition."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _WAITS_ON_TIME:
        return node
    inner = () if isinstance(node, ast.While | ast.For) else ast.iter_child_nodes(node)
    return next(filter(None, map(_first_pause, inner)), None)
