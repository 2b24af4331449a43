"""One message of a chat, and all that the model does about it."""

from dataclasses import replace

from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp
from cli_engineer.agent.prompt_builder import Network
from cli_engineer.agent.tools.reading import reading_tools
from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput, tool
from cli_engineer.agent.tools.writing import writing_tools
from cli_engineer.agent.turns import Agent
from cli_engineer.artifacts import blocks
from cli_engineer.artifacts.blocks import Block
from cli_engineer.artifacts.diff_blocks import envelopes_in
from cli_engineer.artifacts.files_seen import FilesSeen
from cli_engineer.core.bus import BaseEvent, Span
from cli_engineer.core.records.messages import Reply, Role
from cli_engineer.core.text import fingerprint
from cli_engineer.errors import Busy, Refusal, Stopped, UsageError
from cli_engineer.events import ChatEdited
from cli_engineer.models.gateway import Models
from cli_engineer.runs.chat.delegating import Delegate
from cli_engineer.runs.chat.edit import Edit
from cli_engineer.runs.chat.prompt import ChatPrompt
from cli_engineer.runs.chat.state import ChatState
from cli_engineer.stages.commands.runner import Command, command_tool
from cli_engineer.stages.executor.replies import CUT_SHORT
from cli_engineer.stages.interpreter import Interpreter
from cli_engineer.workspace.roots import is_no_place_for_a_project

_NO_PROJECT = "This folder is no project, so nothing is run or written in it. Use start_run with new_project."
_MOVED_ON = "The run has made a project of its own, which you can work in from the user's next message on."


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
            network=Network.under(chat.settings, can_ask_the_user=chat.hooks.approver is not None),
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
            raise Stopped(outcome.reason)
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
        problems = [CUT_SHORT] if reply.cut_short else []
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
        try:
            edit = self._edit = Edit(task, self._workspace, self._chat.configuration)
        except Busy as busy:
            raise Refusal(str(busy)) from None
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
            self._chat.memory.follow(edit.folder.name)
            self._span.emit(ChatEdited(result=result))
