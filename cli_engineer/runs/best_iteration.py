"""A run that is not ready leaves the files of the iteration that did best. A resume goes on from the latest."""

from contextlib import suppress

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.errors import StorageError
from cli_engineer.events import IterationCompleted, IterationRestored, TaskResumed


def best_attempt(span: Span) -> Attempt | None:
    attempts = [event.attempt for event in span.bus.all(IterationCompleted)]
    return max(attempts, key=lambda attempt: attempt.merit, default=None)


def go_back_to(attempt: Attempt, span: Span, artifacts: ArtifactManager) -> None:
    if attempt.files == artifacts.log.state:
        return
    with suppress(StorageError):  # the run still has to end with a result, which will describe the files as they are
        span.emit(IterationRestored(number=attempt.number, replaced=artifacts.log.state))
        artifacts.restorer.restore(_new_restore_span(span), attempt.files, attempt.number)


def return_to_the_latest(span: Span, artifacts: ArtifactManager) -> None:
    """Take back `go_back_to`, so that the files are as they were where the journal's work stopped."""
    turning_points = [event for event in span.bus.history if isinstance(event, IterationRestored | TaskResumed)]
    if turning_points and isinstance(turning_points[-1], IterationRestored):
        artifacts.restorer.restore(_new_restore_span(span), turning_points[-1].replaced)


def _new_restore_span(span: Span) -> Span:
    return span.child("restore", len(span.bus.history))
