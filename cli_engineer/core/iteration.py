"""What the loop tells a stage about the work so far."""

from dataclasses import dataclass, replace
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.task import Task


@dataclass(frozen=True)
class IterationContext:
    """The task, where it is being done, and how the earlier iterations came out."""

    task: Task
    workspace: Path
    """The folder that the work is done in."""
    span: Span
    """Where the stage that is given this context records its events."""
    limit: int = 1
    """How many iterations there may be."""
    attempts: tuple[Attempt, ...] = ()
    """The earlier iterations."""
    checks: tuple[str, ...] = ()
    """The commands that will check the work, whatever the plan says."""
    gates: tuple[str, ...] = ()
    """The project's linters and the like, which must have no new complaint."""
    baseline: tuple[CheckResult, ...] = ()
    """How the checks stood before the run, as far as they were run then."""
    was_blocked: str = ""
    """The reason, if this stage said that it was blocked and the run has been resumed since."""
    is_steered: bool = False
    """Whether the user has added to the request since the previous iteration was planned."""
    comments: tuple[str, ...] = ()
    """What the user has said about earlier drafts of this iteration's plan."""

    @property
    def number(self) -> int:
        """The number of this iteration, from 1."""
        return len(self.attempts) + 1

    @property
    def previous(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def plans(self) -> list[Plan]:
        """Those of the earlier iterations."""
        return [attempt.plan for attempt in self.attempts]

    @property
    def repeats(self) -> int:
        """How many of the latest attempts in a row ended in a state that had been reached before."""
        states = [attempt.state for attempt in self.attempts]
        repeats = 0
        while states:
            latest = states.pop()
            if latest not in states:
                break
            repeats += 1
        return repeats

    def at(self, span: Span) -> "IterationContext":
        return replace(self, span=span)

    def after(self, attempt: Attempt) -> "IterationContext":
        """The context of the next iteration."""
        return replace(self, attempts=(*self.attempts, attempt))
