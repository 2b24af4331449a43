"""Reads a review from a model's reply. Whatever is unclear counts against approval."""

from collections.abc import Iterator
from contextlib import suppress

from pydantic import ValidationError

from cli_engineer.agent.conversation import Feedback, GaveUp
from cli_engineer.core.bus import Span
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Reply
from cli_engineer.core.records.review import Issue, Quality, RequirementReview, ReviewResult, Severity
from cli_engineer.models.structured import json_values

UNREADABLE = ReviewResult(ready_to_deploy=False, summary="The review could not be read, which is no approval.")

_SEVERITY_SPELLINGS = {
    **dict.fromkeys(("critical", "blocker"), Severity.CRITICAL),
    **dict.fromkeys(("minor", "low", "nit", "warning"), Severity.MINOR),
    **dict.fromkeys(("info", "suggestion"), Severity.INFO),
}


def parse_review(reply: str) -> ReviewResult | None:
    """If the reply holds several verdicts, as when it quotes the format, any refusal among them stands."""
    verdicts = [value for value in json_values(reply) if isinstance(value, dict) and "ready_to_deploy" in value]
    try:
        reviews = [_as_review(verdict) for verdict in verdicts]
    except (ValidationError, TypeError):
        return None
    if not reviews:
        return None
    refusals = [review for review in reviews if not review.approves]
    return (refusals or reviews)[-1]


def check_review(turn: Span, reply: Reply) -> Feedback:
    """Send back a reply that neither calls a tool nor holds a review."""
    if reply.calls or parse_review(reply.text):
        return Feedback()
    return Feedback('That review cannot be read. Send one JSON object that has "ready_to_deploy": true or false.')


def review_from(outcome: Reply | GaveUp) -> ReviewResult | None:
    """The review that a conversation ended with, if it did."""
    if isinstance(outcome, GaveUp):
        return None
    return parse_review(outcome.text)


def _as_review(given: Json) -> ReviewResult:
    quality = str(given.get("quality")).lower()
    justified = given.get("test_changes_justified")
    return ReviewResult(
        ready_to_deploy=given["ready_to_deploy"],
        quality=Quality(quality) if quality in list(Quality) else Quality.FAIR,
        summary=str(given.get("summary") or ""),
        issues=tuple(map(_as_issue, given.get("issues") or [])),
        requirements=tuple(_requirements(given.get("requirements"))),
        test_changes_justified=justified if isinstance(justified, bool) else None,
    )


def _requirements(given: object) -> Iterator[RequirementReview]:
    """An answer that cannot be read leaves its requirement unchecked."""
    for answer in given if isinstance(given, list) else ():
        with suppress(ValidationError):
            yield RequirementReview.model_validate(answer)


def _as_issue(issue: object) -> Issue:
    """A severity that we do not know counts as major."""
    given = issue if isinstance(issue, dict) else {"description": issue}
    fields = {name: str(value) for name, value in given.items() if value}
    fields["severity"] = _SEVERITY_SPELLINGS.get(fields.get("severity", "").lower(), Severity.MAJOR)
    fields.setdefault("description", fields.get("message") or str(given))
    return Issue.model_validate(fields, extra="ignore")
