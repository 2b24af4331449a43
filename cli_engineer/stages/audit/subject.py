"""What an audit reads: a whole project here, and one change in `change.py`."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol

from cli_engineer.agent.fitting import Section
from cli_engineer.agent.sections import whole_files
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts.edits.blocks import Block
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import Share
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_machine_made

_NOT_WORTH_READING = re.compile(r"\.(svg|po)$|(^|/)\.git\w+$|^(LICEN[CS]E|AUTHORS|CHANGE(S|LOG)|PKG-INFO)")
_LOOKS_LIKE_A_PATH = re.compile(r"[\w./-]*[./][\w./-]*")
_WITH_LINE_NUMBERS = Share(6, 5)  # of a file's size


class Subject(Protocol):
    """The files that an audit is about, and how a model is shown them."""

    def paths(self) -> list[str]: ...

    def size_of(self, path: str) -> int:
        """The bytes that it takes in a prompt."""
        ...

    def sections(self, paths: Sequence[str]) -> list[Section]:
        """These files, among which may be the report."""
        ...

    def command_tool(self) -> AbstractContextManager[Tool | None]:
        """None if no command may be run."""
        ...

    def with_evidence(self, report: Block) -> Block:
        """The report with what can be shown without a model, or marked as flawed if that contradicts it."""
        ...


@dataclass(frozen=True)
class WholeProject:
    """The files and folders that the request names, or else all. It may be code that nobody trusts, so none is run."""

    task: Task
    workspace: Workspace

    def paths(self) -> list[str]:
        paths = [path for path in self.workspace.listing() if path != self.task.report and _is_worth_reading(path)]
        names = {word.removeprefix("./").rstrip("/.") for word in _LOOKS_LIKE_A_PATH.findall(self.task.description)}
        named = [path for path in paths if any(_is_named(path, name) for name in names if name)]
        return named or paths

    def size_of(self, path: str) -> int:
        return _WITH_LINE_NUMBERS.of((self.workspace.root / path).stat().st_size)

    def sections(self, paths: Sequence[str]) -> list[Section]:
        return [whole_files(self.workspace, paths, cited=True)]

    def command_tool(self) -> AbstractContextManager[Tool | None]:
        return nullcontext()

    def with_evidence(self, report: Block) -> Block:
        return report


def _is_worth_reading(path: str) -> bool:
    return not is_machine_made(path) and not _NOT_WORTH_READING.search(path)


def _is_named(path: str, name: str) -> bool:
    return path == name or path.startswith(f"{name}/") or path.endswith(f"/{name}")
