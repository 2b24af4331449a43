"""The one place where the parts meet."""

import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from cli_engineer.agent.prompt_builder import Briefing
from cli_engineer.agent.tools.reading import reading_tools
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.agent.turns import Conversations
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Subscriber
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result
from cli_engineer.core.records.task import Task
from cli_engineer.loop import AgenticLoop
from cli_engineer.models.budget import Ledger
from cli_engineer.models.gateway import Models
from cli_engineer.stages.executor.schedule import Executor
from cli_engineer.stages.executor.step import StepWork, Workbench
from cli_engineer.stages.planner.planner import Confirm, Planner
from cli_engineer.stages.reviewer.reviewer import Reviewer
from cli_engineer.stages.small.planner import SmallPlanner
from cli_engineer.stages.small.reviewer import SmallReviewer
from cli_engineer.stages.small.second_attempts import SmallVerifier
from cli_engineer.stages.small.step import SmallStepWork
from cli_engineer.verify.runner import Checker
from cli_engineer.verify.verifier import Verifier
from cli_engineer.workspace.approvals import Approver
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.shell import Shell

_SMALL_CHECK_TIMEOUT = 30  # a small model's new project is tiny, and endless loops are common in it


@dataclass(frozen=True)
class Hooks:
    """What a caller plugs into a run."""

    subscribers: Sequence[Subscriber] = ()
    tools: Sequence[Tool] = ()
    approver: Approver | None = None
    confirm: Confirm | None = None
    ledger: Ledger | None = None
    cancelled: threading.Event | None = None
    amend: Callable[[Result], Result] = lambda result: result
    """Has the last word on the result before it is recorded."""

    def with_tools(self, tools: Sequence[Tool]) -> "Hooks":
        return replace(self, tools=(*self.tools, *tools))


def assemble(
    task: Task,
    settings: Settings,
    models: Models,
    artifacts: ArtifactManager,
    shell: Shell,
    hooks: Hooks,
    plans: Mapping[int, Plan],
) -> AgenticLoop:
    conversations = Conversations(models, settings.max_turns)
    briefing = Briefing(task, artifacts, settings.allow_network)
    watcher, reading, writer = Watcher(artifacts), reading_tools(artifacts.workspace), models.profile(Role.EXECUTOR)
    bench = Workbench(
        conversations, briefing, artifacts, watcher, shell, [*reading, *hooks.tools], settings.command_timeout
    )
    is_tiny = writer.small and not task.workspace and settings.check_timeout == Settings().check_timeout
    checker = Checker(shell, artifacts, watcher, _SMALL_CHECK_TIMEOUT if is_tiny else settings.check_timeout)
    planner = SmallPlanner if models.profile(Role.PLANNER).small else Planner
    reviewer = SmallReviewer if models.profile(Role.REVIEWER).small else Reviewer
    return AgenticLoop(
        planner=planner(conversations, briefing, reading, plans, hooks.confirm),
        executor=Executor(
            bench, min(settings.jobs, writer.slots or settings.jobs), SmallStepWork if writer.small else StepWork
        ),
        verifier=SmallVerifier(task, checker, bench, settings.check)
        if writer.small
        else Verifier(task, checker, artifacts, settings.check),
        reviewer=reviewer(conversations, briefing, artifacts, reading if task.workspace else ()),
        artifacts=artifacts,
    )


def open_shell(workspace: Workspace, settings: Settings, approver: Approver | None, cleanup: ExitStack) -> Shell:
    temp = Path(
        cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cli-engineer-", ignore_cleanup_errors=True))
    ).resolve()
    return Shell(workspace, settings, temp, approver)
