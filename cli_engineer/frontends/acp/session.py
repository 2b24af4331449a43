"""One conversation in an editor. The chat works in a thread, and the protocol in the event loop."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import acp
from acp import schema

from cli_engineer.agent.conversation import Limit
from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.config.settings import validated
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.base import Json
from cli_engineer.errors import BudgetSpent, Declined, EngineerError, NoCredentials, ServiceError, UsageError
from cli_engineer.frontends.acp.updates import Update, Updates, as_code, said
from cli_engineer.frontends.chatting.commands import COMMANDS, is_a_message, respond
from cli_engineer.frontends.chatting.display import Answer, LastingApprovals, what_always_allows
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.chat.chat import Cancelled, Chat
from cli_engineer.runs.chat.exchange import Unfinished
from cli_engineer.runs.steering import Steering
from cli_engineer.workspace.commands.approvals import Question

_POLL_SECONDS = 0.05
_SECONDS_UNTIL_THE_EDITOR_KNOWS_THE_SESSION = 0.1

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]


class Session:
    """Make it in the event loop, and `open` it in a thread."""

    def __init__(self, session_id: str, editor: acp.Client, project: Path) -> None:
        self.id = session_id
        self.project = project
        self._editor = editor
        self._loop = asyncio.get_running_loop()
        self._steering = Steering()
        self._updates = Updates(project)
        self._outbox = asyncio.Queue[Update]()
        self._sender: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[StopReason] | None = None
        self._warnings: list[str] = []
        self._cleanup = ExitStack()

    def is_stored(self, configuration: Configuration) -> bool:
        return (configuration.settings.artifacts / self._folder_name).is_dir()

    def open(self, configuration: Configuration, editors_servers: Mapping[str, Json]) -> None:
        hooks = Hooks(subscribers=[self._pass_on], approver=LastingApprovals(self._ask), steering=self._steering)
        self._chat = self._cleanup.enter_context(Chat(configuration, hooks, self.project, self._folder_name))
        self._warnings += configuration.warnings
        for name, server in editors_servers.items():
            if name not in configuration.settings.mcp:
                self._chat.add_tools(self._tools_of(name, server, configuration))

    def offer_the_commands(self) -> None:
        commands = []
        for name, command in COMMANDS.items():
            hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.argument))
            takes = hint if command.argument else None
            commands.append(schema.AvailableCommand(name=name, description=command.purpose, input=takes))
        update = schema.AvailableCommandsUpdate(available_commands=commands)
        self._loop.call_later(_SECONDS_UNTIL_THE_EDITOR_KNOWS_THE_SESSION, self._enqueue, update)

    async def replay(self) -> None:
        for remembered in self._chat.memory.since_it_was_cleared:
            if remembered.message:
                self._enqueue(schema.UserMessageChunk(content=schema.TextContentBlock(text=remembered.message)))
                self._enqueue(said(remembered.answer))
        await self._outbox.join()

    async def prompt(self, message: str) -> StopReason:
        """A message that comes during a turn steers it."""
        while self._turn and not self._turn.done():
            if message and is_a_message(message) and not self._steering.was_cancelled:
                self._steering.say(message)
                return await asyncio.shield(self._turn)
            await asyncio.wait([self._turn])
        self._steering.reset()
        self._turn = asyncio.create_task(self._hold_a_turn(message))
        try:
            return await asyncio.shield(self._turn)
        except asyncio.CancelledError:
            self.cancel()
            raise

    def cancel(self) -> None:
        if self._turn and not self._turn.done():
            self._steering.cancel()

    async def close(self) -> None:
        self.cancel()
        if self._turn:
            await asyncio.wait([self._turn])
        await asyncio.to_thread(self._cleanup.close)

    @property
    def _folder_name(self) -> str:
        return f"chat-{self.id}"

    def _tools_of(self, name: str, server: Json, configuration: Configuration) -> list[Tool]:
        """An editor passes on all the servers that it has, so one that fails must not cost the conversation."""
        try:
            settings = configuration.settings.but(**validated({"mcp": {name: server}}, "The editor's MCP servers"))
            return mcp_tools(
                replace(configuration, settings=settings), self._chat.folder.path / "mcp.log", self._cleanup
            )
        except UsageError as error:
            self._warnings.append(str(error))
            return []

    async def _hold_a_turn(self, message: str) -> StopReason:
        while self._warnings:
            self._enqueue(said(f"{self._warnings.pop(0)}\n\n"))
        try:
            while True:
                stop_reason = await asyncio.to_thread(self._respond, message)
                if stop_reason == "cancelled":
                    return stop_reason
                await self._outbox.join()
                if not (message := "\n".join(self._steering.take_what_waits())):
                    return stop_reason
        finally:
            for update in self._updates.at_the_end_of_a_turn():
                self._enqueue(update)
            await self._outbox.join()

    def _respond(self, message: str) -> StopReason:
        """A service that fails is the editor's to show as an error."""
        try:
            output = respond(self._chat, message)
            if output.text:
                self._send(as_code(output.text, output.language or "text"))
        except (Cancelled, KeyboardInterrupt):
            return "cancelled"
        except EngineerError as error:
            if isinstance(error, ServiceError | NoCredentials) and not isinstance(error, Declined):
                raise
            self._send(said(f"\n\n{error}"))
            return _stop_reason_for(error)
        return "end_turn"

    def _pass_on(self, event: BaseEvent) -> None:
        for update in self._updates.about(event, self._chat.state):
            self._send(update)

    def _send(self, update: Update) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._enqueue, update)

    def _enqueue(self, update: Update) -> None:
        self._sender = self._sender or asyncio.create_task(self._send_in_order())
        self._outbox.put_nowait(update)

    async def _send_in_order(self) -> None:
        while True:
            update = await self._outbox.get()
            with suppress(ConnectionError):  # the editor has gone
                await self._editor.session_update(session_id=self.id, update=update)
            self._outbox.task_done()

    def _ask(self, question: Question) -> Answer:
        asking = asyncio.run_coroutine_threadsafe(self._request_permission(question), self._loop)
        while not wait([asking], _POLL_SECONDS).done:
            if self._steering.interrupted.is_set():
                asking.cancel()
                raise KeyboardInterrupt
        return asking.result()

    async def _request_permission(self, question: Question) -> Answer:
        """Anything but a clear yes is a no."""
        options = [
            schema.PermissionOption(option_id=Answer.ONCE.name, kind="allow_once", name="Yes"),
            schema.PermissionOption(
                option_id=Answer.ALWAYS.name, kind="allow_always", name=f"Allow {what_always_allows(question)}"
            ),
            schema.PermissionOption(option_id=Answer.NO.name, kind="reject_once", name="No"),
        ]
        await self._outbox.join()
        call = self._updates.asking(question.text)
        try:
            response = await self._editor.request_permission(session_id=self.id, tool_call=call, options=options)
        except (acp.RequestError, ConnectionError):
            return Answer.NO
        chosen = response.outcome.option_id if isinstance(response.outcome, schema.AllowedOutcome) else ""
        return Answer.__members__.get(chosen, Answer.NO)


def _stop_reason_for(error: EngineerError) -> StopReason:
    match error:
        case Declined():
            return "refusal"
        case BudgetSpent() | Unfinished(limit=Limit.OUTPUT):
            return "max_tokens"
        case Unfinished(limit=Limit.TURNS):
            return "max_turn_requests"
    return "end_turn"
