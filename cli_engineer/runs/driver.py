"""Starts a new run or resumes a stopped one: takes the locks, opens the models, and hands over to an ActiveRun."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from cli_engineer.artifacts.tracking.recovery import recover
from cli_engineer.config import sources
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Task
from cli_engineer.core.storage import writing
from cli_engineer.core.text import listed
from cli_engineer.errors import UsageError
from cli_engineer.events import BaseEvent, TaskResumed, TaskStarted
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs import best_iteration, trust
from cli_engineer.runs.active_run import ActiveRun, ModelSource
from cli_engineer.runs.conclusion import as_it_stands_now
from cli_engineer.runs.folder import RunFolder, lock_workspace
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.views.overview import Overview, RunState


def start(
    task: Task,
    configuration: Configuration,
    hooks: Hooks,
    *,
    plans: Mapping[int, Plan] | None = None,
    only_plan: bool = False,
    models: ModelSource | None = None,
    prepare: Callable[[RunFolder], None] = lambda folder: None,
    earlier_events: Sequence[BaseEvent] = (),
) -> Result:
    """`plans` holds given plans by iteration. `prepare` sees the new folder before anything happens in it.

    `earlier_events` are those of interpreting the request.
    """
    with ExitStack() as cleanup:
        models = models or cleanup.enter_context(ModelPool(configuration))
        folder = _new_locked_folder(task, configuration, cleanup)
        prepare(folder)
        run = ActiveRun(folder, task, configuration, hooks, cleanup)
        started = TaskStarted(
            task=task,
            run_dir=str(folder.path),
            settings=_settings_to_store(configuration.settings),
            address=configuration.credentials.environment.get("OPENAI_BASE_URL"),
            plans=dict(plans or {}),
            custom_stages=hooks.stages.names,
        )
        started = run.span.emit(started)
        for event in earlier_events:
            run.span.bus.publish(event)
        try:
            return run.drive(started, models, only_plan)
        except UsageError:
            if not run.has_done_anything:
                shutil.rmtree(folder.path)
            raise


def resume(folder: RunFolder, configuration: Configuration, hooks: Hooks, models: ModelSource | None = None) -> Result:
    overview = Overview.of(folder)
    if overview.status is Status.READY and overview.result:
        return as_it_stands_now(overview.result, folder)
    _check_can_be_resumed(folder, overview, hooks)
    with ExitStack() as cleanup:
        cleanup.enter_context(folder.lock())
        cleanup.enter_context(lock_workspace(folder.workspace))
        models = models or cleanup.enter_context(ModelPool(configuration))
        run = ActiveRun(folder, folder.start.task, configuration, hooks, cleanup)
        recover(run.artifacts)
        best_iteration.return_to_the_latest(run.span, run.artifacts)
        if edited := run.artifacts.ownership.changed_since():
            message = f"Changed by someone else while the run was stopped, and left as they are: {listed(edited)}."
            run.span.notice(message)
        run.span.emit(TaskResumed(settings=_settings_to_store(configuration.settings)))
        return run.drive(folder.start, models, only_plan=False)


def configuration_of(folder: RunFolder, flags: Json, config: Path | None = None) -> Configuration:
    """The run's own settings, with `flags` over them. Keys come from the present environment."""
    trust.require_trust(folder)
    loaded = sources.load(flags | {"artifacts": folder.path.parent}, config, stored=folder.settings())
    environment = dict(loaded.credentials.environment)
    if folder.start.address:
        environment.setdefault("OPENAI_BASE_URL", folder.start.address)
    return replace(loaded, credentials=replace(loaded.credentials, environment=environment))


def _new_locked_folder(task: Task, configuration: Configuration, cleanup: ExitStack) -> RunFolder:
    """An existing workspace is locked first, so that a busy one leaves no folder behind."""
    if task.workspace and task.from_scratch:
        _make_the_workspace(task.workspace, cleanup)
    if task.workspace:
        cleanup.enter_context(lock_workspace(task.workspace))
    title = configuration.credentials.secrets().mask(task.goal)
    folder = RunFolder.create(configuration.settings.artifacts, title)
    cleanup.enter_context(folder.lock())
    if task.workspace:
        folder.make_private()
    else:
        folder.new_project.mkdir()
        cleanup.enter_context(lock_workspace(folder.new_project))
    return folder


def _make_the_workspace(folder: Path, cleanup: ExitStack) -> None:
    """A run that is refused leaves no empty folder behind."""

    def remove_after_an_error(error_type: type[BaseException] | None, *details: object) -> None:
        if error_type:
            with suppress(OSError):
                folder.rmdir()

    if not folder.exists():
        with writing(folder):
            folder.mkdir()
        cleanup.push(remove_after_an_error)


def _check_can_be_resumed(folder: RunFolder, overview: Overview, hooks: Hooks) -> None:
    if overview.status is Status.PLANNED:
        raise UsageError(f"{folder.name} is a plan. Carry it out with: cli-engineer run --plan {folder.path}/plan.json")
    if overview.status is RunState.UNDONE:
        raise UsageError(f"{folder.name} was undone. `cli-engineer replay {folder.name}` does it again.")
    # With other stages, "ready" would not mean what the run's caller asked for.
    needed = folder.start.custom_stages
    if needed and hooks.stages.names != needed:
        keywords = ", ".join(f"{name}=..." for name in needed)
        advice = f"Resume it from Python: cli_engineer.resume({folder.name!r}, {keywords})"
        raise UsageError(f"{folder.name} was started with its caller's own {' and '.join(needed)}. {advice}")
    if hooks.stages.names != needed:
        raise UsageError(f"{folder.name} was started with the standard stages. Resume it without stages of your own.")


def _settings_to_store(settings: Settings) -> Json:
    """MCP servers may carry secrets, and the other two say only where the run is kept and how it is watched."""
    return settings.model_dump(mode="json", exclude={"mcp", "artifacts", "no_dashboard"})
