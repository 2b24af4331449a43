"""What a chat does to the project by itself. It is checked as a step's work is, and recorded as a run's is."""

import shutil
from contextlib import ExitStack, closing

from cli_engineer.agent.additions import additions_to
from cli_engineer.agent.prompt_builder import PromptBuilder
from cli_engineer.agent.turns import Agent
from cli_engineer.artifacts.files_seen import FilesSeen
from cli_engineer.artifacts.tracking.watcher import Watcher
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent, Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.endings import Edited
from cli_engineer.core.records.plan import Category, Plan, Step
from cli_engineer.core.records.result import Result
from cli_engineer.core.records.task import Task
from cli_engineer.events import ArtifactEvent, UnkeptFilesChanged
from cli_engineer.runs.active_run import ActiveRun
from cli_engineer.runs.folder import RunFolder, lock_workspace
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.trust import trust_own_run
from cli_engineer.stages.commands.runner import CommandRunner
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.commands import StepCommands
from cli_engineer.stages.executor.locks import FileLocks
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.kit import StageKit
from cli_engineer.workspace.approvals import Approver
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.shell import Shell
from cli_engineer.workspace.temporary import temporary_folder

_NOT_VERIFIED = "A chat made this change by itself, and it is not verified."


class Edit:
    """A run folder that holds a single step, and no plan, proof or review. It locks the workspace until it closes."""

    def __init__(self, task: Task, workspace: Workspace, configuration: Configuration) -> None:
        self._task = task
        self._settings = configuration.settings
        self._step = ExitStack()
        with ExitStack() as cleanup:
            cleanup.enter_context(lock_workspace(workspace.root))
            self.folder = RunFolder.create(self._settings.artifacts, workspace.secrets.mask(task.goal))
            self.folder.make_private()
            cleanup.enter_context(self.folder.lock())
            self._run = ActiveRun(self.folder, workspace, configuration, Hooks(), cleanup)
            self._run.begin(task, {}, is_an_edit=True)
            self._cleanup = cleanup.pop_all()
        self.artifacts = self._run.artifacts
        self._is_trusted = False

    def start_the_step(self, span: Span, agent: Agent, seen: FilesSeen, approver: Approver | None) -> None:
        """Make `writer` and `run_command`. Their events happen in the chat, which passes them on to `record`."""
        artifacts = self.artifacts
        step = Step(id="chat", category=Category.CODE_MODIFICATION, description=self._task.goal)
        task = self._task.with_additions(additions_to(span))
        context = IterationContext(task, artifacts.workspace.root, span)
        assignment = Assignment(context, Plan(steps=(step,)), step, {}, FileLocks())
        kit = StageKit(agent, PromptBuilder(task, artifacts), artifacts)
        self.writer = StepWriter(kit, assignment, follows_rules=True, seen=seen)

        temp = self._step.enter_context(temporary_folder())
        shell = Shell(artifacts.workspace, self._settings, temp, self.folder.path, approver)
        runner = CommandRunner(shell, artifacts.workspace, self._settings.command_timeout)
        watcher = self._step.enter_context(closing(Watcher(artifacts)))
        self.run_command = self._step.enter_context(StepCommands(runner, watcher).runner_for(assignment))

    def record(self, event: BaseEvent) -> None:
        self._run.span.bus.publish(event)
        if isinstance(event, ArtifactEvent) and not self._is_trusted:
            trust_own_run(self.folder)
            self._is_trusted = True

    def close(self) -> Result | None:
        """End any background commands. If there is nothing to undo, the folder goes and there is no result."""
        with self._cleanup:
            self._step.close()
            if self._holds_anything:
                return self._run.finish(self._run.conclude(Edited(_NOT_VERIFIED)))
        shutil.rmtree(self.folder.path, ignore_errors=True)
        return None

    @property
    def _holds_anything(self) -> bool:
        log = self.artifacts.log
        has_overwritten = any(change.before for change in log.unclaimed)
        has_renamed = any(event.moved for event in self.artifacts.bus.all(UnkeptFilesChanged))
        return bool(log.changes) or has_overwritten or has_renamed or self.folder.set_aside.exists()
