"""How a run ends: the best iteration is kept, and the result says what is true of the files as they are left."""

from contextlib import suppress

from cli_engineer.artifacts.manager import ArtifactManager, Author
from cli_engineer.core.bus import Span
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.plan import StepState
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.text import clip, listed, one_line
from cli_engineer.errors import BudgetSpent, Refusal, Stopped, StorageError
from cli_engineer.events import IterationCompleted, IterationRestored, IterationStarted, TaskResumed
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.undo import artifacts_of
from cli_engineer.runs.views.overview import total_usage, usage_by_role


def conclude(
    span: Span, folder: RunFolder, artifacts: ArtifactManager, ending: BaseException | None, commit: bool
) -> Result:
    bus, task = span.bus, folder.start.task
    attempts = [event.attempt for event in bus.all(IterationCompleted)]
    best, status = max(attempts, key=lambda attempt: attempt.merit, default=None), _status(ending, attempts)
    notes = []
    if best and status is Status.NOT_READY and best.files != artifacts.state:
        with suppress(StorageError):
            span.emit(IterationRestored(number=best.number, replaced=artifacts.state))
            artifacts.restore(span.child("restore", len(bus.history)), best.files, Author("restore", best.number))
    if edited := artifacts.changed_since():
        notes.append(f"Changed by someone else since the run wrote them: {listed(edited)}.")
    if shared := artifacts.shared_with_user():
        notes.append(f"Changed during the run by a check or by someone else: {listed(shared)}.")
    if status is Status.READY and commit and artifacts.changes:
        notes.append(_commit(task, artifacts))
    # Only an attempt whose files are the ones on disk has anything to say about them.
    differing = {path for path, _ in best.files.items() ^ artifacts.state.items()} if best else set()
    standing = best if differing <= set(shared) else None
    evidence = standing and standing.evidence
    result = Result(
        status=status,
        verified=bool(evidence and evidence.verified and not edited and not differing),
        run_dir=folder.path,
        workspace=folder.workspace,
        files=tuple(artifacts.state),
        iterations=len(bus.all(IterationStarted)),
        usage=total_usage(bus.history),
        usage_by_role=usage_by_role(bus.history),
        checks=tuple(r.but(tests={}, output=clip(r.output, 2000)) for r in evidence.checks) if evidence else (),
        issues=standing.issues if standing else (),
        notes=(*(evidence.notes if evidence else ()), *_refusals(standing), *notes),
        budget_spent=isinstance(ending, BudgetSpent),
    )
    return result.but(summary=_summary(result, task, standing, ending))


def reopen(span: Span, artifacts: ArtifactManager) -> None:
    """Before a resume: take back a return to the best iteration, so the files are where the journal's work stopped."""
    marks = [event for event in span.bus.history if isinstance(event, IterationRestored | TaskResumed)]
    if marks and isinstance(marks[-1], IterationRestored):
        artifacts.restore(span.child("restore", len(span.bus.history)), marks[-1].replaced, Author("restore"))
    if edited := artifacts.changed_since():
        span.notice(f"Changed by someone else while the run was stopped, and left as they are: {listed(edited)}.")


def still_true(result: Result, folder: RunFolder) -> Result:
    """A finished run's result, as it stands now."""
    if not (edited := artifacts_of(folder).changed_since()):
        return result
    note = f"Changed since the run ended: {listed(edited)}."
    return result.but(verified=False, notes=(*result.notes, note), summary=f"It ended ready. {note}")


def _status(ending: BaseException | None, attempts: list[Attempt]) -> Status:
    if ending is None:
        return Status.READY if attempts else Status.PLANNED
    if isinstance(ending, KeyboardInterrupt):
        return Status.INTERRUPTED
    return Status.NOT_READY if isinstance(ending, Stopped) else Status.FAILED


def _refusals(attempt: Attempt | None) -> list[str]:
    return [
        line
        for result in (attempt.steps if attempt else ())
        if result.state is StepState.DONE
        for line in result.refused
    ]


def _summary(result: Result, task: Task, attempt: Attempt | None, ending: BaseException | None) -> str:
    if result.status is Status.PLANNED:
        said = f"Carry it out with: cli-engineer run --plan {result.run_dir}/plan.json"
    elif result.status is Status.INTERRUPTED:
        said = "`cli-engineer resume` carries on."
    elif ending or not attempt or not attempt.review:
        said = str(ending or "")
    elif result.files and task.kind is not Kind.ASK:
        said = attempt.review.summary
    elif len(attempt.steps) == 1:
        said = f"\n\n{attempt.steps[0].text}"
    else:
        said = "".join(f"\n\n{step.step.id}. {step.step.description}\n{step.text}" for step in attempt.steps)
    details = [f"- {one_line(str(line), 600)}" for line in (*result.issues, *result.notes)]
    return "\n".join([f"{result.verdict.capitalize()}.{'' if said[:1] in ('', chr(10)) else ' '}{said}", *details])


def _commit(task: Task, artifacts: ArtifactManager) -> str:
    if not (git := artifacts.workspace.git):
        return "Not committed: the workspace is not in a git repository."
    mixed = [*artifacts.shared_with_user(), *artifacts.changed_since()]
    for change in artifacts.changes:
        if change.before and git.content(f"HEAD:./{change.path}", change.path) != artifacts.objects.get(
            change.before.sha256
        ):
            mixed.append(change.path)
    if mixed:
        return f"Not committed, because your own uncommitted work is in {listed(sorted(set(mixed)))}."
    try:
        git.commit(list(artifacts.state), one_line(task.goal[:1].upper() + task.goal[1:].rstrip(".:"), 72))
    except Refusal as refusal:
        return f"Not committed: {refusal}"
    return "Committed the run's files."
