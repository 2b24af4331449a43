"""Drives a run of several attempts, and brings the chosen one's changes into the run's own workspace."""

import shutil

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.endings import Failed
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.storage import writing
from cli_engineer.core.text import listed
from cli_engineer.errors import StorageError
from cli_engineer.events import AttemptChosen, AttemptStarted, BlocksChecked
from cli_engineer.proof.receipt import receipt
from cli_engineer.runs.active_run import ActiveRun, ModelSource, ending_for
from cli_engineer.runs.attempts.choice import Contender, best_of, contenders_of
from cli_engineer.runs.attempts.race import Race
from cli_engineer.runs.delivery import save_patch
from cli_engineer.runs.undo import artifacts_of
from cli_engineer.runs.views.spending import total_usage, usage_by_role
from cli_engineer.toolchains.registry import is_source_code

_RECORDS_OF_THE_VERDICT = ("plan.json", "review.json", "proof.json")


def run_attempts(run: ActiveRun, models: ModelSource) -> Result:
    chosen = None
    try:
        run.prepare()
        _take_back_what_has_landed(run)
        Race(run, models).run()
        contenders = contenders_of(run.folder)
        chosen = best_of(contenders)
        result = _land(chosen, run) if chosen else run.conclude(Failed(_first_failure(contenders)))
    except (KeyboardInterrupt, StorageError, OSError) as error:
        result = run.conclude(ending_for(error))

    contenders = contenders_of(run.folder)
    if (
        not result.verified
        and not result.budget_spent
        and any(one.result and one.result.budget_spent for one in contenders)
    ):
        result = result.but(budget_spent=True).noting("The budget ran out before every attempt had ended.")
    calls = run.folder.calls()
    summaries = [one.summary(is_chosen=chosen is not None and one.number == chosen.number) for one in contenders]
    return result.but(attempts=summaries, usage=total_usage(calls), usage_by_role=usage_by_role(calls))


def _take_back_what_has_landed(run: ActiveRun) -> None:
    """After a resume another attempt may turn out best, and all start from the files as they were."""
    run.artifacts.restorer.restore(run.span.child("restore", len(run.span.bus.history)), {})


def _first_failure(contenders: list[Contender]) -> str:
    failures = [one.result.summary for one in contenders if one.result and one.result.status is Status.FAILED]
    return failures[0].removeprefix("Failed. ") if failures else "No attempt came to an end."


def _land(chosen: Contender, run: ActiveRun) -> Result:
    """All of its files land or none does, and none over what the user has saved meanwhile."""
    assert chosen.result
    ours = run.artifacts
    theirs = artifacts_of(chosen.folder)
    span = run.span.child("landing", len(run.span.bus.history))
    span.emit(AttemptChosen(number=chosen.number))
    _copy_the_records(chosen, theirs, ours)
    result = chosen.result.but(run_dir=run.folder.path, workspace=run.folder.workspace)

    changes = sorted(theirs.log.changes, key=lambda change: change.after is not None)  # a file may give way to a folder
    holds = ours.workspace.holds
    conflicts = [
        change.path for change in changes if not (holds(change.path, change.before) or holds(change.path, change.after))
    ]
    edited = _code_edited_since_it_was_copied(chosen, run)
    if not conflicts:
        author = Author(f"attempt {chosen.number}", result.iterations)
        span.emit(BlocksChecked(changes=tuple(changes), rejections=(), step=author.step, iteration=author.iteration))
        conflicts = ours.lander.land(span, changes, author)
    result = result.but(files=tuple(ours.log.state))
    if conflicts:
        reason = f"{listed(conflicts)} changed while attempt {chosen.number} worked in a copy, so it could not land."
        return result.not_ready(f"{reason} Its changes are in {save_patch(theirs)}.")
    if edited and result.verified:
        message = (
            f"{listed(edited)} changed after the project was copied. `cli-engineer verify` judges it as it is now."
        )
        return _no_longer_verified(result, Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message))
    return result


def _no_longer_verified(result: Result, doubt: Finding) -> Result:
    doubted = result.but(verified=False, findings=(*result.findings, doubt))
    rest = result.summary.removeprefix(result.verdict.capitalize())
    return doubted.but(summary=f"{doubted.verdict.capitalize()}{rest}\n{receipt([doubt])[0]}")


def _copy_the_records(chosen: Contender, theirs: ArtifactManager, ours: ArtifactManager) -> None:
    """So that the run's folder is like any other's."""
    for change in theirs.log.changes:
        for version in filter(None, (change.before, change.after)):
            ours.store.objects.put(theirs.store.content(version))
    with writing(ours.folder):
        for name in _RECORDS_OF_THE_VERDICT:
            if (theirs.folder / name).exists():
                shutil.copyfile(theirs.folder / name, ours.folder / name)
        if (theirs.folder / "pages").exists():
            shutil.copytree(theirs.folder / "pages", ours.folder / "pages", dirs_exist_ok=True)


def _code_edited_since_it_was_copied(chosen: Contender, run: ActiveRun) -> list[str]:
    """The attempt's proof knows nothing of these files. Nobody can edit a new project, or a branch's copy."""
    task = run.folder.start.task
    if task.is_new_project or task.works_in_a_copy:
        return []
    copied_at = max(event.time for event in run.span.bus.all(AttemptStarted) if event.number == chosen.number)
    ours = {change.path for change in run.artifacts.log.net_changes}
    return sorted(
        path for path in run.artifacts.workspace.changed_after(copied_at) if is_source_code(path) and path not in ours
    )
