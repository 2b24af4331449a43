"""Turns the way a run ended into its Result and summary, which say only what is true of the files that it leaves.

A run that is not ready leaves the files of the iteration that did best. A resume goes on from the latest.
"""

import shlex
from contextlib import suppress
from typing import assert_never

from cli_engineer.agent.additions import unheard
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import Attempt
from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.records.files import Origin
from cli_engineer.core.records.findings import About, Finding
from cli_engineer.core.records.plan import Question
from cli_engineer.core.records.proof import Assessment, Proof
from cli_engineer.core.records.result import (
    Blocked,
    CouldNotTell,
    Edited,
    Failed,
    Halted,
    Interrupted,
    NotReady,
    OutOfBudget,
    Planned,
    Ready,
    Result,
    RunEnding,
    Stalled,
    Status,
)
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.text import clip, counted, joined, listed
from cli_engineer.errors import StorageError
from cli_engineer.events import (
    ChangeAssessed,
    FilesSetAside,
    IterationCompleted,
    IterationRestored,
    IterationStarted,
    PlanCreated,
    TaskResumed,
    UnkeptFilesChanged,
)
from cli_engineer.proof.intent import declared_in
from cli_engineer.proof.receipt import Line, accounting, headed, heading, open_questions, receipt
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.views.overview import artifacts_of, total_usage, usage_by_role

_LONGEST_CHECK_OUTPUT = 2000

_HOW_TO_FIND_OUT = "The work is written. Once its tests can run, `cli-engineer resume` judges it, at no cost."
_HOW_TO_GO_ON = "Once that is settled, `cli-engineer resume` tries again. It takes flags such as --install."


def conclude(span: Span, folder: RunFolder, artifacts: ArtifactManager, ending: RunEnding) -> Result:
    """A run that is not ready also gets the files of its best iteration back."""
    task = folder.start.task
    best = _best_attempt(span)
    if best and _status_of(ending) is Status.NOT_READY:
        _go_back_to(best, span, artifacts)
        with suppress(StorageError):
            folder.save_proof(best.evidence)
    status = _status_of(ending)

    result = Result(
        status=status,
        run_dir=folder.path,
        workspace=folder.workspace,
        files=tuple(artifacts.log.state),
        iterations=len(span.bus.all(IterationStarted)),
        usage=total_usage(span.bus.history),
        usage_by_role=usage_by_role(span.bus.history),
        questions=_questions_of(span),
        unheard=tuple(unheard(span)),
        budget_spent=isinstance(ending, OutOfBudget),
        blocked=ending.reason if isinstance(ending, Blocked) else None,
    )
    if assessed := span.bus.all(ChangeAssessed):
        result = result.but(assessment=assessed[-1].assessment)
    if best:
        result = _with_findings(result, best, artifacts)
    notes = [f"No model has seen this yet, as it came too late: {message}" for message in result.unheard]
    notes = [*result.notes, *notes, *_notes_on_outside_changes(artifacts), *_notes_on_ignored_files(artifacts)]
    result = result.but(notes=notes)
    return result.but(summary=_summary_of(result, task, best, ending, bool(_notes_on_ignored_files(artifacts))))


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


def _questions_of(span: Span) -> tuple[Question, ...]:
    plans = [created.plan for created in span.bus.all(PlanCreated)]
    return declared_in(plans).questions if plans else ()


def _status_of(ending: RunEnding) -> Status:
    match ending:
        case Ready():
            return Status.READY
        case CouldNotTell():
            return Status.UNKNOWN
        case NotReady() | Stalled() | OutOfBudget() | Halted() | Blocked():
            return Status.NOT_READY
        case Planned():
            return Status.PLANNED
        case Edited():
            return Status.EDITED
        case Interrupted():
            return Status.INTERRUPTED
        case Failed():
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
        scenarios=attempt.evidence.scenarios,
        lines=attempt.evidence.lines,
        mutants=attempt.evidence.mutants,
        differences=attempt.evidence.differences,
        issues=attempt.issues,
        notes=(*attempt.evidence.notes, *refusals),
    )


def _abridged(result: CheckResult) -> CheckResult:
    return result.but(
        tests={},
        scenarios=(),
        skipped=(),
        complaints=(),
        marks_by_test={},
        output=clip(result.output, _LONGEST_CHECK_OUTPUT),
    )


def _notes_on_outside_changes(artifacts: ArtifactManager) -> list[str]:
    notes = []
    if edited := artifacts.ownership.changed_since():
        notes.append(f"Changed by someone else since the run wrote them: {listed(edited)}.")
    if shared := artifacts.ownership.shared_with_user():
        notes.append(f"Changed during the run by a check or by someone else: {listed(shared)}.")
    if unclaimed := [change.path for change in artifacts.log.unclaimed]:
        notes.append(f"Changed while a check ran, and not counted as the run's: {listed(unclaimed)}.")
    if set_aside := sorted({path for event in artifacts.bus.all(FilesSetAside) for path in event.files}):
        notes.append(f"In {artifacts.set_aside.folder} is earlier content of {listed(set_aside)}.")
    return notes


