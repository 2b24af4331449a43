"""Drives a run, new or resumed, and sees that it ends with a result whatever happens."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.config import sources
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Task
from cli_engineer.core.records.usage import Usage
from cli_engineer.errors import EngineerError, StorageError, UsageError
from cli_engineer.events import ApiCallCompleted, ModelsChosen, TaskCompleted, TaskResumed, TaskStarted
from cli_engineer.models.budget import Ledger
from cli_engineer.models.gateway import Models
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs import conclusion
from cli_engineer.runs import trust as vouching
from cli_engineer.runs.folder import RunFolder, lock_workspace
from cli_engineer.runs.views import otel, report, trace
from cli_engineer.runs.views.log import logging_to
from cli_engineer.runs.views.overview import Overview, total_usage
from cli_engineer.wiring import Hooks, assemble, open_shell
from cli_engineer.workspace.files import Workspace


class ModelSource(Protocol):
    """A ModelPool, or a recording that answers in its place."""

    def gateway(self, notice: Callable[[str], None], spent: Usage, ledger: Ledger | None = None) -> Models: ...


def start(
    task: Task,
    configuration: Configuration,
    hooks: Hooks,
    *,
    plans: Mapping[int, Plan] | None = None,
    only_plan: bool = False,
    models: ModelSource | None = None,
    prepare: Callable[[RunFolder], None] = lambda _: None,
) -> Result:
    """A usage error leaves no run folder behind. `prepare` sees the folder before anything happens in it."""
    with ExitStack() as cleanup:
        models = models or cleanup.enter_context(ModelPool(configuration))
        if task.workspace:
            cleanup.enter_context(lock_workspace(task.workspace))
        folder = RunFolder.create(configuration.settings.artifacts, configuration.credentials.secrets().mask(task.goal))
        cleanup.enter_context(folder.lock())
        if not task.workspace:
            folder.workspace_of(task).mkdir()
            cleanup.enter_context(lock_workspace(folder.workspace_of(task)))
        prepare(folder)
        run = _Run(folder, task, configuration, hooks, cleanup)
        address = configuration.credentials.environment.get("OPENAI_BASE_URL")
        first = TaskStarted(
            task=task,
            run_dir=str(folder.path),
            settings=_stored(configuration.settings),
            address=address,
            plans=dict(plans or {}),
        )
        try:
            return run.drive(run.span.emit(first), models, only_plan)
        except UsageError:
            if not run.span.bus.all(ApiCallCompleted) and not run.artifacts.changes:
                shutil.rmtree(folder.path)
            raise


def resume(folder: RunFolder, configuration: Configuration, hooks: Hooks, models: ModelSource | None = None) -> Result:
    with ExitStack() as cleanup:
        overview = Overview.of(folder)
        if overview.status == Status.READY and overview.result:
            return conclusion.still_true(overview.result, folder)
        if overview.status == Status.PLANNED:
            raise UsageError(
                f"{folder.name} is a plan. Carry it out with: cli-engineer run --plan {folder.path}/plan.json"
            )
        if overview.status == "undone":
            raise UsageError(f"{folder.name} was undone. `cli-engineer replay {folder.name}` does it again.")
        cleanup.enter_context(folder.lock())
        cleanup.enter_context(lock_workspace(folder.workspace))
        models = models or cleanup.enter_context(ModelPool(configuration))
        run = _Run(folder, folder.start.task, configuration, hooks, cleanup)
        conclusion.reopen(run.span, run.artifacts)
        run.span.emit(TaskResumed(settings=_stored(configuration.settings)))
        return run.drive(folder.start, models, only_plan=False)


def configuration_of(folder: RunFolder, flags: Json, config: Path | None = None) -> Configuration:
    """The run's own settings, with `flags` over them. Keys come from the present environment."""
    vouching.require_trust(folder)
    stored = vouching.stored_settings(folder)
    loaded = sources.load({**flags, "artifacts": folder.path.parent}, config, stored)
    address = {"OPENAI_BASE_URL": folder.start.address} if folder.start.address else {}
    return replace(
        loaded, credentials=replace(loaded.credentials, environment={**address, **loaded.credentials.environment})
    )


def _stored(settings: Settings) -> Json:
    """MCP servers may carry secrets, and the other two belong to where and how the run is watched."""
    return settings.model_dump(mode="json", exclude={"mcp", "artifacts", "no_dashboard"})


class _Run:
    def __init__(
        self, folder: RunFolder, task: Task, configuration: Configuration, hooks: Hooks, cleanup: ExitStack
    ) -> None:
        self._folder, self._settings, self._hooks, self._cleanup = folder, configuration.settings, hooks, cleanup
        self._warnings, root = configuration.warnings, folder.workspace_of(task)
        secrets, history = configuration.credentials.secrets(root), folder.events()
        bus = EventBus(folder.recorder(), history, secrets, hooks.cancelled)
        for subscriber in (cleanup.enter_context(logging_to(folder.path / "run.log")), *hooks.subscribers):
            bus.subscribe(subscriber)
        self.span = bus.span()
        self.artifacts = ArtifactManager(Workspace(root, secrets), folder.path, history)

    def drive(self, first: TaskStarted, source: ModelSource, only_plan: bool) -> Result:
        ending: BaseException | None = None
        try:
            self._work(first, source, only_plan)
        except UsageError:
            raise
        except (EngineerError, KeyboardInterrupt) as error:
            ending = error
        except OSError as error:
            ending = StorageError(f"{error}. Mend that, then run `cli-engineer resume`.")
        result = conclusion.conclude(self.span, self._folder, self.artifacts, ending, self._settings.commit)
        result = self._hooks.amend(result)
        with suppress(StorageError):  # the result still reaches the caller, and `resume` can write it down later
            result = self.span.emit(TaskCompleted(result=result)).result
            report.write(self._folder, self.span.bus.history, self.artifacts)
        if self._settings.otel_endpoint:
            otel.export(trace.tree(self.span.bus.history), self._folder.name, self._settings.otel_endpoint)
        return result

    def _work(self, first: TaskStarted, source: ModelSource, only_plan: bool) -> None:
        span, settings, hooks = self.span, self._settings, self._hooks
        vouching.vouch_for(self._folder)
        self.artifacts.save_manifest()
        for warning in self._warnings:
            span.notice(warning)
        if settings.otel_endpoint:
            otel.require()
        shell = open_shell(self.artifacts.workspace, settings, hooks.approver, self._cleanup)
        hooks = hooks.with_tools(
            mcp_tools(settings.mcp, settings.command_timeout, self._folder.path / "mcp.log", self._cleanup)
        )
        models = source.gateway(span.notice, total_usage(span.bus.history), hooks.ledger)
        span.emit(ModelsChosen(profiles={role: models.profile(role) for role in Role}))
        loop = assemble(first.task, settings, models, self.artifacts, shell, hooks, first.plans)
        context = IterationContext(first.task, self.artifacts.workspace.root, span, limit=settings.max_iterations)
        if only_plan:
            loop.planner.plan(span.child("iteration", 1).child("plan"), context, settings.check)
        else:
            loop.run(span, context)
