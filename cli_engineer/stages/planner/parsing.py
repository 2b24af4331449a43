"""Reads a plan from a model's reply, however it is wrapped or spelled."""

import re

from pydantic import ValidationError

from cli_engineer.core.records.base import Json, explain
from cli_engineer.core.records.plan import Expect, Plan, Requirement, Step, Stuck
from cli_engineer.errors import Refusal
from cli_engineer.models.structured import json_values
from cli_engineer.stages.stuck import declared_stuck

_FIELD_SYNONYMS = {
    "type": "category",
    "task": "description",
    "title": "description",
    "reason": "why",
    "rationale": "why",
    "file": "files",
    "dependencies": "depends_on",
    "dependsOn": "depends_on",
    "after": "depends_on",
}


def parse_plan(reply: str) -> Plan:
    """The last plan in the reply. Raises Refusal with what is wrong."""
    candidates = [plan for plan in map(_as_plan, json_values(reply)) if plan]
    stuck = declared_stuck(reply)
    if not candidates and stuck and stuck[0] is Stuck.BLOCKED:
        return Plan(blocked=stuck[1])
    if not candidates:
        raise Refusal('no JSON object with a list of "steps" was found')
    try:
        return Plan.model_validate(candidates[-1])
    except ValidationError as error:
        raise Refusal(explain(error)) from None


def _as_plan(value: object) -> Json | None:
    """A plan may come as it should, as a bare list of steps, or nested under `plan`."""
    match value:
        case {"blocked": str(reason), **others} if reason.strip() and not others.get("steps"):
            return {"blocked": reason}
        case {"steps": list(steps), **others}:
            tidied = [_as_step(step, number) for number, step in enumerate(steps, 1)]
            return {"steps": tidied, "checks": others.get("checks"), **_intent(others)}
        case {"plan": nested}:
            return _as_plan(nested)
        case list(steps) if steps and all(isinstance(step, dict) for step in steps):
            return _as_plan({"steps": steps})
    return None


def _intent(given: dict[object, object]) -> Json:
    """An `expect` that we do not know counts as none, which asks the most of the change."""
    expect = re.sub(r"[ -]", "_", str(given.get("expect")).lower()).replace("behavior", "behaviour")
    if expect == Expect.SAME_BEHAVIOUR and given.get("must_pass"):  # a red test cannot turn green without a change
        expect = ""
    requirements = given.get("requirements") or []
    if isinstance(requirements, list):
        requirements = [_as_requirement(requirement, number) for number, requirement in enumerate(requirements, 1)]
    return {
        "expect": expect if expect in list(Expect) else None,
        "must_pass": given.get("must_pass"),
        "requirements": requirements,
        "start": _as_start(given.get("start")),
        "packages": given.get("packages"),
    }


def _as_start(start: object) -> Json | None:
    """It may be just the command. A model that must fill in every field leaves that empty."""
    given = start if isinstance(start, dict) else {"command": start}
    return {"command": given["command"], "url": given.get("url")} if given.get("command") else None


def _as_requirement(requirement: object, number: int) -> Json:
    given = requirement if isinstance(requirement, dict) else {"text": requirement}
    fields = {"id": f"R{number}", "text": given.get("description"), **given}
    return {name: value for name, value in fields.items() if name in Requirement.model_fields and value is not None}


def _as_step(step: object, number: int) -> Json:
    given = step if isinstance(step, dict) else {"description": step}
    renamed = {_FIELD_SYNONYMS[name]: value for name, value in given.items() if name in _FIELD_SYNONYMS}
    fields = {"id": number, **renamed, **given}
    return {name: value for name, value in fields.items() if name in Step.model_fields and value is not None}
