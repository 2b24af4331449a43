"""Runs the checks on a draft of a file in the scratch copy, so that a draft which fails need not touch the project."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase
from cli_engineer.core.records.files import FileStates
from cli_engineer.proof.checks.examples import examples_about, examples_check
from cli_engineer.proof.checks.executor import CheckExecutor

# A draft may never end. It gets this many times what the check took before the run, and some seconds more.
_PATIENCE = 3
_GRACE = 10
_IF_IT_NEVER_ENDED = 30


class Score(NamedTuple):
    """How a draft did. The better of two is the greater."""

    passes: bool
    green_tests: int


@dataclass(frozen=True)
class DraftScorer:
    """Judges drafts by these checks and by the request's examples. It proves nothing: the verifier still does that."""

    context: IterationContext
    checks: Sequence[Check]
    executor: CheckExecutor

    def of(self, path: str, text: str) -> Score:
        change = self.executor.change
        unmasked = change.workspace.secrets.unmask(text, change.workspace.text(path))
        return self._score(path, unmasked, {path: change.version_of(path, unmasked)})

    def of_the_present(self, path: str) -> Score | None:
        """None if there is no such file yet."""
        text = self.executor.change.workspace.text(path)
        return self._score(path, text, {}) if text else None

    def _score(self, path: str, text: str, files: FileStates) -> Score:
        examples = examples_about(self.context.task, {path: text})
        checks = [*self.checks, examples_check(examples)] if examples else self.checks
        results = [self.executor.trial(check, Phase.DRAFT, files, self._time_limit(check)) for check in checks]
        return Score(not any(result.blocks for result in results), sum(len(result.green) for result in results))

    def _time_limit(self, check: Check) -> float | None:
        before: CheckResult | None = next((result for result in self.context.baseline if result.check == check), None)
        if before is None:
            return None
        return _IF_IT_NEVER_ENDED if before.outcome is Outcome.TIMED_OUT else _PATIENCE * before.seconds + _GRACE
