"""A run while this process drives it. Whatever happens, it ends with a result."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cli_engineer.agent.additions import additions_to
from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.artifacts.working_copy import make_working_copy
from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus, Subscriber
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Role, Usage
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Failed, Interrupted, Result, RunEnding
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import listed
from cli_engineer.errors import EngineerError, ServiceError, StorageError, UsageError
from cli_engineer.events import ModelsChosen, TaskCompleted, TaskResumed, TaskStarted
from cli_engineer.loop import AgenticLoop
from cli_engineer.models.budget import Ledger
from cli_engineer.models.gateway import Models
from cli_engineer.proof.app.starting import remember_start
from cli_engineer.proof.prepare.during_a_run import RunPreparer
from cli_engineer.runs.conclusion import conclude, return_to_the_latest
from cli_engineer.runs.delivery.handover import deliver
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.store.folder import RunFolder, lock_workspace, require_workspace, trust_own_run
from cli_engineer.runs.store.migrations import key_hasher
from cli_engineer.runs.undo import recover, restore_a_fresh_copy
from cli_engineer.runs.views.narration import logging_to
from cli_engineer.runs.views.overview import total_usage
from cli_engineer.runs.views.report.page import write_report
from cli_engineer.runs.views.trace import export, require_extra, span_tree
from cli_engineer.stages.planner.supervision import Confirm
from cli_engineer.wiring import CustomStages, Wiring
from cli_engineer.workspace.commands.approvals import Approver
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.context.rules import standing_rules, warnings_about
from cli_engineer.workspace.copies import temporary_folder
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.secret_files import guarded_workspace


class ModelSource(Protocol):
    """A ModelPool, or a recording that answers in its place."""

    def gateway(self, notice: Callable[[str], None], spent: Usage, ledger: Ledger | None = None) -> Models: ...


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """Live objects, which unlike settings are not stored with the run and have to be given again on a resume."""

    subscribers: Sequence[Subscriber] = ()
    tools: Sequence[Tool] = ()
    stages: CustomStages = field(default_factory=CustomStages)
    approver: Approver | None = None
    """Is asked about commands that need approval. Without one, the answer is no."""
    confirm: Confirm | None = None
    """Is shown each plan before it is carried out."""
    ledger: Ledger | None = None
    """Shares the budget with other runs."""
    steering: Steering = field(default_factory=Steering)
    amend: Callable[[Result], Result] = lambda result: result
    """Has the last word on the result before it is recorded."""


class ActiveRun:
    """Holds a run's event bus and files, runs its loop, and records how that ended."""

    def __init__(
        self, folder: RunFolder, workspace: Workspace, configuration: Configuration, hooks: Hooks, cleanup: ExitStack
    ) -> None:
        """Whatever is opened for the run stays open until `cleanup` closes."""
        self.folder = folder
        self.configuration = configuration
        self.hooks = hooks
        self._settings = configuration.settings
        self._cleanup = cleanup

        workspace.readable = self._settings.readable_paths
        history = folder.events()
        cancelled = hooks.steering.interrupted
        self._bus = EventBus(folder.recorder(), history, workspace.secrets, cancelled, key_hasher(history))
        self._bus.subscribe(cleanup.enter_context(logging_to(folder.path / "run.log")))
        for subscriber in hooks.subscribers:
            self._bus.subscribe(subscriber)
        self.span = self._bus.span()
        self.artifacts = ArtifactManager(workspace, folder.path, self._bus)

    @property
    def has_done_anything(self) -> bool:
        return bool(self.folder.calls() or self.artifacts.log.changes)

    def begin(self, task: Task, plans: Mapping[int, Plan], is_an_edit: bool = False) -> None:
        started = TaskStarted(
            task=task,
            run_dir=str(self.folder.path),
            settings=_settings_to_store(self._settings),
            address=self.configuration.credentials.environment.get("OPENAI_BASE_URL"),
            plans=dict(plans),
            custom_stages=self.hooks.stages.names,
            is_an_edit=is_an_edit,
        )
        self.span.emit(started)

    def resume(self) -> None:
        """Bring the files to where the journal's work stopped."""
        if self.folder.start.task.works_in_a_copy:
            restore_a_fresh_copy(self.artifacts)
        recover(self.artifacts)
        return_to_the_latest(self.span, self.artifacts)
        if edited := self.artifacts.ownership.changed_since():
            message = f"Changed by someone else while the run was stopped, and left as they are: {listed(edited)}."
            self.span.notice(message)
        self.span.emit(TaskResumed(settings=_settings_to_store(self._settings)))

    def run_the_loop(self, models: ModelSource, only_plan: bool = False) -> Result:
        """Raises UsageError for bad input. Every other ending is a result."""
        with self.hooks.steering.directed_at(self.span):
            ending = self._ending_of_the_loop(models, only_plan)
        return self.conclude(ending)

    def conclude(self, ending: RunEnding) -> Result:
        return conclude(self.span, self.folder, self.artifacts, ending)

    def finish(self, result: Result) -> Result:
        """Hand the changes over, and record the result."""
        task = self.folder.start.task.with_additions(additions_to(self.span))
        try:
            result = deliver(self.span, task, self.artifacts, result, self._settings)
        except KeyboardInterrupt as interruption:  # a project's commit hooks may take long
            result = self.conclude(ending_for(interruption))
        result = self.hooks.amend(result)
        if task.workspace and result.recipe and result.recipe.start:
            remember_start(result.workspace, result.recipe.start)
        with suppress(StorageError):  # the result still reaches the caller, and `resume` can write it down later
            result = self.span.emit(TaskCompleted(result=result)).result
            write_report(self.folder, self._bus.history, self.artifacts.store)
        if self._settings.otel_endpoint:
            spans = span_tree(self._bus.history)
            export(spans, self.folder.name, self._settings.otel_endpoint, self._settings.endpoints)
        return result

    def prepare(self) -> None:
        if self.folder.start.task.attempt is None:
            trust_own_run(self.folder)
        self.artifacts.log.save_manifest()
        self.artifacts.scenarios.save()
        for warning in (*self.configuration.warnings, *warnings_about(standing_rules(self.artifacts.workspace))):
            self.span.notice(warning)
        if self._settings.otel_endpoint:
            require_extra()

    def _ending_of_the_loop(self, models: ModelSource, only_plan: bool) -> RunEnding:
        started = self.folder.start
        try:
            self.prepare()
            loop = self._build_loop(started, models)
            if only_plan:
                return loop.plan_only(started.task, self._settings.max_iterations)
            return loop.run(started.task, self._settings.max_iterations)
        except UsageError:
            raise
        except (KeyboardInterrupt, EngineerError, OSError) as error:
            return ending_for(error)

    def _build_loop(self, started: TaskStarted, models: ModelSource) -> AgenticLoop:
        settings = self._settings
        hooks = self.hooks
        temp = self._cleanup.enter_context(temporary_folder())
        shell = Shell(self.artifacts.workspace, settings, temp, self.folder.path, hooks.approver)
        watcher = self._cleanup.enter_context(closing(Watcher(self.artifacts, shell.keeper)))
        remote_tools = mcp_tools(self.configuration, self.folder.path / "mcp.log", self._cleanup)
        wiring = Wiring(
            task=started.task,
            settings=settings,
            artifacts=self.artifacts,
            shell=shell,
            watcher=watcher,
            preparer=RunPreparer(shell, self.artifacts, watcher, settings, self._cleanup),
            open_models=lambda: self._open_models(models),
            extra_tools=[*hooks.tools, *remote_tools],
            custom=hooks.stages,
            given_plans=started.plans,
            confirm=hooks.confirm,
        )
        return wiring.loop()

    def _open_models(self, source: ModelSource) -> Models:
        models = source.gateway(self.span.notice, total_usage(self._bus.history), self.hooks.ledger)
        self.span.emit(ModelsChosen(profiles={role: models.profile(role) for role in Role}))
        if self.folder.start.task.images and models.profile(Role.EXECUTOR).small:
            self.span.notice("The pictures are left out, as a small model is not shown any.")
        return models


