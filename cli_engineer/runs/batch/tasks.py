"""Reads TASKS.jsonl, naming any bad line before anything is spent."""

import json
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from cli_engineer.core.documents import explain_json, read_document
from cli_engineer.core.records.base import Names, Record, explain
from cli_engineer.errors import UsageError
from cli_engineer.stages.interpreter import LONGEST_REQUEST

_LARGEST = 100_000_000


class BatchTask(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")

    id: str = Field(min_length=1)
    request: str = Field(pattern=r"\S", max_length=LONGEST_REQUEST)
    workspace: Path | None = None
    check: Names = ()


def read_tasks(path: Path) -> list[BatchTask]:
    """A relative workspace is looked for beside the file, then in the current folder."""
    tasks: dict[str, BatchTask] = {}
    for number, line in enumerate(read_document(path, _LARGEST).split("\n"), 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        try:
            task = BatchTask.model_validate(json.loads(line))
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}, line {number}: {explain_json(error)}; put one object on each line.") from None
        except ValidationError as error:
            raise UsageError(f"{path}, line {number}: {explain(error)}.") from None
        if task.id in tasks:
            raise UsageError(f"{path}, line {number}: the id {task.id!r} is used twice. Give each task its own.")
        if task.workspace:
            places = (base / task.workspace.expanduser() for base in (path.parent, Path.cwd()))
            if not (found := next((place for place in places if place.is_dir()), None)):
                raise UsageError(f"{path}, line {number}: the workspace {task.workspace} is not a folder.")
            task = task.but(workspace=found.resolve())
        tasks[task.id] = task
    if not tasks:
        raise UsageError(f'{path} holds no tasks. Each line is like {{"id": "a", "request": "build ..."}}.')
    return list(tasks.values())
