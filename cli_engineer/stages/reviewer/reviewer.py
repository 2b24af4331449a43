"""The Reviewer: reads the real changes and the checks' output, and says whether the work is ready."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from cli_engineer.agent import prompts
from cli_engineer.agent.context import opening_room
from cli_engineer.agent.prompt_builder import Briefing
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.agent.turns import Conversations, GaveUp, Reaction, Script
from cli_engineer.artifacts.diffs import readable
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import Evidence
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.plan import StepResult
from cli_engineer.core.records.review import Issue, Quality, ReviewResult, Severity
from cli_engineer.core.text import clip, clip_together, size
from cli_engineer.events import ConversationOpened, ReviewCompleted
from cli_engineer.models.structured import TEXT, array, json_values, record
from cli_engineer.workspace.file_kinds import is_machine_made

_SEVERITY = {"type": "string", "enum": [severity.value for severity in Severity]}
_ISSUE = record(severity=_SEVERITY, category=TEXT, description=TEXT, location=TEXT, suggestion=TEXT)
_QUALITY = {"type": "string", "enum": [quality.value for quality in Quality]}
SCHEMA = record(summary=TEXT, issues=array(_ISSUE), quality=_QUALITY, ready_to_deploy={"type": "boolean"})
_MILD = {"minor": "minor", "low": "minor", "nit": "minor", "warning": "minor", "info": "info", "suggestion": "info"}
_UNREADABLE = ReviewResult(ready_to_deploy=False, summary="The review could not be read, which is no approval.")
_LONGEST_CHANGE = 200_000


class Reviewer:
    def __init__(
        self, conversations: Conversations, briefing: Briefing, artifacts: ArtifactManager, tools: Sequence[Tool] = ()
    ) -> None:
        self._conversations, self._briefing, self._artifacts, self._tools = conversations, briefing, artifacts, tools

    def review(
        self, span: Span, context: IterationContext, steps: Sequence[StepResult], evidence: Evidence
    ) -> ReviewResult:
        def work() -> ReviewCompleted:
            parts = self._parts(opening_room(self._conversations.models.profile(Role.REVIEWER).window) * 3 // 5)
            verdicts = []
            for number, part in enumerate(parts, 1):
                title = (
                    "Changes" if len(parts) == 1 else f"Changes, part {number} of {len(parts)} (judge this part alone)"
                )
                script = self._script(context, steps, evidence, title, part)
                try:
                    reply = self._conversations.hold(span.child("part", number) if parts[1:] else span, script)
                    verdicts.append(self._verdict(reply, evidence))
                except GaveUp:
                    verdicts.append(_UNREADABLE)
            return ReviewCompleted(review=_merged(verdicts))

        return span.once(ReviewCompleted, work).review

    def _verdict(self, reply: Reply, evidence: Evidence) -> ReviewResult:
        return parse_review(reply.text) or _UNREADABLE

    def _script(
        self, context: IterationContext, steps: Sequence[StepResult], evidence: Evidence, title: str, changes: str
    ) -> Script:
        def opening(room: int) -> ConversationOpened:
            outputs = [
                f"$ {result.check}\n[{result.outcome.words}]\n{result.output.strip()}" for result in evidence.checks
            ]
            accounts = [f"Step {result.step.id}: {result.account}" for result in steps if result.account]
            material = {
                "The agent's account": "\n".join(
                    clip_together(accounts, room // (8 if self._artifacts.changes else 2))
                ),
                "Checks after the last edit": "\n".join(clip_together(outputs, min(room // 8, 3000))) or "None ran.",
                "Weigh these in particular, against what the request calls for": clip(
                    "\n".join(f"- {note}" for note in evidence.notes), room // 8
                ),
                title: clip(changes, room),
            }
            system = prompts.render("reviewer")
            return self._briefing.compose(
                context, room, system=system, material=material, closing="Review it, as JSON.", in_hindsight=True
            )

        options = Options() if self._tools else Options(schema=SCHEMA)
        return Script(Role.REVIEWER, context.task.description, opening, react, self._tools, options, patience=2)

    def _parts(self, room: int) -> list[str]:
        """Whole files together while they fit; a longer one is cut between lines."""
        parts = [""]
        for change in self._artifacts.changes:
            text = self._shown(change)
            pieces = [text] if size(text) <= room else [clip(line, room // 2) for line in text.split("\n")]
            for number, piece in enumerate(pieces):
                if parts[-1] and size(parts[-1]) + size(piece) > room:
                    parts.append(f"[{change.path}, continued]\n" if number else "")
                parts[-1] += piece + "\n"
        return [part.strip() or "No file was changed." for part in parts]

    def _shown(self, change: Change) -> str:
        if is_machine_made(change.path):
            return f"[{change.path} changed; it is generated, and not shown]"
        if change.before is None and (text := self._artifacts.text_of(change.after)) is not None:
            return f'<file path="{change.path}" new="true">\n{clip(text.rstrip(), _LONGEST_CHANGE)}\n</file>'
        return clip(readable(change, self._artifacts, context=8), _LONGEST_CHANGE if change.after else 2000)


def react(_: Span, reply: Reply) -> Reaction:
    if reply.calls or parse_review(reply.text):
        return Reaction()
    return Reaction('That review cannot be read. Send one JSON object that has "ready_to_deploy": true or false.')


def parse_review(reply: str) -> ReviewResult | None:
    """If the reply holds several verdicts, as when it quotes the format, any refusal among them stands."""
    verdicts = [value for value in json_values(reply) if isinstance(value, dict) and "ready_to_deploy" in value]
    with suppress(ValidationError, TypeError):
        reviews = [ReviewResult.model_validate(_tidied(verdict)) for verdict in reversed(verdicts)]
        return min(reviews, key=lambda review: review.approves, default=None)
    return None


def _tidied(review: Json) -> Json:
    quality = str(review.get("quality")).lower()
    return {
        "ready_to_deploy": review["ready_to_deploy"],
        "quality": quality if quality in list(Quality) else Quality.FAIR,
        "summary": str(review.get("summary") or ""),
        "issues": [
            _issue(given if isinstance(given, dict) else {"description": given}) for given in review.get("issues") or []
        ],
    }


def _issue(given: Json) -> Issue:
    """A severity that we do not know counts as major."""
    fields = {name: str(value) for name, value in given.items() if value}
    severity = fields.get("severity", "").lower()
    fields["severity"] = "critical" if severity in ("critical", "blocker") else _MILD.get(severity, "major")
    return Issue.model_validate({"description": fields.get("message") or str(given), **fields})


def _merged(verdicts: list[ReviewResult]) -> ReviewResult:
    return ReviewResult(
        ready_to_deploy=all(verdict.approves for verdict in verdicts),
        quality=max((verdict.quality for verdict in verdicts), key=list(Quality).index),
        summary=" ".join(dict.fromkeys(verdict.summary for verdict in verdicts)),
        issues=tuple(dict.fromkeys(issue for verdict in verdicts for issue in verdict.issues)),
    )
