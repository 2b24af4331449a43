"""A run while this process drives it. Whatever happens, it ends with a result."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Protocol

from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.tracking.watcher import Watcher
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.endings import Failed, Interrupted, RunEnding
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.result import Result
from cli_engineer.core.records.task import Task
from cli_engineer.core.records.usage import Usage
from cli_engineer.errors import EngineerError, StorageError, UsageError
from cli_engineer.events import ApiCallCompleted, ModelsChosen, TaskCompleted, TaskStarted
from cli_engineer.loop import AgenticLoop
from cli_engineer.models.gateway import Models
from cli_engineer.models.ledger import Ledger
from cli_engineer.runs import trust
from cli_engineer.runs.conclusion import conclude
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.views import otel
from cli_engineer.runs.views.log import logging_to
from cli_engineer.runs.views.report.page import write_report
from cli_engineer.runs.views.spending import total_usage
from cli_engineer.runs.views.trace import span_tree
from cli_engineer.wiring import Wiring
from cli_engineer.workspace.secret_files import guarded_workspace
from cli_engineer.workspace.shell import Shell
from cli_engineer.workspace.temporary import temporary_folder


class ModelSource(Protocol):
    """A ModelPool, or a recording that answers in its place."""

    def gateway(self, notice: Callable[[str], None], spent: Usage, ledger: Ledger | None = None) -> Models: ...


class ActiveRun:
    """Holds a run's event bus and files, runs its loop, and records how that ended."""

    def __init__(
        self, folder: RunFolder, task: Task, configuration: Configuration, hooks: Hooks, cleanup: ExitStack
    ) -> None:
        """Whatever is opened for the run stays open until `cleanup` closes."""
        self._folder = folder
        self._configuration = configuration
        self._settings = configuration.settings
        self._warnings = configuration.warnings
        self._has_images = bool(task.images)
        self._hooks = hooks
        self._cleanup = cleanup

        workspace = guarded_workspace(task.workspace or folder.new_project, configuration.credentials)
        workspace.is_new = task.from_scratch
        self._bus = EventBus(folder.recorder(), folder.events(), workspace.secrets, hooks.cancelled)
        self._bus.subscribe(cleanup.enter_context(logging_to(folder.path / "run.log")))
        for subscriber in hooks.subscribers:
            self._bus.subscribe(subscriber)
        self.span = self._bus.span()
        self.artifacts = ArtifactManager(workspace, folder.path, self._bus)

    @property
    def has_done_anything(self) -> bool:
        return bool(self._bus.all(ApiCallCompleted) or self.artifacts.log.changes)

    def drive(self, started: TaskStarted, models: ModelSource, only_plan: bool) -> Result:
        """Raises UsageError for bad input. Every other ending is a result."""
        ending = self._run_loop(started, models, only_plan)
        result = conclude(self.span, self._folder, self.artifacts, ending, self._settings)
        result = self._hooks.amend(result)
        with suppress(StorageError):  # the result still reaches the caller, and `resume` can write it down later
            result = self.span.emit(TaskCompleted(result=result)).result
            write_report(self._folder, self._bus.history, self.artifacts.store)
        if self._settings.otel_endpoint:
            spans = span_tree(self._bus.history)
            otel.export(spans, self._folder.name, self._settings.otel_endpoint, self._settings.endpoints)
        return result

    def _run_loop(self, started: TaskStarted, models: ModelSource, only_plan: bool) -> RunEnding:
        try:
            self._prepare()
            loop = self._build_loop(started, models)
            if only_plan:
                return loop.plan_only(started.task, self._settings.max_iterations)
            return loop.run(started.task, self._settings.max_iterations)
        except UsageError:
            raise
        except KeyboardInterrupt:
            return Interrupted("`cli-engineer resume` carries on.")
        except EngineerError as error:
            return Failed(str(error))
        except OSError as error:
            return Failed(f"{error}. Fix that, then run `cli-engineer resume`.")

    def _prepare(self) -> None:
        trust.trust_own_run(self._folder)
        self.artifacts.log.save_manifest()
        for warning in self._warnings:
            self.span.notice(warning)
        if self._settings.otel_endpoint:
            otel.require_extra()

    def _build_loop(self, started: TaskStarted, models: ModelSource) -> AgenticLoop:
        settings = self._settings
        hooks = self._hooks
        temp = self._cleanup.enter_context(temporary_folder())
        shell = Shell(self.artifacts.workspace, settings, temp, self._folder.path, hooks.approver)
        watcher = self._cleanup.enter_context(closing(Watcher(self.artifacts)))
        remote_tools = mcp_tools(self._configuration, self._folder.path / "mcp.log", self._cleanup)
        wiring = Wiring(
            task=started.task,
            settings=settings,
            artifacts=self.artifacts,
            shell=shell,
            watcher=watcher,
            open_models=lambda: self._open_models(models),
            extra_tools=[*hooks.tools, *remote_tools],
            custom=hooks.stages,
            given_plans=started.plans,
            confirm=hooks.confirm,
        )
        return wiring.loop()

    def _open_models(self, source: ModelSource) -> Models:
        models = source.gateway(self.span.notice, total_usage(self._bus.history), self._hooks.ledger)
        self.span.emit(ModelsChosen(profiles={role: models.profile(role) for role in Role}))
        if self._has_images and models.profile(Role.EXECUTOR).small:
            self.span.notice("The pictures are left out, as a small model is not shown any.")
        return models
