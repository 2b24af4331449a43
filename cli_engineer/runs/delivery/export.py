"""A project's life after its run: what its owner is told, copying it out, and where a follow-up carries on."""

import shlex
import shutil
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.config import trust
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.checks import Recipe, Start
from cli_engineer.core.records.result import Result
from cli_engineer.core.records.task import Task
from cli_engineer.core.storage import write_atomically, writing
from cli_engineer.core.text import clip, listed
from cli_engineer.errors import StorageError, UsageError
from cli_engineer.events import PlanCreated, ProjectExported, RequestExtended
from cli_engineer.proof.app.starting import opening_of, remember_start
from cli_engineer.proof.checks.scenarios import FIXTURES
from cli_engineer.runs.store.folder import RunFolder, lock_workspace, require_trust
from cli_engineer.runs.views.overview import Overview, RunState, scenarios_of
from cli_engineer.toolchains.project_files import SCENARIOS_IN_A_PROJECT, START_OF_THE_SCENARIOS, keeps_scenarios
from cli_engineer.workspace.copies import ProjectCopy, Purpose
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_run_folder
from cli_engineer.workspace.survey import gitignore_for

_LONGEST_OUTCOME = 1500
_UNFINISHED = ".cli-engineer-export-{}"


@dataclass(frozen=True)
class Export:
    """A project as it was copied out."""

    path: Path
    files: list[str]
    added: list[str]
    """What every project should have, and this one lacked."""
    recipe: Recipe | None
    verdict: str


@dataclass(frozen=True)
class Legacy:
    """What the work that follows a run is held to."""

    scenarios: dict[str, str] = field(default_factory=dict)
    start: Start | None = None

    def handed_to(self, task: Task) -> Task:
        return task.but(scenarios=self.scenarios, start=self.start)


def legacy_of(run: RunFolder, project: Path | None = None) -> Legacy:
    """For work in `project`. One that keeps its scenarios itself takes none from the run."""
    task = run.start.task
    overview = Overview.of(run)
    legacy = Legacy(task.scenarios, task.start)
    if overview.status is not RunState.UNDONE:
        planned = [created.plan.start for created in run.deciding_run.events_of(PlanCreated)]
        tried = overview.result.recipe.start if overview.result and overview.result.recipe else None
        legacy = Legacy(scenarios_of(run), next(filter(None, [tried, *planned[::-1], task.start]), None))
    return Legacy({}, legacy.start) if project and keeps_scenarios(Workspace(project)) else legacy


def export(run: RunFolder, destination: Path) -> Export:
    """Raises UsageError, with nothing written, unless the destination is new or empty."""
    require_trust(run, only="workspace")
    if branch := run.start.task.branch:
        raise UsageError(f"{run.name} worked for the branch {branch}, so there is no new project to export.")
    destination = destination.expanduser().resolve()
    overview = Overview.of(run)
    origin = _run_that_began(run)
    _check_the_destination(destination, run.workspace)
    if overview.status is RunState.UNDONE:
        raise UsageError(f"{run.name} was undone. `cli-engineer replay {run.name}` builds it again.")
    first_result = Overview.of(origin).result
    recipe = first_result.recipe if first_result else None
    legacy = legacy_of(run)

    with run.lock(), lock_workspace(run.workspace):
        with _whole_or_not_at_all(destination) as copy:
            written = _written_by(run) | _written_by(origin)
            files = ProjectCopy(Workspace(run.workspace), copy, Purpose.CLEAN, written).own_files
            if not files:
                raise UsageError(f"There is nothing to export, as {run.workspace} holds no files.")
            added = _add_what_is_lacking(copy, files, recipe, legacy)
        bus = EventBus(run.recorder(), run.events())
        bus.span(f"export:{len(bus.history)}").emit(ProjectExported(path=str(destination)))
    with suppress(StorageError):  # a follow-up then works on the run's own copy, and says so
        trust.grant(_place(run), {"workspace": str(destination)})
    if legacy.start:
        remember_start(destination, legacy.start)
    return Export(destination, files, added, recipe, overview.verdict)


def home_of(run: RunFolder) -> Path:
    """Where a follow-up works: in the latest export that is still there, or else where the run did."""
    for event in reversed(run.events_of(ProjectExported)):
        was_exported_here = not trust.withheld(_place(run), {"workspace": event.path})
        if was_exported_here and Path(event.path).is_dir():
            return Path(event.path)
    return run.workspace


def _place(run: RunFolder) -> str:
    return f"export of {run.name}"


def _run_that_began(run: RunFolder) -> RunFolder:
    """A follow-up works in the folder of the run that built the project."""
    if is_run_folder(run.workspace.parent):
        return RunFolder(run.workspace.parent)
    if run.start.task.from_scratch:
        return run
    raise UsageError(f"{run.name} changed {run.workspace} in place, so there is no new project to export.")


