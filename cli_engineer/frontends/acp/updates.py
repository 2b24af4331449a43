"""The events of a chat and of its runs, as an editor is told of them."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from acp import schema

from cli_engineer import events
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.checks import Outcome, Phase
from cli_engineer.core.records.messages import Role, Usage
from cli_engineer.core.text import clip, one_line
from cli_engineer.frontends.chatting.display import (
    SHOWN_BY_THEIR_EFFECT,
    Speech,
    about_a_run,
    about_an_edit,
    argument_of,
    command_in,
    ends_a_reply,
    is_the_chats_own,
)
from cli_engineer.frontends.pull_request import fenced
from cli_engineer.runs.chat.state import ChatState
from cli_engineer.runs.delivery.export import home_of
from cli_engineer.runs.views.narration import describe_call, narrate, purpose_of
from cli_engineer.runs.views.overview import total_usage

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.UsageUpdate
)
_Kind = Literal["read", "search", "execute", "other"]

_KINDS: dict[str, _Kind] = {"read_file": "read", "search": "search", "list_files": "search", "run_command": "execute"}
_LONGEST_OUTPUT = 8000
_LARGEST_DIFFED = 1_000_000


def said(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))


def as_code(text: str, language: str = "text") -> schema.AgentMessageChunk:
    return said(f"\n{fenced(text, language)}\n")


class Updates:
    """Keeps track of the tool calls that the editor shows as under way, and of the plan."""

    def __init__(self, project: Path) -> None:
        self._workspace = project
        self._project = project
        self._speech = Speech()
        self._is_mid_reply = False
        self._open_calls: dict[str, schema.ToolCallStart] = {}
        """By span."""
        self._plan: dict[str, schema.PlanEntry] = {}
        self._window = 0
        self._spent = Usage()

    def about(self, event: BaseEvent, chat: ChatState) -> Iterator[Update]:
        self._spent += total_usage([event.event if isinstance(event, events.AttemptProgressed) else event])
        yield from self._about_the_words(event)
        yield from self._about_the_calls(event)
        yield from self._about_the_plan(event)
        yield from self._about_the_work(event, chat)

    def asking(self, question: str) -> schema.ToolCallUpdate:
        """The call that a question is about: the latest whose command it quotes, or else one of its own."""
        quoted = [
            call for call in self._open_calls.values() if call.raw_input and call.raw_input["command"] in question
        ]
        return schema.ToolCallUpdate(
            tool_call_id=quoted[-1].tool_call_id if quoted else uuid.uuid4().hex,
            title=quoted[-1].title if quoted else one_line(question),
            kind="execute",
            content=[_text(fenced(question))],
        )

    def at_the_end_of_a_turn(self) -> Iterator[Update]:
        for span in list(self._open_calls):
            yield from self._finish(span, "It was stopped.", has_failed=True)

    def _about_the_words(self, event: BaseEvent) -> Iterator[Update]:
        if words := self._speech.words_in(event):
            self._is_mid_reply = True
            yield said(words)
        if ends_a_reply(event) and self._is_mid_reply:
            self._is_mid_reply = False
            yield said("\n\n")

        match event:
            case events.TextStreamed(is_reasoning=True) if is_the_chats_own(event):
                yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=event.text))
            case events.ApiCallStarted(role=Role.EXECUTOR) if is_the_chats_own(event):
                self._window = event.window
            case events.ApiCallCompleted(role=Role.EXECUTOR) if is_the_chats_own(event):
                cost = None if self._spent.cost is None else schema.Cost(amount=self._spent.cost, currency="USD")
                yield schema.UsageUpdate(used=event.usage.total_tokens, size=self._window, cost=cost)

    def _about_the_calls(self, event: BaseEvent) -> Iterator[Update]:
        match event:
            case events.ToolStarted(call=call) if call.name not in SHOWN_BY_THEIR_EFFECT:
                command = command_in(call)
                path = argument_of(call, "path") if call.name == "read_file" else ""
                title = one_line(command, 200) or describe_call(call)
                yield self._start(event.span, title, _KINDS.get(call.name, "other"), command, path)
            case events.ToolCompleted():
                yield from self._finish(event.span, event.output, has_failed=event.output.startswith("Error: "))
            case events.CheckStarted():
                title = f"{purpose_of(event.phase)}: {one_line(str(event.check))}"
                yield self._start(event.span, title, "execute", event.check.command)
            case events.CheckCompleted(result=result):
                should_pass = event.phase in (Phase.CHECK, Phase.RERUN, Phase.INSTALL)
                output = f"{result.output.strip()}\n[{result.outcome.words}]"
                yield from self._finish(event.span, output, should_pass and result.outcome is not Outcome.PASSED)

    def _about_the_plan(self, event: BaseEvent) -> Iterator[Update]:
        match event:
            case events.PlanCreated():
                self._plan = {
                    step.id: schema.PlanEntry(content=step.description, priority="medium", status="pending")
                    for step in event.plan.steps
                }
            case events.StepStarted() if event.step.id in self._plan:
                self._plan[event.step.id].status = "in_progress"
            case events.StepCompleted(result=result) if result.step.id in self._plan:
                self._plan[result.step.id].status = "completed" if result.is_done else "pending"
            case _:
                return
        yield schema.AgentPlanUpdate(entries=[entry.model_copy() for entry in self._plan.values()])

    def _about_the_work(self, event: BaseEvent, chat: ChatState) -> Iterator[Update]:
        match event:
            case events.TaskStarted():
                self._workspace = event.task.workspace or Path(event.run_dir, "files")
            case events.TaskResumed():
                self._workspace = home_of(chat.runs()[-1])
            case events.ArtifactEvent():
                yield self._about_a_file(event, chat.store)
            case events.ChatEdited():
                yield said(f"{about_an_edit(event.result)}\n\n")
            case events.TaskCompleted():
                self._workspace = self._project
                yield as_code(about_a_run(event.result))
            case events.Notice() | events.ApiCallRetried() | events.BlocksChecked() | events.AttemptCompleted():
                if line := narrate(event):
                    yield as_code(line.strip())

    def _about_a_file(self, event: events.ArtifactEvent, store: VersionStore) -> schema.ToolCallStart:
        path = str(self._workspace / event.path)
        is_small = all(version.size <= _LARGEST_DIFFED for version in (event.before, event.after) if version)
        old, new = (store.text(event.before), store.text(event.after)) if is_small else (None, None)
        diff = schema.FileEditToolCallContent(path=path, old_text=old if event.before else None, new_text=new or "")
        return schema.ToolCallStart(
            tool_call_id=uuid.uuid4().hex,
            title=narrate(event).strip(),
            kind="edit" if event.after else "delete",
            status="completed",
            locations=[schema.ToolCallLocation(path=path)],
            content=None if old is None or new is None else [diff],
        )

    def _start(self, span: str, title: str, kind: _Kind, command: str = "", path: str = "") -> schema.ToolCallStart:
        self._open_calls[span] = schema.ToolCallStart(
            tool_call_id=uuid.uuid4().hex,
            title=title,
            kind=kind,
            status="in_progress",
            raw_input={"command": command} if command else None,
            locations=[schema.ToolCallLocation(path=str(self._workspace / path))] if path else None,
        )
        return self._open_calls[span]

    def _finish(self, span: str, output: str, has_failed: bool) -> Iterator[Update]:
        if call := self._open_calls.pop(span, None):
            yield schema.ToolCallProgress(
                tool_call_id=call.tool_call_id,
                status="failed" if has_failed else "completed",
                content=[_text(fenced(clip(output, _LONGEST_OUTPUT)))],
            )


def _text(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))
