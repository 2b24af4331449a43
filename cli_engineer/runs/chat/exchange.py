"""One message of a chat, and all that the model does about it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp
from cli_engineer.agent.sections import Network
from cli_engineer.agent.tools.files import reading_tools, writing_tools
from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput, tool
from cli_engineer.agent.turns import Agent
from cli_engineer.artifacts.edits import blocks
from cli_engineer.artifacts.edits.blocks import Block
from cli_engineer.artifacts.edits.diff_blocks import envelopes_in
from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent, Span
from cli_engineer.core.records.messages import Reply, Role
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.text import fingerprint, joined, listed
from cli_engineer.errors import Busy, Refusal, Stopped, UsageError
from cli_engineer.events import ChatEdited, ConversationOpened, RequestExtended, ToolCompleted, ToolStarted
from cli_engineer.models.gateway import Models
from cli_engineer.runs import driver
from cli_engineer.runs.chat.edit import Edit
from cli_engineer.runs.chat.prompt import ChatPrompt
from cli_engineer.runs.chat.state import ChatState, account_of
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.views.overview import Overview, RunState, total_usage
from cli_engineer.stages.commands import Command, command_tool
from cli_engineer.stages.executor.writer import how_to_go_on
from cli_engineer.stages.interpreter import Interpreter
from cli_engineer.workspace.roots import is_no_place_for_a_project, looks_like_a_project

_NO_PROJECT = "This folder is no project, so nothing is run or written in it. Use start_run with new_project."
_MOVED_ON = "The run has made a project of its own, which you can work in from the user's next message on."

_LONGEST_OUTPUT = 3000
_MOST_READS = 12
_CAN_BE_RESUMED = (Status.INTERRUPTED, Status.FAILED, Status.NOT_READY, Status.UNKNOWN, RunState.UNFINISHED)


class Unfinished(Stopped):
    """The model did not get to its answer."""

    def __init__(self, outcome: GaveUp) -> None:
        super().__init__(outcome.reason)
        self.limit = outcome.limit


@dataclass(frozen=True)
class Delegate:
    """Starts or resumes a run, which shares the chat's models, tools and steering, and says how it went."""

    chat: ChatState
    message: str
    events: Sequence[BaseEvent]
    """What has happened since the user's message."""

    def start(self, request: str, new_project: bool | None) -> str:
        """With None, nobody has said whether it is a new project."""
        chat = self.chat
        workspace = None if new_project else chat.followed_workspace()
        is_about_this_folder = new_project is False and looks_like_a_project(chat.project)
        if workspace is None and is_about_this_folder and not is_no_place_for_a_project(chat.project):
            workspace = chat.project

        answered = {event.span for event in self.events if isinstance(event, ToolCompleted)}
        so_far = [event for event in self.events if not isinstance(event, ToolStarted) or event.span in answered]
        history = "\n\n".join([*chat.memory.entries, account_of(self.message, so_far, _LONGEST_OUTPUT)])
        task = Interpreter().interpret(request, workspace=workspace, new=bool(new_project), history=history)
        task = chat.legacy(task.workspace).handed_to(task)
        if task.workspace == chat.project:
            task = task.but(reads=self._reads())
        configuration = _within_the_chat(chat.configuration)
        result = driver.start(task, configuration, chat.hooks, models=chat.pool, prepare=self._follow)
        return self._account_for(result)

    def resume(self, addition: str) -> str:
        chat = self.chat
        run = next((run for run in reversed(chat.runs()) if not run.start.is_an_edit), None)
        if run is None or Overview.of(run).status not in _CAN_BE_RESUMED:
            raise UsageError("There is no run that has stopped. Start one.")
        configuration = driver.configuration_of(run, chat.configuration.flags)
        configuration = _within_the_chat(replace(configuration, credentials=chat.configuration.credentials))
        self._follow(run)
        began = time.time()
        return self._account_for(driver.resume(run, configuration, chat.hooks, chat.pool, addition.strip()), began)

    def _follow(self, run: RunFolder) -> None:
        self.chat.memory.follow(run.name)
        self.chat.store = self.chat.store.at(run.objects)

    def _reads(self) -> list[str]:
        """What the model has been shown of the files, the latest first."""
        cleared_at = self.chat.memory.cleared_at
        shown = [event for event in self.chat.bus.history if isinstance(event, ConversationOpened | ToolCompleted)]
        file_reads = [file_read for event in reversed(shown) if event.time > cleared_at for file_read in event.sights]
        return list(dict.fromkeys(file_read.as_a_step_names_it for file_read in file_reads if file_read.last))[
            :_MOST_READS
        ]

    def _account_for(self, result: Result, began: float = 0) -> str:
        """Only what has happened since the run `began` in this chat is new."""
        steering = self.chat.hooks.steering
        run = RunFolder(result.run_dir)
        self.chat.spent_on_runs += total_usage(call for call in run.calls() if call.time > began)
        for message in result.unheard:
            steering.say(message)

        summary = result.summary
        if result.status is Status.INTERRUPTED:
            steering.interrupted.set()  # which ends the turn, once this account is on record
            summary = "The user stopped the run. It can be resumed."
        added = [event.text for event in run.events_of(RequestExtended) if event.time > began]
        heard = [f"The user told the run: {text}" for text in added if text not in result.unheard]
        return joined([*heard, summary, f"Files, in {result.workspace}: {listed(result.files, 30) or 'none'}"])