def _check_the_destination(destination: Path, project: Path) -> None:
    in_the_way = [entry for entry in destination.glob("*") if entry.name != _UNFINISHED.format(destination.name)]
    if destination.exists() and (not destination.is_dir() or in_the_way):
        raise UsageError(f"{destination} is there already, and is not an empty folder. Name a new one.")
    if destination.is_relative_to(project) or any(map(is_run_folder, destination.parents)):
        raise UsageError(f"{destination} is inside the project or a run's folder. Name a place outside.")


def _written_by(run: RunFolder) -> set[str]:
    artifacts = ArtifactManager(run.workspace, run.path, EventBus(history=run.events()))
    return artifacts.ownership.paths_written_as_blocks()


@contextmanager
def _whole_or_not_at_all(destination: Path) -> Iterator[Path]:
    """Yields a folder to fill, whose content then moves there. After a stop, the same command can be given again."""
    was_there = destination.exists()
    unfinished = (destination if was_there else destination.parent) / _UNFINISHED.format(destination.name)
    copy = unfinished / destination.name
    with writing(destination):
        shutil.rmtree(unfinished, ignore_errors=True)  # as a kill has left it
        try:
            copy.mkdir(parents=True)
            yield copy
            for entry in list(copy.iterdir()) if was_there else ():  # the user's shell may be in that folder
                entry.rename(destination / entry.name)
            if not was_there:
                copy.rename(destination)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)


def _add_what_is_lacking(project: Path, files: list[str], recipe: Recipe | None, legacy: Legacy) -> list[str]:
    lacking = {path: text for path, text in _files_of_the_scenarios(project, legacy).items() if path not in files}
    if ".gitignore" not in files:
        lacking[".gitignore"] = gitignore_for(files)
    if recipe and recipe.commands and not any(path.lower().startswith("readme") for path in files):
        lacking["README.md"] = _readme(project.name, recipe)
    for name, text in lacking.items():
        write_atomically(project / name, text.encode())
    return list(lacking)


def _files_of_the_scenarios(project: Path, legacy: Legacy) -> dict[str, str]:
    """With their fixtures, so that plain pytest runs them."""
    if not legacy.scenarios:
        return {}
    opening = opening_of(Workspace(project), legacy.start)
    start = opening.start.model_dump_json(indent=2) if opening else "{}"
    files = {**legacy.scenarios, "conftest.py": FIXTURES.read_text("utf-8")}
    in_the_project = {f"{SCENARIOS_IN_A_PROJECT}/{Path(name).name}": text for name, text in files.items()}
    return in_the_project | {START_OF_THE_SCENARIOS: f"{start}\n"}


def closing_words(result: Result) -> list[str]:
    """The last lines of the summary."""
    where = f"The project is in {result.workspace}"
    if result.workspace.parent == result.run_dir:
        where += "\n`cli-engineer export DIR` copies it out, clean, to be your own."
    return ["", where, *how_to_run(result.recipe, str(result.workspace))]


def how_to_run(recipe: Recipe | None, folder: str) -> list[str]:
    if recipe is None or not (recipe.tests or recipe.start):
        return []
    purposes = {"test": recipe.tests, "run": recipe.start}
    heading = f"To {' and '.join(purpose for purpose, command in purposes.items() if command)} it:"
    commands = [f"cd {shlex.quote(folder)}", *recipe.commands]
    address = [f"It then answers at {recipe.address}"] if recipe.address else []
    return [heading, *(textwrap.indent(command, "  ") for command in commands), *address]


def _readme(title: str, recipe: Recipe) -> str:
    """For a project that has none."""
    commands = textwrap.indent("\n".join(recipe.commands), "    ")
    address = f"\nIt then answers at <{recipe.address}>.\n" if recipe.address else ""
    return f"# {title}\n\nIn this folder:\n\n{commands}\n{address}"


def history_after(folder: RunFolder) -> str:
    """The run's own history, followed by its request and what came of it."""
    require_trust(folder, only="workspace")
    overview = Overview.of(folder)
    task = folder.start.task.with_additions([added.text for added in folder.events_of(RequestExtended)])
    outcome = str(overview.status)
    if overview.result and overview.status is not RunState.UNDONE:
        for_the_owner = "\n".join(closing_words(overview.result))
        outcome = clip(overview.result.summary.removesuffix(for_the_owner).rstrip(), _LONGEST_OUTCOME)
    return f"{task.history}\nUser: {task.description}\nResult: {outcome}\nFiles: {listed(overview.files, 30)}".strip()