def _notes_on_ignored_files(artifacts: ArtifactManager) -> list[str]:
    notes = []
    unkept = [] if artifacts.workspace.is_a_copy else artifacts.bus.all(UnkeptFilesChanged)
    if lost := sorted({path for event in unkept for path in event.lost}):
        notes.append(f"No copy could be kept, so `undo` does not cover the change to {listed(lost)}.")
    worth_naming = [
        path for event in unkept for path, kept in event.kept.items() if event.origin is Origin.STEP or not kept.left_as
    ]
    if worth_naming:
        names = listed(sorted(set(worth_naming)))
        notes.append(
            f"Changed or deleted, though not in the diff: {names}. Copies are in {artifacts.kept.files.folder}."
        )
    if moves := [f"{old} to {new}" for event in unkept for old, new in event.moved.items()]:
        notes.append(f"Renamed, though not in the diff: {listed(moves)}.")
    return notes


def _summary_of(
    result: Result, task: Task, attempt: Attempt | None, ending: RunEnding, has_changed_others: bool
) -> str:
    """The others are the ignored files."""
    verdict = heading(result.verdict, result.lines)
    nothing = "No file of the project's own was changed." if has_changed_others else "No file was changed."
    if result.status is Status.PLANNED:
        opening = f"{verdict} {how_to_carry_out(RunFolder(result.run_dir))}"
    elif result.blocked:
        opening = f"{verdict} Blocked: {result.blocked}\n{_HOW_TO_GO_ON}"
    elif result.status is Status.UNKNOWN:
        opening = f"{verdict} {_HOW_TO_FIND_OUT}"
    elif not ending.ready or attempt is None or attempt.review is None:
        is_undone = any(finding.kind is About.NO_CHANGE for finding in result.findings)
        opening = joined([verdict, nothing if is_undone else ending.reason], " ")
    elif result.assessment:
        opening = f"The report is in {task.report}."
    elif task.kind is Kind.ASK:
        opening = f"{verdict}\n\n{_answer(attempt)}"
    elif result.files:
        opening = joined([verdict, attempt.review.summary], " ")
    else:  # the model may well speak of changes that it never made
        opening = f"{verdict} {nothing} The model's own words follow.\n\n{_answer(attempt)}"
    on_the_receipt = {finding.message for finding in result.findings}
    issues = [str(issue) for issue in result.issues if issue.description not in on_the_receipt]
    notes = [note for note in result.notes if note not in on_the_receipt]
    lines = [opening, *map(str, receipt(result.findings)), *headed("From the review:", issues)]
    lines += accounting(result.requirements)
    lines += [] if result.status is Status.PLANNED else open_questions(result.questions)  # the plan is shown anyway
    lines += headed("Notes:", notes)
    return "\n".join([*lines, *(_about_the_change(result.assessment) if result.assessment else [])])


def how_to_carry_out(planned: RunFolder) -> str:
    return f"Carry it out with: cli-engineer run --plan {shlex.quote(str(planned.plan_file))}"


def _about_the_change(assessment: Assessment) -> list[str]:
    proof = assessment.proof
    lines = [f"The change since {assessment.base}: {proof.verdict}.", *map(str, receipt(proof.findings))]
    if assessment.findings is not None:
        lines.append(f"The model reports {counted(len(assessment.findings), 'finding')}.")
    for found in assessment.findings or ():
        shown = " (reproduced)" if found.reproduction and found.reproduction.reproduced else ""
        title = found.text.partition("\n")[0]
        lines.append(str(Line(found.severity.capitalize(), f"{found.path}:{found.line} {title}{shown}")))
    return lines


def _answer(attempt: Attempt) -> str:
    """For work whose outcome is words, not files."""
    if len(attempt.steps) == 1:
        return attempt.steps[0].text
    return "\n\n".join(f"{result.step.id}. {result.step.description}\n{result.text}" for result in attempt.steps)


def _best_attempt(span: Span) -> Attempt | None:
    as_last_judged = {event.attempt.number: event.attempt for event in span.bus.all(IterationCompleted)}
    return max(as_last_judged.values(), key=lambda attempt: attempt.merit, default=None)


def _go_back_to(attempt: Attempt, span: Span, artifacts: ArtifactManager) -> None:
    files, scenarios = artifacts.log.state, artifacts.scenarios.files
    if (attempt.files, attempt.scenarios) == (files, scenarios):
        return
    with suppress(StorageError):  # the run still has to end with a result, which will describe the files as they are
        span.emit(IterationRestored(number=attempt.number, replaced=files, replaced_scenarios=scenarios))
        artifacts.scenarios.restore(_new_restore_span(span), attempt.scenarios)
        artifacts.restorer.restore(_new_restore_span(span), attempt.files, attempt.number)


def return_to_the_latest(span: Span, artifacts: ArtifactManager) -> None:
    """Take back `go_back_to`, so that the files are as they were where the journal's work stopped."""
    turning_points = [event for event in span.bus.history if isinstance(event, IterationRestored | TaskResumed)]
    if turning_points and isinstance(turning_points[-1], IterationRestored):
        artifacts.restorer.restore(_new_restore_span(span), turning_points[-1].replaced)
        artifacts.scenarios.restore(_new_restore_span(span), turning_points[-1].replaced_scenarios)


def _new_restore_span(span: Span) -> Span:
    return span.child("restore", len(span.bus.history))
