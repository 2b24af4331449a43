"""The AgenticLoop: plan, execute, check, review, and again until the work is ready."""

from dataclasses import dataclass

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.text import counted, fingerprint
from cli_engineer.errors import Stopped
from cli_engineer.events import IterationCompleted, IterationStarted
from cli_engineer.stages.executor.schedule import Executor
from cli_engineer.stages.planner.planner import Planner
from cli_engineer.stages.reviewer.reviewer import Reviewer
from cli_engineer.verify.verifier import Verifier


@dataclass(frozen=True)
class AgenticLoop:
    planner: Planner
    executor: Executor
    verifier: Verifier
    reviewer: Reviewer
    artifacts: ArtifactManager

    def run(self, span: Span, context: IterationContext) -> Attempt:
        """Returns the attempt that is ready, or raises Stopped."""
        with self.verifier.prepared(span):
            while context.number <= context.limit:
                attempt = self._iterate(span.child("iteration", context.number), context)
                if attempt.ready:
                    return attempt
                context = context.after(attempt)
                if context.repeats > 1:
                    raise Stopped("No progress: the same files and failures came back after a change of approach.")
        raise Stopped(f"Issues remain after {counted(context.limit, 'iteration')}.")

    def _iterate(self, span: Span, context: IterationContext) -> Attempt:
        if finished := span.recorded(IterationCompleted):
            return finished.attempt
        span.emit_once(IterationStarted(number=context.number, limit=context.limit))
        plan = self.planner.plan(span.child("plan"), context, self.verifier.settled)
        self.verifier.await_baseline(plan)
        steps = self.executor.execute(span, context, plan)
        # A verdict on record no longer holds once someone has edited the files, so their edits name its span.
        edits = fingerprint(outside) if (outside := self.artifacts.outside_edits()) else None
        evidence = self.verifier.weigh(span.child("evidence", edits), context, plan, steps)
        review = self.reviewer.review(span.child("review", edits), context, steps, evidence) if evidence.clear else None
        files = self.artifacts.state
        attempt = Attempt(number=context.number, plan=plan, steps=steps, evidence=evidence, review=review, files=files)
        return span.emit(IterationCompleted(attempt=attempt)).attempt
