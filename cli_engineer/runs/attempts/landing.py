"""Brings the chosen attempt's changes into the run's own workspace."""

import shutil

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.keys import PathsKey
from cli_engineer.core.records.result import Result
from cli_engineer.core.storage import writing
from cli_engineer.core.text import listed
from cli_engineer.events import AttemptChosen, AttemptStarted, BlocksChecked, IterationCompleted
from cli_engineer.runs.active_run import ActiveRun
from cli_engineer.runs.attempts.choice import Contender
from cli_engineer.runs.conclusion import with_a_doubt
from cli_engineer.runs.delivery import save_patch
from cli_engineer.runs.views.files import artifacts_of
from cli_engineer.toolchains.registry import is_source_code

_RECORDS_OF_THE_VERDICT = ("plan.json", "review.json", "proof.json")


def apply_the_attempt(chosen: Contender, run: ActiveRun) -> Result:
    assert chosen.result
    theirs = artifacts_of(chosen.folder)
    span = run.span.child("landing", len(run.span.bus.history))
    span.emit(AttemptChosen(number=chosen.number))
    _copy_the_records(theirs, run.artifacts)
    doubt = _doubt_about_edits_meanwhile(chosen, run) if chosen.result.verified else None

    author = Author(f"attempt {chosen.number}", chosen.result.iterations)
    conflicts = _apply_all_or_none(span, theirs.log.changes, author, run.artifacts)
    files = tuple(run.artifacts.log.state)
    result = chosen.result.but(run_dir=run.folder.path, workspace=run.folder.workspace, files=files)
    if conflicts:
        reason = f"{listed(conflicts)} changed while attempt {chosen.number} worked in a copy, so it could not land."
        return result.not_ready(f"{reason} Its changes are in {save_patch(theirs)}.")
    return with_a_doubt(result, doubt) if doubt else result


def names_of_the_code(artifacts: ArtifactManager) -> str:
    """A hash that shows whether a source file has been added or removed."""
    paths = sorted(filter(is_source_code, artifacts.workspace.listing()))
    return artifacts.bus.hash_of(PathsKey(paths=tuple(paths)))


def _apply_all_or_none(span: Span, changes: list[Change], author: Author, artifacts: ArtifactManager) -> list[str]:
    """Returns the files that someone else has changed, over which nothing is written."""
    holds = artifacts.workspace.holds
    replacing_others = [change for change in changes if not holds(change.path, change.before)]
    if conflicts := [change.path for change in replacing_others if not holds(change.path, change.after)]:
        return conflicts
    span.emit(BlocksChecked(changes=tuple(changes), rejections=(), step=author.step, iteration=author.iteration))
    return artifacts.applier.apply(span, changes, author)


def _copy_the_records(theirs: ArtifactManager, ours: ArtifactManager) -> None:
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


def _doubt_about_edits_meanwhile(chosen: Contender, run: ActiveRun) -> Finding | None:
    """The proof is of the copy in which it was made. Nobody can edit a new project, or a branch's copy."""
    task = run.folder.start.task
    if task.works_in_the_run_folder or task.works_in_a_copy:
        return None
    proved_at = chosen.folder.events_of(IterationCompleted)[-1].time
    starts = [event for event in run.span.bus.all(AttemptStarted) if event.number == chosen.number]
    copied = [event for event in starts if event.time < proved_at][-1]
    workspace = run.artifacts.workspace
    ours = {change.path for change in run.artifacts.log.net_changes}
    edited = sorted(filter(is_source_code, workspace.changed_after(copied.time).keys() - ours))
    if not edited and names_of_the_code(run.artifacts) == copied.names_of_the_code:
        return None
    what = f"{listed(edited)} changed" if edited else "Code was removed"
    message = f"{what} after the project was copied. `cli-engineer verify` judges it as it is now."
    return Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message)