class Exchange:
    """The model reads as it likes. Its first command or write opens an Edit, which a run or the answer closes."""

    def __init__(self, chat: ChatState, span: Span, models: Models, message: str) -> None:
        self._chat = chat
        self._span = span
        self._models = models
        self._message = message
        self._agent = Agent(models, chat.settings.max_turns)
        self._workspace = chat.workspace()
        self._seen = FilesSeen()
        self._edit: Edit | None = None
        self._first_event = len(span.bus.history)
        self._first_uncopied_event = self._first_event

    @property
    def events(self) -> list[BaseEvent]:
        return self._span.bus.history[self._first_event :]

    def answer(self) -> str:
        try:
            return self._answer()
        finally:
            self._close_the_edit()

    def _answer(self) -> str:
        is_small = self._models.profile(Role.EXECUTOR).small
        if is_small and not self._message.endswith("?"):  # it cannot be relied on to call a tool
            return self._delegate().start(self._message, new_project=None)

        chat = self._chat
        prompt = ChatPrompt(
            message=self._message,
            memory=chat.memory,
            workspace=self._workspace,
            bus=self._span.bus,
            network=Network.under(
                chat.settings, self._workspace.origin, can_ask_the_user=chat.hooks.approver is not None
            ),
            is_for_a_small_model=is_small,
        )
        conversation = Conversation(role=Role.EXECUTOR, subject=self._message, opening=prompt.build)
        if not is_small:
            conversation = replace(
                conversation,
                thread=f"chat {chat.memory.conversation_number}",
                handle_reply=self._apply_the_blocks,
                tools=self._tools(),
                seen=self._seen,
            )
        outcome = self._agent.run(self._span, conversation)
        if isinstance(outcome, GaveUp):
            raise Unfinished(outcome)
        return blocks.parse(outcome.text).prose

    def _tools(self) -> list[Tool]:
        def start_run(request: str, new_project: bool = False, resume: bool = False) -> str:
            """Plan, write, prove and review a change to this project, or a `new_project` apart from it.
            `resume` carries on the latest run that stopped, and then `request` is only what is new, if anything."""
            self._close_the_edit()
            try:
                return self._delegate().resume(request) if resume else self._delegate().start(request, new_project)
            except UsageError as error:
                raise Refusal(str(error)) from None

        def run_command(call: CallContext, command: Command) -> ToolOutput:
            return self._open_edit().run_command(call, command)

        def apply(span: Span, block: Block) -> ToolOutput:
            return self._open_edit().writer.apply_for_a_tool(span, block)

        own = [*reading_tools(self._workspace), command_tool(run_command), *writing_tools(apply), tool(start_run)]
        names_taken = {extra.spec.name for extra in self._chat.hooks.tools}
        return [*(ours for ours in own if ours.spec.name not in names_taken), *self._chat.hooks.tools]

    def _apply_the_blocks(self, turn: Span, reply: Reply) -> Feedback:
        """A diff or a fence in a chat is something to look at, so only blocks and patches are written."""
        parsed = blocks.parse(reply.text, reply.cut_short)
        problems = [how_to_go_on(reply)] if reply.cut_short else []
        if found := [*parsed.blocks, *envelopes_in(parsed.prose)]:
            try:
                problems += self._open_edit().writer.apply(turn, found)
            except Refusal as refusal:
                problems.append(f"Nothing was written. {refusal}")
        progress = fingerprint(found) if found and not problems else ""
        return Feedback("\n".join(problems), progress)

    def _delegate(self) -> Delegate:
        return Delegate(self._chat, self._message, self.events)

    def _open_edit(self) -> Edit:
        """Raises Refusal if nothing may be done to the project now."""
        if self._edit:
            return self._edit
        root = self._workspace.root
        if self._chat.project != root:
            raise Refusal(_MOVED_ON)
        if is_no_place_for_a_project(root):
            raise Refusal(_NO_PROJECT)

        task = Interpreter().interpret(self._message, workspace=root).but(from_scratch=False)
        task = self._chat.legacy(root).handed_to(task)
        try:
            edit = self._edit = Edit(task, self._workspace, self._chat.configuration)
        except Busy as busy:
            raise Refusal(str(busy)) from None
        self._chat.memory.follow(edit.folder.name)
        self._chat.store = edit.artifacts.store
        self._chat.copy_events_to(edit.record, since=self._first_uncopied_event)
        edit.start_the_step(self._span, self._agent, self._seen, self._chat.hooks.approver)
        return edit

    def _close_the_edit(self) -> None:
        edit = self._edit
        if edit is None:
            return
        try:
            result = edit.close()
        finally:
            self._edit = None
            self._chat.copy_events_to(None)
            self._first_uncopied_event = len(self._span.bus.history)
        if result and (result.files or result.notes):
            self._span.emit(ChatEdited(result=result))


def _within_the_chat(configuration: Configuration) -> Configuration:
    """The chat has started the MCP servers already, and has given the warnings."""
    return replace(configuration.with_settings(mcp={}), warnings=())
