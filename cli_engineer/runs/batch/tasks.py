"""Reads TASKS.jsonl, and names any bad line before anything is spent."""

import json
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from cli_engineer.core.documents import explain_json, read_document, refusing_deep_nesting
from cli_engineer.core.records.base import Names, Record, explain
from cli_engineer.errors import UsageError
from cli_engineer.stages.interpreter import LONGEST_REQUEST

_LARGEST_FILE = 100_000_000


class BatchTask(Record):
    """One line of the file."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")

    id: str = Field(min_length=1)
    request: str = Field(pattern=r"\S", max_length=LONGEST_REQUEST)
    workspace: Path | None = None
    check: Names = ()
    branch: str | None = None


def read_tasks(path: Path) -> list[BatchTask]:
    tasks: dict[str, BatchTask] = {}
    for number, raw_line in enumerate(read_document(path, _LARGEST_FILE).split("\n"), 1):
        line = raw_line.strip().lstrip("\ufeff")  # files that were joined together may each have had a mark
        if not line:
            continue
        place = f"{path}, line {number}"
        task = _parse(line, place)
        if task.id in tasks:
            raise UsageError(f"{place}: the id {task.id!r} is used twice. Give each task its own.")
        if task.workspace:
            task = task.but(workspace=_find_workspace(task.workspace, path, place))
        tasks[task.id] = task
    if not tasks:
        raise UsageError(f'{path} holds no tasks. Each line is like {{"id": "a", "request": "build ..."}}.')
    return list(tasks.values())


def _parse(line: str, place: str) -> BatchTask:
    try:
        with refusing_deep_nesting(place):
            return BatchTask.model_validate(json.loads(line))
    except json.JSONDecodeError as error:
        raise UsageError(f"{place}: {explain_json(error)}; put one object on each line.") from None
    except ValidationError as error:
        raise UsageError(f"{place}: {explain(error)}.") from None


def _find_workspace(workspace: Path, tasks_file: Path, place: str) -> Path:
    """A relative path is looked for beside the file, and then in the current folder."""
    for base in (tasks_file.parent, Path.cwd()):
        folder = base / workspace.expanduser()
        if folder.is_dir():
            return folder.resolve()
    raise UsageError(f"{place}: the workspace {workspace} is not a folder.")
