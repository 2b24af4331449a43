"""Reads journals that release 0.1.0 wrote. Nowhere else is meaning taken from the path of a span.

That release had no `origin`, `phase`, `step` or `iteration` on some events, and left those to be read from the span.
Its evidence had no findings.
"""

from urllib.parse import unquote

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import CheckResult, Outcome, Phase
from cli_engineer.core.records.files import Origin
from cli_engineer.core.records.findings import About, Weight
from cli_engineer.core.text import listed

_PHASES_BY_SPAN_NAME = {phase.span_name: phase for phase in Phase}
_WEIGHTS_OF_OUTCOMES = {Outcome.PASSED: Weight.SHOWS, Outcome.ALREADY_FAILING: Weight.DOUBTS}


def fill_in_later_fields(event: Json) -> None:
    """Add to a stored event the fields that it is too old to have."""
    match event["type"]:
        case "artifact_created" | "artifact_updated" | "artifact_deleted" if "origin" not in event:
            event["origin"] = _origin(event["span"], event["step"])
        case "check_started" | "check_completed" if "phase" not in event:
            event["phase"] = _phase(event["span"])
        case "snapshot_taken" | "blocks_checked" if "step" not in event:
            event |= _author(event["span"])
        case "plan_created" if "iteration" not in event:
            event["iteration"] = _iteration(event["span"])
        case "evidence_weighed":
            _add_findings(event["evidence"])
        case "iteration_completed":
            _add_findings(event["attempt"]["evidence"])


def _add_findings(evidence: Json) -> None:
    """They give the verdict that was given then, when any passing check counted as showing the change."""
    if "findings" in evidence:
        return
    findings = [_finding(About.CHECK, Weight.BLOCKS, issue["description"]) for issue in evidence.get("objections", ())]
    findings += [_finding(About.CHECK, Weight.NOTE, note) for note in evidence.get("notes", ())]
    for result in map(CheckResult.model_validate, evidence.get("checks", ())):
        weight = Weight.BLOCKS if result.blocks else _WEIGHTS_OF_OUTCOMES.get(result.outcome, Weight.HOLDS)
        red = f" ({listed(result.red, 5)})" if result.red else ""
        message = f"`{result.check}` {result.outcome.words}{red}"
        findings.append(_finding(About.CHECK, weight, message) | {"check": str(result.check)})
    evidence["findings"] = findings


def _finding(kind: About, weight: Weight, message: str) -> Json:
    return {"kind": kind, "weight": weight, "message": message}


def _origin(span: str, step: str) -> Origin:
    if span.startswith("undo"):
        return Origin.UNDO
    if "/step:" in span:
        return Origin.STEP
    if step == "checks":
        return Origin.CHECK
    return Origin.RESTORE


def _author(span: str) -> Json:
    """From a span such as `run/iteration:1/step:a/turn:1`. Outside steps, only checks ran commands."""
    step = unquote(span.partition("/step:")[2].partition("/")[0])
    iteration = _iteration(span) if "/iteration:" in span else 0
    return {"step": step or "checks", "iteration": iteration, "origin": Origin.STEP if step else Origin.CHECK}


def _phase(span: str) -> Phase:
    """From a span such as `run/iteration:1/evidence/without-the-code:2`."""
    last_part = span.rpartition("/")[2]
    return _PHASES_BY_SPAN_NAME[last_part.partition(":")[0]]


def _iteration(span: str) -> int:
    """From a span such as `run/iteration:2/plan`."""
    return int(span.partition("/iteration:")[2].partition("/")[0])
