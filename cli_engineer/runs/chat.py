"""A conversation that remembers. Its memory is its journal, in a `chat` folder beside the runs."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Self

from cli_engineer.agent import prompts
from cli_engineer.agent.context import opening_room, summarise
from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.agent.tools.reading import reading_tools
from cli_engineer.agent.tools.tool import Tool, tool
from cli_engineer.agent.turns import Conversations, GaveUp, Script
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus, Span
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Task
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.storage import digest
from cli_engineer.core.text import clip, listed, size, well_formed, without_thinking
from cli_engineer.errors import Refusal, Stopped, UsageError
from cli_engineer.events import ChatRemembered, ConversationOpened, ToolCompleted, ToolStarted
from cli_engineer.models.gateway import Models
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs import driver
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.followup import history_after
from cli_engineer.runs.trust import require_trust
from cli_engineer.runs.views.narration import describe_call
from cli_engineer.runs.views.overview import total_usage
from cli_engineer.stages.interpreter import Interpreter, existing_workspace, project_root
from cli_engineer.wiring import Hooks
from cli_engineer.workspace.files import Workspace

Launcher = Callable[[Callable[[Hooks], Result]], Result]
"""Calls its argument with the hooks that a run started from the chat is to have."""

_KEPT_WHOLE = 2  # the latest exchanges, which are never summarised


class Chat:
    def __init__(
        self,
        configuration: Configuration,
        hooks: Hooks,
        workspace: Path | None = None,
        launcher: Launcher | None = None,
    ) -> None:
        workspace = workspace and existing_workspace(workspace)
        self._configuration, self._settings, self._workspace = configuration, configuration.settings, workspace
        self._launcher: Launcher = launcher or (lambda go: go(hooks))
        self._runs_usage = Usage()
        name = f"chat-{digest(os.fsencode(workspace))[:8]}" if workspace else "chat"
        self.folder = folder = RunFolder(self._settings.artifacts / name)
        with ExitStack() as cleanup:
            self._pool = cleanup.enter_context(ModelPool(configuration))
            folder.make()
            cleanup.enter_context(folder.lock())
            history = folder.events(ChatRemembered)
            self._bus = EventBus(folder.recorder(), history, configuration.credentials.secrets(workspace))
            for subscriber in hooks.subscribers:
                self._bus.subscribe(subscriber)
            servers = mcp_tools(self._settings.mcp, self._settings.command_timeout, folder.path / "mcp.log", cleanup)
            self._tools: Sequence[Tool] = (*hooks.tools, *servers)
            self._cleanup = cleanup.pop_all()
        self._run_name = next((event.run for event in reversed(self._bus.all(ChatRemembered))), None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def usage(self) -> Usage:
        """Since the chat was opened, its runs included."""
        return total_usage(self._bus.history) + self._runs_usage

    @property
    def latest_run(self) -> RunFolder | None:
        folder = RunFolder(self._settings.artifacts / self._run_name) if self._run_name else None
        return folder if folder and folder.journal.exists() else None

    def catch_up(self) -> str:
        """Follows the latest run if it was made outside the chat since. Returns where things stand, in words."""
        spoken = max((event.time for event in self._bus.all(ChatRemembered)), default=0)
        for run in RunFolder.all(self._settings.artifacts)[-1:]:
            with suppress(UsageError):  # a run from elsewhere is not followed unasked
                if run.start.time > spoken and self._workspace in (None, run.workspace):
                    history, self._run_name = history_after(run), run.name
                    self.remember(history)
        return f"Project: {self._root}" + "\nCarrying on from before; /new starts afresh." * bool(self._memory)

    def say(self, message: str) -> str:
        """Returns the answer. What was done is remembered even if the turn is interrupted."""
        if not (message := well_formed(message).strip()):
            raise UsageError("The message is empty.")
        self._bus.cancelled.clear()
        span, answer = self._bus.span(f"chat:{datetime.now():%Y%m%d-%H%M%S.%f}"), "(no answer)"
        models = self._pool.gateway(span.notice, self.usage)
        self._compress(span, models)
        try:
            answer = self._answer(span, models, message)
        except GaveUp as error:
            raise Stopped(str(error)) from None
        finally:
            self.remember("\n".join([f"User: {message}", *self._deeds(span), f"You: {answer}"]))
        return answer

    def remember(self, text: str, replaces_all: bool = False) -> None:
        self._bus.span("chat").emit(ChatRemembered(text=text, replaces_all=replaces_all, run=self._run_name))

    def forget(self) -> None:
        self._run_name = None
        self.remember("", replaces_all=True)

    @property
    def _memory(self) -> list[str]:
        entries: list[str] = []
        for event in self._bus.all(ChatRemembered):
            entries = [event.text] if event.replaces_all else [*entries, event.text]
        return [entry for entry in entries if entry]

    def _compress(self, span: Span, models: Models) -> None:
        memory, room = self._memory, opening_room(models.profile(Role.EXECUTOR).window) // 2
        if sum(map(size, memory)) > room and (older := memory[:-_KEPT_WHOLE]):
            summary = summarise(span.child("summary"), models, "A chat with a user.", older, min(room // 3, 8000))
            self.remember(
                "\n\n".join([f"Summary of earlier turns: {summary}", *memory[-_KEPT_WHOLE:]]), replaces_all=True
            )

    def _answer(self, span: Span, models: Models, message: str) -> str:
        def start_run(request: str, new_project: bool = False) -> str:
            """Plan, write, check and review a change to files. Returns the verdict."""
            return self._run(request, message, new_project)

        def opening(room: int) -> ConversationOpened:
            earlier = clip("\n\n".join(self._memory), room * 2 // 3)
            now = f"It is {datetime.now():%A %Y-%m-%d %H:%M}. The project is {self._root.name}."
            prompt = (
                f"# Conversation so far\n{earlier}\n\n" if earlier else ""
            ) + f"{now}\n\n# The user says\n{message}"
            return ConversationOpened(system=prompts.render("chat"), prompt=prompt)

        if models.profile(Role.EXECUTOR).small and not message.endswith("?"):
            return self._run(message, message, new_project=False)  # it cannot be relied on to call a tool
        reading = reading_tools(Workspace(self._root, self._configuration.credentials.secrets(self._root)))
        tools = [] if models.profile(Role.EXECUTOR).small else [*reading, tool(start_run), *self._tools]
        reply = Conversations(models, self._settings.max_turns).hold(
            span, Script(Role.EXECUTOR, message, opening, tools=tools)
        )
        return without_thinking(reply.text).strip()

    @property
    def _root(self) -> Path:
        return self._followed or project_root(Path.cwd())

    @property
    def _followed(self) -> Path | None:
        if self._workspace or not (run := self.latest_run):
            return self._workspace
        require_trust(run, "workspace")
        return run.workspace

    def _run(self, request: str, message: str, new_project: bool) -> str:
        history = "\n\n".join([*self._memory, f"User: {message}"])
        try:
            workspace = None if new_project else self._followed
            task = Interpreter(Path.cwd()).interpret(request, workspace=workspace, new=new_project, history=history)
            result = self._launcher(lambda hooks: self._start(task, hooks))
        except UsageError as error:
            raise Refusal(str(error)) from None
        self._run_name, self._runs_usage = result.run_dir.name, self._runs_usage + result.usage
        if result.status is Status.INTERRUPTED:
            raise KeyboardInterrupt
        return f"{result.summary}\nFiles, in {result.workspace}: {listed(result.files, 30) or 'none'}"

    def _start(self, task: Task, hooks: Hooks) -> Result:
        shared = replace(
            self._configuration, settings=self._settings.but(mcp={})
        )  # the chat's servers serve the run too
        return driver.start(task, shared, replace(hooks, tools=self._tools), models=self._pool)

    def _deeds(self, span: Span) -> list[str]:
        outputs = {event.span: event.output for event in self._bus.all(ToolCompleted)}
        started = [event for event in self._bus.all(ToolStarted) if event.span.startswith(span.id)]
        return [
            f"[{describe_call(event.call, 400)} -> {clip(outputs.get(event.span, 'cut off'), 600)}]"
            for event in started
        ]
