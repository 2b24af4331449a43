"""Reads a saved or hand-edited plan. Unlike a model's plan, it is not repaired: a wrong field is named."""

import json
from pathlib import Path

from pydantic import ValidationError

from cli_engineer.core.documents import explain_json, read_document
from cli_engineer.core.records.base import explain
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.task import Task
from cli_engineer.errors import UsageError


class _PlanFile(Plan):
    task: Task | str | None = None


def read_plan(path: Path) -> tuple[Plan, Task | str | None]:
    """The plan, and the task or the request that the file holds beside it."""
    try:
        document = _PlanFile.model_validate(json.loads(read_document(path)))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}, column {error.colno}: {explain_json(error)}.") from None
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}.") from None
    return Plan(steps=document.steps, checks=document.checks), document.task
