"""Compares the attempts, and chooses the one that is applied."""

from dataclasses import dataclass

from cli_engineer.core.records.findings import Weight
from cli_engineer.core.records.result import AttemptSummary, Result, Status
from cli_engineer.events import IterationCompleted
from cli_engineer.proof.receipt import first_to_read
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.views.overview import Overview


@dataclass(frozen=True)
class Contender:
    """An attempt that has been started."""

    number: int
    folder: RunFolder
    overview: Overview

    @property
    def result(self) -> Result | None:
        return self.overview.result

    @property
    def merit(self) -> tuple[object, ...]:
        """A sort key by which the best is the greatest. Ready ones differ in their doubts, the rest in their checks."""
        result = self.result
        if result and result.status is Status.READY:
            doubts = sum(finding.weight is Weight.DOUBTS for finding in result.findings)
            return True, result.verified, bool(result.files), -doubts, -self.number
        iterations = [event.attempt.standing for event in self.folder.events_of(IterationCompleted)]
        return False, max(iterations, default=()), -self.number

    def summary(self, is_chosen: bool) -> AttemptSummary:
        result = self.result
        was_stopped = result is None or result.status is Status.INTERRUPTED
        return AttemptSummary(
            number=self.number,
            verdict="stopped" if was_stopped else self.overview.verdict,
            chosen=is_chosen,
            run_dir=self.folder.path,
            files=self.overview.files,
            usage=self.overview.usage,
            read_first=first_to_read(result) if result and not was_stopped else "",
        )


def contenders_of(run: RunFolder) -> list[Contender]:
    return [Contender(number, folder, Overview.of(folder)) for number, folder in run.attempts().items()]


def best_of(contenders: list[Contender]) -> Contender | None:
    """None if the run had better be resumed, as none is ready and the model's service has failed one."""
    by_status = {status: [one for one in contenders if one.overview.status is status] for status in Status}
    if by_status[Status.FAILED] and not by_status[Status.READY]:
        return None
    return max([*by_status[Status.READY], *by_status[Status.NOT_READY]], key=lambda one: one.merit, default=None)
