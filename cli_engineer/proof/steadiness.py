"""A verdict belongs to exact bytes, so checks during which the code changed are run again."""

from collections.abc import Callable

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.text import listed
from cli_engineer.events import CheckCompleted
from cli_engineer.toolchains.registry import is_source_code


class Steadiness:
    """Watches source files and the files that the run wrote as blocks. Logs and databases may change as they like."""

    def __init__(self, artifacts: ArtifactManager) -> None:
        self._artifacts = artifacts

    def weigh(self, context: IterationContext, run_checks: Callable[[IterationContext], Proof]) -> Proof:
        evidence = run_checks(context)
        first = _checks_in(context.span)
        from_blocks = self._artifacts.ownership.paths_written_as_blocks()
        changed = _changed_code(first, from_blocks)
        # A fix that was stashed and then popped ends up as it was, but the check may never have seen it.
        if not changed and not any(from_blocks.intersection(check.touched) for check in first):
            return evidence

        span = context.span.child("repeat")
        evidence = run_checks(context.at(span))
        unsteady = _changed_code(_checks_in(span), from_blocks)
        for path in unsteady:
            message = f"{path} changed each time that the checks ran, so they do not vouch for what is there."
            evidence = evidence.adding(
                Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message, location=path)
            )
        if taken_back := sorted(from_blocks.intersection([*changed, *unsteady]) - self._artifacts.log.state.keys()):
            message = f"While the checks ran, the change to {listed(taken_back)} was taken back."
            evidence = evidence.adding(Finding(kind=About.UNSTEADY, weight=Weight.BLOCKS, message=message))
        return evidence


def _checks_in(span: Span) -> list[CheckCompleted]:
    return [event for event in span.bus.all(CheckCompleted) if event.parent == span.id]


def _changed_code(checks: list[CheckCompleted], from_blocks: set[str]) -> list[str]:
    changed = {path for check in checks for path in check.changed}
    return sorted(path for path in changed if path in from_blocks or is_source_code(path))
