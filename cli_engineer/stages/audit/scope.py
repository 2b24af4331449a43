"""Which files an audit is to read."""

import re

from cli_engineer.core.records.task import Task
from cli_engineer.workspace.file_kinds import is_machine_made
from cli_engineer.workspace.files import Workspace

_NOT_WORTH_READING = re.compile(r"\.(svg|po)$|(^|/)\.git\w+$|^(LICEN[CS]E|AUTHORS|CHANGE(S|LOG)|PKG-INFO)")
_LOOKS_LIKE_A_PATH = re.compile(r"[\w./-]*[./][\w./-]*")


def files_in_scope(task: Task, workspace: Workspace) -> list[str]:
    """The files and folders that the request names, or else the whole project."""
    paths = [path for path in workspace.listing() if path != task.report and _is_worth_reading(path)]
    names = {word.removeprefix("./").rstrip("/.") for word in _LOOKS_LIKE_A_PATH.findall(task.description)}
    named = [path for path in paths if any(_is_named(path, name) for name in names if name)]
    return named or paths


def _is_worth_reading(path: str) -> bool:
    return not is_machine_made(path) and not _NOT_WORTH_READING.search(path)


def _is_named(path: str, name: str) -> bool:
    return path == name or path.startswith(f"{name}/") or path.endswith(f"/{name}")