def ending_for(error: KeyboardInterrupt | EngineerError | OSError) -> RunEnding:
    if isinstance(error, KeyboardInterrupt):
        return Interrupted("`cli-engineer resume` carries on.")
    if isinstance(error, OSError):
        return Failed(f"{error}. Fix that, then run `cli-engineer resume`.")
    if isinstance(error, ServiceError):
        return Failed(f"{error} Then `cli-engineer resume` carries on.")
    return Failed(str(error))


def _settings_to_store(settings: Settings) -> Json:
    """MCP servers may carry secrets, and the other two say only where the run is kept and how it is watched."""
    return settings.model_dump(mode="json", exclude={"mcp", "artifacts", "no_dashboard"})


def open_workspace(
    task: Task, root: Path, credentials: Credentials, cleanup: ExitStack, original: Workspace | None = None
) -> Workspace:
    """The workspace is this process's own until `cleanup` closes. An attempt is given the `original` to copy.

    A working copy lasts no longer than that. The run's folder has all that is needed to make it again.
    """
    if task.works_in_a_copy:
        require_workspace(root)
        original = original or Workspace(root)
        copy = make_working_copy(original, task.start_commit, cleanup.enter_context(temporary_folder()))
        workspace = guarded_workspace(copy, credentials)
        workspace.origin = original.origin
    else:
        cleanup.enter_context(lock_workspace(root))
        workspace = guarded_workspace(root, credentials)
    workspace.from_scratch = task.from_scratch
    return workspace
