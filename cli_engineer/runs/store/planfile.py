"""Reads a saved or hand-edited plan. Unlike a model's plan, it is not repaired: a wrong field is named."""

import json
from pathlib import Path

from pydantic import ValidationError

from cli_engineer.core.documents import explain_json, read_document, refusing_deep_nesting
from cli_engineer.core.records.base import explain
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.task import Task
from cli_engineer.errors import UsageError


class PlanFile(Plan):
    """plan.json: a plan, and what it is for."""

    task: Task | str | None = None
    """A saved plan has its whole task. A hand-written one may give just the request, or nothing."""

    @property
    def plan(self) -> Plan:
        return Plan(**{name: getattr(self, name) for name in Plan.model_fields})


def read_plan(path: Path) -> PlanFile:
    try:
        with refusing_deep_nesting(path):
            return PlanFile.model_validate(json.loads(read_document(path)))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}, column {error.colno}: {explain_json(error)}.") from None
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}.") from None
