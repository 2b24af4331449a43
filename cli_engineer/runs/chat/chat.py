"""A chat: each message gets a conversation in which the model can read the project or start a run."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation, GaveUp
from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.agent.tools.reading import reading_tools
from cli_engineer.agent.tools.tool import Tool, tool
from cli_engineer.agent.transcript import Transcript
from cli_engineer.agent.turns import Agent
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus, Span
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Task
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.shares import Share
from cli_engineer.core.storage import digest
from cli_engineer.core.text import clip, listed, well_formed, without_thinking
from cli_engineer.errors import Refusal, Stopped, UsageError
from cli_engineer.events import ChatRemembered, ConversationOpened
from cli_engineer.models.gateway import Models
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs import driver
from cli_engineer.runs.chat.memory import ChatMemory
from cli_engineer.runs.export import home_of
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.followup import history_after
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.trust import require_trust
from cli_engineer.runs.views.spending import total_usage
from cli_engineer.stages.interpreter import Interpreter
from cli_engineer.workspace.roots import existing_folder, project_root
from cli_engineer.workspace.secret_files import guarded_workspace

StartRun = Callable[[Hooks], Result]
Launcher = Callable[[StartRun], Result]
"""Starts a run with the hooks that it is to have. A front end uses this to show the run in its own way."""

_CONVERSATION_SO_FAR = Share(2, 3)


class Chat:
    """Use it in a `with` block. Its folder lies beside the runs, and each workspace that is named has its own."""

    def __init__(
        self,
        configuration: Configuration,
        hooks: Hooks,
        workspace: Path | None = None,
        launcher: Launcher | None = None,
    ) -> None:
        settings = configuration.settings
        self._configuration = configuration
        self._named_workspace = existing_folder(workspace) if workspace else None
        self._launcher: Launcher = launcher or (lambda start_run: start_run(hooks))
        self._usage_of_runs = Usage()
        self.folder = RunFolder(settings.artifacts / _folder_name(self._named_workspace))
        with ExitStack() as cleanup:
            self._pool = cleanup.enter_context(ModelPool(configuration))
            self.folder.make()
            cleanup.enter_context(self.folder.lock())
            secrets = guarded_workspace(self._named_workspace or Path.cwd(), configuration.credentials).secrets
            self._bus = EventBus(self.folder.recorder(), self.folder.events(ChatRemembered), secrets)
            for subscriber in hooks.subscribers:
                self._bus.subscribe(subscriber)
            remote_tools = mcp_tools(configuration, self.folder.path / "mcp.log", cleanup)
            self._extra_tools = (*hooks.tools, *remote_tools)
            self._cleanup = cleanup.pop_all()  # all went well, so these now stay open until `__exit__`
        self.memory = ChatMemory(self._bus)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def usage(self) -> Usage:
        """Since the chat was opened, including its runs."""
        return total_usage(self._bus.history) + self._usage_of_runs

    @property
    def latest_run(self) -> RunFolder | None:
        if self.memory.run_name is None:
            return None
        folder = RunFolder(self._configuration.settings.artifacts / self.memory.run_name)
        return folder if folder.journal.exists() else None

    @property
    def project(self) -> Path:
        """The folder that the model's tools read."""
        return self._followed_workspace() or project_root(Path.cwd())

    def catch_up(self) -> None:
        """Follow the latest run, if it was made outside the chat since the chat was last used."""
        runs = RunFolder.all(self._configuration.settings.artifacts)
        if not runs:
            return
        latest = runs[-1]
        with suppress(UsageError):  # a run from elsewhere is not followed unasked
            is_here = self._named_workspace in (None, latest.workspace) and not latest.start.task.works_in_a_copy
            if is_here and latest.start.time > self.memory.last_changed:
                history = history_after(latest)
                self.memory.run_name = latest.name
                self.memory.add(history)

    def say(self, message: str) -> str:
        """Returns the answer. What was done is remembered even if the turn is interrupted."""
        message = well_formed(message).strip()
        if not message:
            raise UsageError("The message is empty.")
        self._bus.cancelled.clear()
        span = self._bus.span(f"chat:{datetime.now():%Y%m%d-%H%M%S.%f}")
        models = self._pool.gateway(span.notice, self.usage)
        self.memory.compress_if_long(span, models)
        events_before = len(self._bus.history)
        answer = "(no answer)"
        try:
            answer = self._answer(span, models, message)
        finally:
            self.memory.add_exchange(message, self._bus.history[events_before:], answer)
        return answer

    def _answer(self, span: Span, models: Models, message: str) -> str:
        is_small = models.profile(Role.EXECUTOR).small
        if is_small and not message.endswith("?"):  # it cannot be relied on to call a tool
            return self._run(message, message, new_project=False)
        conversation = Conversation(
            role=Role.EXECUTOR,
            subject=message,
            opening=partial(self._prompt, message),
            tools=() if is_small else self._tools(message),
        )
        outcome = Agent(models, self._configuration.settings.max_turns).run(span, conversation)
        if isinstance(outcome, GaveUp):
            raise Stopped(outcome.reason)
        return without_thinking(outcome.text).strip()

    def _prompt(self, message: str, budget: int, earlier: Transcript) -> ConversationOpened:
        parts = []
        if entries := self.memory.entries:
            so_far = clip("\n\n".join(entries), _CONVERSATION_SO_FAR.of(budget))
            parts.append(f"# Conversation so far\n{so_far}")
        parts.append(f"It is {datetime.now():%A %Y-%m-%d %H:%M}. The project is {self.project.name}.")
        parts.append(f"# The user says\n{message}")
        return ConversationOpened(system=prompts.render("chat"), prompt="\n\n".join(parts))

    def _tools(self, message: str) -> list[Tool]:
        def start_run(request: str, new_project: bool = False) -> str:
            """Plan, write, check and review a change to files. Returns the verdict."""
            return self._run(request, message, new_project)

        workspace = guarded_workspace(self.project, self._configuration.credentials)
        return [*reading_tools(workspace), tool(start_run), *self._extra_tools]

    def _followed_workspace(self) -> Path | None:
        """The workspace that was named, or else the one of the latest run."""
        run = self.latest_run
        if self._named_workspace or run is None:
            return self._named_workspace
        require_trust(run, only="workspace")
        return home_of(run)

    def _run(self, request: str, message: str, new_project: bool) -> str:
        """Carry out a request that the user's `message` led to, and say how it went."""
        history = "\n\n".join([*self.memory.entries, f"User: {message}"])
        try:
            workspace = None if new_project else self._followed_workspace()
            task = Interpreter().interpret(request, workspace=workspace, new=new_project, history=history)
            result = self._launcher(partial(self._start, task))
        except UsageError as error:
            raise Refusal(str(error)) from None
        self.memory.run_name = result.run_dir.name
        self._usage_of_runs += result.usage
        if result.status is Status.INTERRUPTED:
            raise KeyboardInterrupt
        return f"{result.summary}\nFiles, in {result.workspace}: {listed(result.files, 30) or 'none'}"

    def _start(self, task: Task, hooks: Hooks) -> Result:
        """The run shares the chat's models and MCP servers instead of starting its own."""
        configuration = replace(self._configuration, settings=self._configuration.settings.but(mcp={}))
        return driver.start(task, configuration, replace(hooks, tools=self._extra_tools), models=self._pool)


def _folder_name(workspace: Path | None) -> str:
    if workspace is None:
        return "chat"
    return f"chat-{digest(os.fsencode(workspace))[:8]}"
