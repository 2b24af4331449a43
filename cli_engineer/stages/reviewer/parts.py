"""Reviews a change that may be larger than the model's window, one part at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cli_engineer.agent.windows import prompt_budget
from cli_engineer.artifacts.diffs import CONTEXT_FOR_MODELS, readable_diff
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.renames import renames
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.review import Quality, RequirementReview, ReviewResult
from cli_engineer.core.shares import Share
from cli_engineer.core.text import clip, size
from cli_engineer.stages.kit import StageKit
from cli_engineer.workspace.file_kinds import is_machine_made

_ONE_PART = Share(3, 5)  # of the prompt
_ONE_LINE = Share(1, 2)  # of a part
_LONGEST_CHANGE = 200_000
_LONGEST_DELETION = 2000


@dataclass(frozen=True)
class Part:
    """As much of the run's changes as one prompt can hold."""

    title: str
    text: str


def review_in_parts(kit: StageKit, span: Span, review: Callable[[Span, Part], ReviewResult]) -> ReviewResult:
    """Call `review` for each part. The whole is approved only if every part is."""
    texts = _split(kit.artifacts, _ONE_PART.of(prompt_budget(kit.agent.window(Role.REVIEWER))))
    if len(texts) == 1:
        return _merged([review(span, Part("Changes", texts[0]))])
    reviews = []
    for number, text in enumerate(texts, 1):
        title = f"Changes, part {number} of {len(texts)} (judge this part alone)"
        reviews.append(review(span.child("part", number), Part(title, text)))
    return _merged(reviews)


def _split(artifacts: ArtifactManager, budget: int) -> list[str]:
    """Whole files go together while they fit, and a longer one is cut between lines."""
    texts = [""]
    changes = artifacts.log.changes
    moved_from = renames(changes, artifacts.store)
    for change in (change for change in changes if change not in moved_from.values()):
        shown = _as_shown(change, moved_from.get(change.path), artifacts)
        pieces = [shown]
        if size(shown) > budget:
            pieces = [clip(line, _ONE_LINE.of(budget)) for line in shown.split("\n")]
        for index, piece in enumerate(pieces):
            if texts[-1] and size(texts[-1]) + size(piece) > budget:
                texts.append(f"[{change.path}, continued]\n" if index > 0 else "")
            texts[-1] += piece + "\n"
    return [text.strip() or "No file was changed." for text in texts]


def _as_shown(change: Change, moved_from: Change | None, artifacts: ArtifactManager) -> str:
    if is_machine_made(change.path):
        return f"[{change.path} changed; it is generated, and not shown]"
    if moved_from:
        diff = readable_diff(change.but(before=moved_from.before), artifacts.store, CONTEXT_FOR_MODELS, moved_from.path)
        return clip(diff, _LONGEST_CHANGE)
    if change.before is None:
        text = artifacts.store.text(change.after)
        if text is not None:
            return f'<file path="{change.path}" new="true">\n{clip(text.rstrip(), _LONGEST_CHANGE)}\n</file>'
    diff = readable_diff(change, artifacts.store, CONTEXT_FOR_MODELS)
    return clip(diff, _LONGEST_CHANGE if change.after else _LONGEST_DELETION)


def _merged(reviews: Sequence[ReviewResult]) -> ReviewResult:
    worst_quality = max((review.quality for review in reviews), key=list(Quality).index)
    summaries = dict.fromkeys(review.summary for review in reviews)
    issues = dict.fromkeys(issue for review in reviews for issue in review.issues)
    answers = [review.test_changes_justified for review in reviews if review.test_changes_justified is not None]
    return ReviewResult(
        ready_to_deploy=all(review.approves for review in reviews),
        quality=worst_quality,
        summary=" ".join(summaries),
        issues=tuple(issues),
        requirements=_merged_requirements(reviews),
        test_changes_justified=all(answers) if answers else None,
    )


def _merged_requirements(reviews: Sequence[ReviewResult]) -> tuple[RequirementReview, ...]:
    """A part knows only its own files, so a requirement is met if any part meets it."""
    merged: dict[str, RequirementReview] = {}
    for answer in (answer for review in reviews for answer in review.requirements):
        so_far = merged.get(answer.id, answer)
        merged[answer.id] = answer.but(
            met=answer.met or so_far.met, tests=tuple(dict.fromkeys(so_far.tests + answer.tests))
        )
    return tuple(merged.values())
