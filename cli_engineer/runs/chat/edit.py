"""What a chat does to the project by itself, which is recorded as a run's work is, and all that it has changed."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cache

from cli_engineer.agent.additions import additions_to
from cli_engineer.agent.sections import PromptBuilder
from cli_engineer.agent.turns import Agent
from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent, Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.files import Change, FileStates
from cli_engineer.core.records.plan import Category, Plan, Step
from cli_engineer.core.records.result import Edited, Result
from cli_engineer.core.records.task import Task
from cli_engineer.events import UnkeptFilesChanged
from cli_engineer.proof.prepare.during_a_run import RunPreparer
from cli_engineer.runs.active_run import ActiveRun, Hooks
from cli_engineer.runs.store.folder import RunFolder, lock_workspace, trust_own_run
from cli_engineer.runs.views.overview import Overview, RunState, artifacts_of
from cli_engineer.stages.commands import CommandRunner
from cli_engineer.stages.executor.schedule import Assignment, FileLocks
from cli_engineer.stages.executor.worker import StepCommands
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.kit import StageKit
from cli_engineer.workspace.commands.approvals import Approver
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import temporary_folder
from cli_engineer.workspace.files import Workspace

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
        trust_own_run(self.folder)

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
        watcher = self._step.enter_context(closing(Watcher(artifacts, shell.keeper)))
        preparer = RunPreparer(shell, artifacts, watcher, self._settings, self._step)
        runner = CommandRunner(shell, artifacts.workspace, self._settings.command_timeout, preparer)
        self.run_command = self._step.enter_context(StepCommands(runner, watcher).runner_for(assignment))

    def record(self, event: BaseEvent) -> None:
        self._run.span.bus.publish(event)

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
        has_changed_others = any(event.can_be_undone for event in self.artifacts.bus.all(UnkeptFilesChanged))
        has_written = bool(log.changes) or self.artifacts.scenarios.files != self._task.scenarios
        return has_written or has_overwritten or has_changed_others or self.folder.set_aside.exists()


def latest_to_undo(runs: Sequence[RunFolder]) -> RunFolder | None:
    return next(filter(_has_changes_in_force, reversed(runs)), None)


def uncommitted_changes(runs: Sequence[RunFolder], workspace: Workspace, store: VersionStore) -> list[Change]:
    """From each file as the chat found it, to the file as it is now. `store` is given both versions.

    What has been committed is settled, so a change counts only if no commit has touched its file since.
    """

    @cache
    def committed_at(path: str) -> int:
        return workspace.git.last_committed(path) if workspace.git else 0

    as_found: FileStates = {}
    for run in filter(_has_changes_in_force, runs):
        theirs = artifacts_of(run)
        for change in theirs.log.changes if theirs.workspace.root == workspace.root else ():
            written_at = theirs.log.history_of(change.path)[-1].time
            if change.path not in as_found and written_at >= committed_at(change.path):
                as_found[change.path] = change.before
                store.objects.put(theirs.store.content(change.before))

    return store.changes_since(as_found)


def _has_changes_in_force(run: RunFolder) -> bool:
    """One that was killed may have changed more than it has recorded, which an undo finds out."""
    overview = Overview.of(run)
    if overview.status is RunState.UNDONE:
        return False
    has_changed_others = any(event.can_be_undone for event in run.events_of(UnkeptFilesChanged))
    return overview.status is RunState.UNFINISHED or bool(overview.files) or has_changed_others
