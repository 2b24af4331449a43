"""The one conversation engine: ask, react to the reply, run its tools, and repeat until it asks for nothing."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cli_engineer.agent.context import ContextManager, Opening, opening_room, output_room
from cli_engineer.agent.tools.tool import Output, Tool, Use
from cli_engineer.artifacts.files_seen import Sights
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Options, Reply, Request, Role, ToolCall, Turn
from cli_engineer.core.text import clip, fingerprint, well_formed
from cli_engineer.errors import Refusal, ServiceError
from cli_engineer.events import (
    ApiCallCompleted,
    ContextCompressed,
    ConversationOpened,
    FeedbackGiven,
    ToolCompleted,
    ToolStarted,
)
from cli_engineer.models.gateway import Models, Overflow

INTERRUPTED = "This was cut off when the run stopped, and may have had some or all of its effect. It was not repeated."
_REPEATING = "You have done exactly this before, with the same result. Do something else, or finish."
_WARN_AT, _STOP_AT = 3, 5
_OVERFLOWS = 4


class GaveUp(Exception):
    """The conversation will not reach its end. The message says why."""


@dataclass(frozen=True)
class Reaction:
    objection: str = ""
    """Goes back to the model, and keeps the conversation going."""
    progress: str = ""
    """Stands for the new state of the files, if the reply changed any."""


@dataclass(frozen=True)
class Script:
    role: Role
    subject: str
    """What it is all for, as the summariser should know it."""
    opening: Opening
    react: Callable[[Span, Reply], Reaction] = lambda span, reply: Reaction()
    tools: Sequence[Tool] = ()
    options: Options = field(default_factory=Options)
    patience: int = 3
    """Objections in a row, with no progress between them, before giving up."""
    sights: Sights = field(default_factory=Sights)


class _Headway:
    """Notices a conversation that is going nowhere. Running the tests again after a real change is not that."""

    def __init__(self, patience: int) -> None:
        self._patience, self._objections = patience, 0
        self._progress, self._states = "", Counter[str]()

    def feedback(self, reply: Reply, results: list[str], reaction: Reaction) -> str:
        self._progress = reaction.progress or self._progress
        self._objections = 0 if reaction.progress else self._objections + bool(reaction.objection)
        state = fingerprint([(c.name, c.arguments) for c in reply.calls], results, reaction.objection, self._progress)
        self._states[state] += 1
        if self._objections > self._patience or self._states[state] >= _STOP_AT:
            raise GaveUp(reaction.objection or "No progress: the same tool calls kept giving the same results.")
        return "\n".join(filter(None, [reaction.objection, _REPEATING * (self._states[state] >= _WARN_AT)]))


class Conversations:
    def __init__(self, models: Models, max_turns: int) -> None:
        self.models, self._max_turns = models, max_turns

    def hold(self, span: Span, script: Script) -> Reply:
        """Returns the closing reply, or raises GaveUp."""
        window = self.models.profile(script.role).window
        opened = span.once(ConversationOpened, lambda: script.opening(opening_room(window)))
        script.sights.add(opened.sights)
        request = Request(opened.system, opened.prompt, (), tuple(tool.spec for tool in script.tools), script.options)
        context = ContextManager(self.models, script.role, request, script.opening, script.subject)
        headway = _Headway(script.patience)
        for number in range(1, self._max_turns + 1):
            turn = span.child("turn", number)
            reply = self._ask(turn, script, context)
            reaction = script.react(turn, reply)
            room = output_room(context.window) * 2 // max(len(reply.calls), 2)
            results = [
                self._use(turn.child("tool", n), script, call, reply, room) for n, call in enumerate(reply.calls, 1)
            ]
            if not results and not reaction.objection:
                return reply
            feedback = headway.feedback(reply, results, reaction)
            context.add(Turn(reply, tuple(results), feedback and turn.emit_once(FeedbackGiven(text=feedback)).text))
        raise GaveUp(f"It was not finished after {self._max_turns} turns (see `max_turns`).")

    def _ask(self, turn: Span, script: Script, context: ContextManager) -> Reply:
        call, overflow = turn.child("call"), None
        for attempt in range(_OVERFLOWS):
            compression, following = turn.child("compression", attempt), turn.child("compression", attempt + 1)
            was_needed = compression.recorded(ContextCompressed)
            if was_needed or (not call.recorded(ApiCallCompleted) and (overflow or context.is_full)):
                script.sights.forget()
                script.sights.add(context.compress(compression).sights)
            try:
                if not following.recorded(ContextCompressed):
                    return self.models.ask(call, script.role, context.request)
            except Overflow as error:
                overflow = error
        raise ServiceError(
            f"Even a compressed request is too long ({overflow}). Resume with the real --context-window."
        )

    def _use(self, span: Span, script: Script, call: ToolCall, reply: Reply, room: int) -> str:
        def work() -> ToolCompleted:
            tool = next((tool for tool in script.tools if tool.spec.name == call.name), None)
            try:
                if tool is None:
                    raise Refusal(
                        f"There is no tool {call.name}. Files are written with <artifact> blocks in the reply."
                    )
                if reply.cut_short:
                    raise Refusal("Not run, because the reply was cut off.")
                if span.recorded(ToolStarted) and not tool.safe_to_repeat:
                    raise Refusal(INTERRUPTED)
                span.emit_once(ToolStarted(call=call))
                output = tool.run(_arguments(call), Use(span, room))
            except Refusal as refusal:
                output = Output(f"Error: {refusal}")
            return ToolCompleted(output=well_formed(clip(output.text, room)) or "(no output)", sights=output.sights)

        completed = span.once(ToolCompleted, work)
        script.sights.add(completed.sights)
        return completed.output


def _arguments(call: ToolCall) -> dict[str, object]:
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except ValueError as error:
        raise Refusal(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise Refusal("The arguments must be a JSON object.")
    return arguments
