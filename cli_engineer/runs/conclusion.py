"""Turns the way a run ended into its Result, which says only what is true of the files as they are left."""

from contextlib import suppress
from typing import assert_never

from cli_engineer.agent.additions import unheard
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.records import endings
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.records.endings import RunEnding
from cli_engineer.core.records.findings import Finding
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.text import clip, listed
from cli_engineer.errors import StorageError
from cli_engineer.events import ChangeAssessed, FilesSetAside, IterationCompleted, IterationStarted, UnkeptFilesChanged
from cli_engineer.proof.receipt import receipt
from cli_engineer.runs import best_iteration
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.summary import summary_of
from cli_engineer.runs.views.files import artifacts_of
from cli_engineer.runs.views.spending import total_usage, usage_by_role

_LONGEST_CHECK_OUTPUT = 2000


def conclude(span: Span, folder: RunFolder, artifacts: ArtifactManager, ending: RunEnding) -> Result:
    """A run that is not ready also gets the files of its best iteration back."""
    task = folder.start.task
    best = best_iteration.best_attempt(span)
    budget_spent = isinstance(ending, endings.OutOfBudget)
    notes = []
    if best and _status_of(ending) is Status.NOT_READY:
        best_iteration.go_back_to(best, span, artifacts)
        with suppress(StorageError):
            folder.save_proof(best.evidence)
        if best.ready and best.files == artifacts.log.state:
            notes.append(_note_on_the_missing_test(span, ending))
            ending = endings.Ready()
    status = _status_of(ending)

    result = Result(
        status=status,
        run_dir=folder.path,
        workspace=folder.workspace,
        files=tuple(artifacts.log.state),
        iterations=len(span.bus.all(IterationStarted)),
        usage=total_usage(span.bus.history),
        usage_by_role=usage_by_role(span.bus.history),
        unheard=tuple(unheard(span)),
        budget_spent=budget_spent,
        blocked=ending.reason if isinstance(ending, endings.Blocked) else None,
    )
    if assessed := span.bus.all(ChangeAssessed):
        result = result.but(assessment=assessed[-1].assessment)
    if best:
        result = _with_findings(result, best, artifacts)
    notes += [f"No model has seen this yet, as it came too late: {message}" for message in result.unheard]
    notes = [*result.notes, *notes, *_notes_on_outside_changes(artifacts), *_notes_on_what_undo_misses(artifacts)]
    result = result.but(notes=notes)
    return result.but(summary=summary_of(result, task, best, ending))


def as_it_stands_now(result: Result, folder: RunFolder) -> Result:
    """The result of a run that ended ready, which is no longer verified if its files have been edited since."""
    edited = [] if folder.start.task.works_in_a_copy else artifacts_of(folder).ownership.changed_since()
    if not edited:
        return result
    note = f"Changed since the run ended: {listed(edited)}."
    return result.but(verified=False, notes=(*result.notes, note), summary=f"It ended ready. {note}")


def with_a_doubt(result: Result, doubt: Finding) -> Result:
    """For one that comes up after the last iteration. The run's proof.json is given it too."""
    doubted = result.but(verified=False, findings=(*result.findings, doubt))
    with suppress(OSError, StorageError):
        proof = Proof.model_validate_json((result.run_dir / "proof.json").read_bytes())
        RunFolder(result.run_dir).save_proof(proof.but(findings=(*proof.findings, doubt)))
    summary = result.summary.replace(result.verdict.capitalize(), doubted.verdict.capitalize(), 1)
    return doubted.but(summary=f"{summary}\n{receipt([doubt])[0]}")


def _status_of(ending: RunEnding) -> Status:
    match ending:
        case endings.Ready():
            return Status.READY
        case endings.NotReady() | endings.Stalled() | endings.OutOfBudget() | endings.Halted() | endings.Blocked():
            return Status.NOT_READY
        case endings.Planned():
            return Status.PLANNED
        case endings.Edited():
            return Status.EDITED
        case endings.Interrupted():
            return Status.INTERRUPTED
        case endings.Failed():
            return Status.FAILED
        case _:
            assert_never(ending)


def _with_findings(result: Result, attempt: Attempt, artifacts: ArtifactManager) -> Result:
    """Add the attempt's checks and issues, provided that its files are the ones that the run leaves."""
    differing = {path for path, _ in attempt.files.items() ^ artifacts.log.state.items()}
    if not differing.issubset(artifacts.ownership.shared_with_user()):
        return result
    is_unchanged = not differing and not artifacts.ownership.changed_since()
    refusals = [message for step in attempt.steps if step.is_done for message in step.refused]
    return result.but(
        verified=attempt.evidence.verified and is_unchanged,
        checks=[_abridged(check) for check in attempt.evidence.checks],
        findings=attempt.evidence.findings,
        requirements=attempt.evidence.requirements,
        recipe=attempt.evidence.recipe,
        pages=attempt.evidence.pages,
        issues=attempt.issues,
        notes=(*attempt.evidence.notes, *refusals),
    )


def _abridged(result: CheckResult) -> CheckResult:
    return result.but(tests={}, skipped=(), complaints=(), output=clip(result.output, _LONGEST_CHECK_OUTPUT))


def _note_on_the_missing_test(span: Span, ending: RunEnding) -> str:
    """For ready work that was sent back for a test, and did not come out ready again."""
    latest = span.bus.all(IterationCompleted)[-1].attempt
    reasons = [issue.description for issue in latest.issues if issue.blocks] or [ending.reason]
    return f"The attempt to add a test did not work out, and was taken back: {' '.join(reasons)}"


def _notes_on_outside_changes(artifacts: ArtifactManager) -> list[str]:
    notes = []
    if edited := artifacts.ownership.changed_since():
        notes.append(f"Changed by someone else since the run wrote them: {listed(edited)}.")
    if shared := artifacts.ownership.shared_with_user():
        notes.append(f"Changed during the run by a check or by someone else: {listed(shared)}.")
    if unclaimed := [change.path for change in artifacts.log.unclaimed]:
        notes.append(f"Changed while a check ran, and not counted as the run's: {listed(unclaimed)}.")
    return notes


def _notes_on_what_undo_misses(artifacts: ArtifactManager) -> list[str]:
    notes = []
    unkept = [] if artifacts.workspace.is_a_copy else artifacts.bus.all(UnkeptFilesChanged)
    if lost := sorted({path for event in unkept for path in event.lost}):
        notes.append(f"Too large to keep, ignored or secret, so `undo` does not cover the change to {listed(lost)}.")
    if moves := [f"{old} to {new}" for event in unkept for old, new in event.moved.items()]:
        notes.append(f"Renamed, though not in the diff: {listed(moves)}.")
    if set_aside := sorted({path for event in artifacts.bus.all(FilesSetAside) for path in event.files}):
        notes.append(f"In {artifacts.set_aside.folder} is earlier content of {listed(set_aside)}.")
    return notes
