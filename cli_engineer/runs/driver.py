"""Starts a new run or resumes a stopped one: takes the locks, opens the models, and hands over to an ActiveRun."""

import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from cli_engineer.config import sources
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent, EventBus
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Role, Usage
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Task
from cli_engineer.core.storage import writing
from cli_engineer.errors import ServiceError, Stopped, UsageError
from cli_engineer.events import RequestExtended
from cli_engineer.models.gateway import Overflow
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs.active_run import ActiveRun, Hooks, ModelSource, open_workspace
from cli_engineer.runs.attempts import run_attempts
from cli_engineer.runs.conclusion import as_it_stands_now, how_to_carry_out
from cli_engineer.runs.store.folder import RunFolder, require_trust
from cli_engineer.runs.views.overview import Overview, RunState
from cli_engineer.stages.interpreter import Placement, ask_where
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.secret_files import guarded_workspace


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

    `earlier_events` are journalled first, such as those of interpreting the request.
    """
    with ExitStack() as cleanup:
        models = models or cleanup.enter_context(ModelPool(configuration))
        folder, workspace = _new_locked_folder(task, configuration, cleanup)
        prepare(folder)
        run = ActiveRun(folder, workspace, configuration, hooks, cleanup)
        run.begin(task, plans or {})
        for event in earlier_events:
            run.span.bus.publish(event)
        try:
            return _drive(run, models, only_plan)
        except UsageError:
            if not run.has_done_anything:
                shutil.rmtree(folder.path)
            raise


def resume(
    folder: RunFolder, configuration: Configuration, hooks: Hooks, models: ModelSource | None = None, addition: str = ""
) -> Result:
    """`addition` is something that the user adds to the request."""
    overview = Overview.of(folder)
    if overview.status is Status.READY and overview.result:
        return as_it_stands_now(overview.result, folder)
    _check_can_be_resumed(folder, overview, hooks)
    if configuration.settings.attempts > 1 and not _has_several_attempts(folder):
        warnings = (*configuration.warnings, "The run began with one attempt, and goes on with that one.")
        configuration = replace(configuration.with_settings(attempts=1), warnings=warnings)
    with ExitStack() as cleanup:
        cleanup.enter_context(folder.lock())
        workspace = open_workspace(folder.start.task, folder.workspace, configuration.credentials, cleanup)
        models = models or cleanup.enter_context(ModelPool(configuration))
        run = ActiveRun(folder, workspace, configuration, hooks, cleanup)
        run.resume()
        if addition:
            run.span.emit(RequestExtended(text=addition))
        return _drive(run, models, only_plan=False)


def configuration_of(folder: RunFolder, flags: Json, config: Path | None = None) -> Configuration:
    """The run's own settings, with `flags` over them. Keys come from the present environment."""
    require_trust(folder)
    loaded = sources.load(flags | {"artifacts": folder.path.parent}, config, stored={"attempts": 1} | folder.settings())
    environment = dict(loaded.credentials.environment)
    if folder.start.address:
        environment.setdefault("OPENAI_BASE_URL", folder.start.address)
    return replace(loaded, credentials=replace(loaded.credentials, environment=environment))


def _drive(run: ActiveRun, models: ModelSource, only_plan: bool) -> Result:
    if _has_several_attempts(run.folder) and not only_plan:
        return run.finish(run_attempts(run, models))
    return run.finish(run.run_the_loop(models, only_plan))


def _has_several_attempts(folder: RunFolder) -> bool:
    return bool(folder.start.settings.get("attempts", 1) > 1)


def _new_locked_folder(task: Task, configuration: Configuration, cleanup: ExitStack) -> tuple[RunFolder, Workspace]:
    """An existing workspace is opened first, so that a busy one leaves no folder behind."""
    credentials = configuration.credentials
    if task.workspace and task.from_scratch:
        _make_the_workspace(task.workspace, cleanup)
    workspace = open_workspace(task, task.workspace, credentials, cleanup) if task.workspace else None
    folder = RunFolder.create(configuration.settings.artifacts, credentials.secrets().mask(task.goal))
    cleanup.enter_context(folder.lock())
    if workspace:
        folder.make_private()
        return folder, workspace
    folder.new_project.mkdir()
    return folder, open_workspace(task, folder.new_project, credentials, cleanup)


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
    if folder.start.is_an_edit:
        advice = "Name a run, or go on in `cli-engineer chat`."
        raise UsageError(f"{folder.name} is an edit from a chat, which has nothing to resume. {advice}")
    if overview.status is Status.PLANNED:
        raise UsageError(f"{folder.name} is a plan. {how_to_carry_out(folder)}")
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


class Consultant:
    """Lets the Interpreter ask a model before the run, and so its journal, exists.

    It keeps the events of its call, which the run then journals and pays for as its own.
    """

    def __init__(self, configuration: Configuration, cleanup: ExitStack) -> None:
        self._configuration = configuration
        self._cleanup = cleanup
        self._bus = EventBus()
        self.pool: ModelPool | None = None
        """The models, if they had to be opened. The run goes on with them."""

    @property
    def events(self) -> list[BaseEvent]:
        return self._bus.history

    @property
    def cancelled(self) -> threading.Event:
        """Is set if the user interrupted the call, so that the run ends as any interrupted one does."""
        return self._bus.cancelled

    def place(self, request: str, folder: Path) -> Placement | None:
        """None where the keywords have to decide. If the service is down, it is the run that reports it."""
        self.pool = self._cleanup.enter_context(ModelPool(self._configuration))
        if self.pool.has_a_model_to_load:  # it may have to be downloaded first, and nothing shows progress yet
            return None
        span = self._bus.span().child("place")
        try:
            models = self.pool.gateway(span.notice, Usage())
            if not models.profile(Role.SUMMARY).small:
                return ask_where(span, models, request, guarded_workspace(folder, self._configuration.credentials))
        except (ServiceError, Stopped, Overflow):
            pass
        except KeyboardInterrupt:
            self.cancelled.set()
        return None
