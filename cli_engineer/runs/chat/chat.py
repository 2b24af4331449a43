"""A chat: each message is an exchange in which the model can read, run, edit, or start a run.

A command that the user types is theirs, so it runs as it would in their shell.
"""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Self

from cli_engineer.agent.additions import unheard
from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Role, Usage
from cli_engineer.core.storage import digest
from cli_engineer.core.text import joined, printable, well_formed
from cli_engineer.errors import Stopped, UsageError
from cli_engineer.events import ApiCallCompleted
from cli_engineer.models.gateway import Models
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.chat.exchange import Exchange
from cli_engineer.runs.chat.state import ChatState
from cli_engineer.runs.delivery.export import history_after
from cli_engineer.runs.store.folder import CHAT_FOLDER, RunFolder
from cli_engineer.runs.views.overview import total_usage
from cli_engineer.runs.views.trace import require_extra
from cli_engineer.sandbox.process import run_process
from cli_engineer.workspace.context.rules import standing_rules, warnings_about
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.roots import existing_folder
from cli_engineer.workspace.secret_files import without_secret_lines


class Cancelled(Stopped):
    """The user has stopped a turn."""

    def __init__(self) -> None:
        super().__init__("Stopped. What was done is kept.")


class Chat:
    """Use it in a `with` block. Only `say` is public API."""

    def __init__(
        self, configuration: Configuration, hooks: Hooks, workspace: Path | None = None, name: str | None = None
    ) -> None:
        """Its folder lies beside the runs. Without a `name`, each workspace that is named has one of its own."""
        if configuration.settings.otel_endpoint:
            require_extra()
        named_workspace = existing_folder(workspace) if workspace else None
        self.folder = RunFolder(configuration.settings.artifacts / (name or _folder_name(named_workspace)))
        with ExitStack() as cleanup:
            pool = cleanup.enter_context(ModelPool(configuration))
            self.folder.make()
            self.folder.make_private()
            cleanup.enter_context(self.folder.lock())
            remote_tools = mcp_tools(configuration, self.folder.path / "mcp.log", cleanup)
            hooks = replace(hooks, tools=(*hooks.tools, *remote_tools))
            self.state = ChatState(configuration, hooks, pool, self.folder, named_workspace)
            self._cleanup = cleanup.pop_all()  # all went well, so these now stay open until `__exit__`
        self.memory = self.state.memory
        self.steering = hooks.steering
        self.partly_undone: RunFolder | None = None
        """The run whose undo has just left some files alone, which a forced one would take back too."""
        self._conversation_in_hand: tuple[int, Path] | None = None
        """The number of the conversation that can be carried on, and the project that it is about."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def usage(self) -> Usage:
        """Since the chat was opened, including its runs."""
        return total_usage(self.state.bus.history) + self.state.spent_on_runs

    def catch_up(self) -> None:
        """Follow the latest run, if it was made outside the chat since the chat was last used."""
        runs = RunFolder.all(self.state.settings.artifacts)
        if not runs:
            return
        latest = runs[-1]
        with suppress(UsageError):  # a run from elsewhere is not followed unasked
            is_here = self.state.named_workspace in (None, latest.workspace) and not latest.start.task.works_in_a_copy
            if is_here and latest.start.time > self.memory.last_changed:
                history = history_after(latest)
                self.memory.follow(latest.name)
                self.memory.add(history)

    def say(self, message: str) -> str:
        """Returns the answer. What was done is remembered even if the turn is stopped."""
        message = well_formed(message).strip()
        if not message:
            raise UsageError("The message is empty.")
        self.partly_undone = None
        with self.turn() as span:
            models = self.open_models(span)
            project = self._prepare_the_conversation(span, models)
            exchange = Exchange(self.state, span, models, message)
            news_told = len(self.memory.news)
            answer = "(no answer)"
            try:
                with self.steering.directed_at(span):
                    answer = exchange.answer()
                    span.raise_if_cancelled()
            finally:
                if was_heard := any(isinstance(event, ApiCallCompleted) for event in exchange.events):
                    self._conversation_in_hand = (self.memory.conversation_number, project)
                    del self.memory.news[:news_told]
                self.memory.add_exchange(message, exchange.events, answer, was_heard)
                for late in unheard(span):
                    self.steering.say(late)  # it waits for the next turn
        return answer

    @contextmanager
    def turn(self) -> Iterator[Span]:
        """A piece of work that can be cancelled, which then raises Cancelled. Ctrl-C stays a KeyboardInterrupt."""
        with self.steering.until_the_work_ends():
            try:
                yield self.state.bus.span(f"chat:{datetime.now():%Y%m%d-%H%M%S.%f}")
            except KeyboardInterrupt:
                if self.steering.was_cancelled:
                    raise Cancelled from None
                raise

    def add_tools(self, tools: Sequence[Tool]) -> None:
        self.state.hooks = replace(self.state.hooks, tools=(*self.state.hooks.tools, *tools))

    def open_models(self, span: Span) -> Models:
        return self.state.pool.gateway(span.notice, self.usage)

    def change_settings(self, **changes: object) -> None:
        """For as long as the chat is open. Raises UsageError, with nothing changed, if a model cannot be had."""
        configuration = self.state.configuration.with_settings(**changes)
        models_before = self.state.pool.endpoints
        self.state.pool.configure(configuration)
        self.state.configuration = configuration
        if self.state.pool.endpoints != models_before:
            self.memory.start_a_new_conversation()

    def _prepare_the_conversation(self, span: Span, models: Models) -> Path:
        """One that starts afresh is given all the memory, which then has to fit. Returns the project."""
        project = self.state.project
        profile = models.profile(Role.EXECUTOR)
        goes_on = self._conversation_in_hand == (self.memory.conversation_number, project)
        if not goes_on or profile.small or profile.echoes:
            self.memory.start_a_new_conversation()
            self.memory.compress_if_long(span, models)
            for warning in warnings_about(standing_rules(Workspace(project))):
                span.notice(warning)
        return project


def _folder_name(workspace: Path | None) -> str:
    if workspace is None:
        return CHAT_FOLDER
    return f"{CHAT_FOLDER}-{digest(os.fsencode(workspace))[:8]}"


def run_for_the_user(span: Span, command: str, workspace: Workspace) -> str:
    """Its output, and its exit code unless that is 0. It has no standard input, and no limit but being cancelled."""
    shell = os.environ.get("SHELL") or "/bin/sh"
    finished = run_process([shell, "-c", command], workspace.root, os.environ, math.inf, span)
    return joined([printable(finished.output).rstrip(), f"[exit code {finished.code}]" if finished.code else ""])


def as_a_model_may_see_it(output: str, workspace: Workspace) -> str:
    return workspace.secrets.mask(without_secret_lines(output, workspace))
