"""A conversation: how a stage describes one, and how it is read back from the journal to be carried on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import count

from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.core.bus import EventBus, Span
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.records.messages import Image, Options, Reply, Role, Turn
from cli_engineer.core.text import joined
from cli_engineer.events import (
    AdditionsHeard,
    ApiCallCompleted,
    BlocksChecked,
    ContextCompressed,
    ConversationOpened,
    FeedbackGiven,
    ToolCompleted,
    ToolStarted,
)

MOST_COMPRESSIONS_IN_A_TURN = 4
_NOT_RUN = ToolCompleted(output="Not run, because the step had ended.")
_CUT_OFF = ToolCompleted(output="The user stopped this, and it may have had some or all of its effect.")


@dataclass(frozen=True)
class Feedback:
    """What a stage makes of one reply."""

    text: str = ""
    """What was wrong with the reply. It goes back to the model, and keeps the conversation going."""
    progress: str = ""
    """If the reply changed any file, a hash of their new state."""
    ends: bool = False
    """Whether the conversation is over, whatever else the reply asks for."""


@dataclass(frozen=True)
class Transcript:
    """What a model has in view at some point of a conversation. The empty one stands for a fresh start."""

    prompt: str = ""
    turns: tuple[Turn, ...] = ()
    summary: str = ""
    """Of the turns that compression has replaced."""
    file_reads: tuple[FileRead, ...] = ()
    breakpoints: tuple[int, ...] = ()
    additions_heard: int = 0

    def followed_by(self, message: str) -> "Transcript":
        if not self.turns:
            return replace(self, prompt=joined([self.prompt, message], "\n\n"))
        *turns, last = self.turns
        return replace(self, turns=(*turns, last.followed_by(message)))

    @property
    def said_to_the_model(self) -> str:
        """Without the output of its tools."""
        return "\n".join([self.prompt, *(turn.feedback for turn in self.turns)])

    @cached_property
    def seen(self) -> FilesSeen:
        seen = FilesSeen()
        seen.add(self.file_reads)
        return seen


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """What the Agent needs to hold a conversation, which ends with a reply that calls no tool and gets no feedback."""

    role: Role
    subject: str
    """What the conversation is for, as the summary model should know it."""
    opening: Callable[[int, Transcript], ConversationOpened]
    """Builds its first message in about so many bytes, given what the model has in view already."""
    thread: str | None = None
    """It carries on the latest conversation of this name that had the same model and tools. None starts afresh."""
    images: tuple[Image, ...] = ()
    handle_reply: Callable[[Span, Reply], Feedback] = lambda turn, reply: Feedback()
    """Acts on each reply, before its tools run."""
    tools: Sequence[Tool] = ()
    options: Options = field(default_factory=Options)
    patience: int = 3
    """How many replies in a row may be sent back without progress."""
    seen: FilesSeen = field(default_factory=FilesSeen)
    """The Agent keeps this up to date with what the model is shown."""


class Limit(Enum):
    """What a conversation can run out of."""

    OUTPUT = auto()
    TURNS = auto()


@dataclass(frozen=True)
class GaveUp:
    """The conversation did not reach its end."""

    reason: str
    limit: Limit | None = None


def before_the_first_reply(bus: EventBus, opened: ConversationOpened) -> Transcript:
    carried_on = []
    earlier: ConversationOpened | None = opened
    while earlier and (earlier := bus.latest(earlier.continues, ConversationOpened)):
        carried_on.append(earlier)

    transcript = Transcript()
    for conversation in reversed(carried_on):
        transcript = _with_the_replies(_with_the_opening(transcript, conversation), bus, conversation)
    return _with_the_opening(transcript, opened)


def transcript_of(bus: EventBus, opened: ConversationOpened) -> Transcript:
    """The conversation as it ended, with all those that it carried on."""
    return _with_the_replies(before_the_first_reply(bus, opened), bus, opened)


def replies_in(bus: EventBus, opened: ConversationOpened) -> list[tuple[Span, Reply]]:
    """Its own replies, each with the span of its turn."""
    replies = []
    for number in count(1):
        turn = bus.span(opened.span).child("turn", number)
        answered = turn.child("call").latest(ApiCallCompleted)
        if answered is None:
            break
        replies.append((turn, answered.reply))
    return replies


def tool_results(turn: Span, reply: Reply) -> list[ToolCompleted]:
    calls = [turn.child("tool", number) for number in range(1, len(reply.calls) + 1)]
    return [call.latest(ToolCompleted) or (_CUT_OFF if call.latest(ToolStarted) else _NOT_RUN) for call in calls]


def _with_the_opening(so_far: Transcript, opened: ConversationOpened) -> Transcript:
    if not so_far.turns:
        return Transcript(opened.prompt, file_reads=opened.sights, breakpoints=opened.breakpoints)
    return replace(so_far.followed_by(opened.prompt), file_reads=(*so_far.file_reads, *opened.sights))


def _with_the_replies(transcript: Transcript, bus: EventBus, opened: ConversationOpened) -> Transcript:
    for turn, reply in replies_in(bus, opened):
        if heard := turn.latest(AdditionsHeard):
            transcript = replace(transcript.followed_by(heard.text), additions_heard=heard.count)
        for attempt in range(MOST_COMPRESSIONS_IN_A_TURN):
            if compressed := turn.child("compression", attempt).latest(ContextCompressed):
                afresh = Transcript(compressed.prompt, (), compressed.summary, compressed.sights)
                transcript = replace(afresh, additions_heard=transcript.additions_heard)
        transcript = _after(transcript, turn, reply)
    return transcript


def _after(transcript: Transcript, turn: Span, reply: Reply) -> Transcript:
    results = tool_results(turn, reply)
    checked = turn.latest(BlocksChecked)
    feedback = turn.latest(FeedbackGiven)
    file_reads = [
        *(checked.sights if checked else ()),
        *(file_read for result in results for file_read in result.sights),
    ]
    latest = Turn(
        reply,
        results=tuple(result.output for result in results),
        feedback=feedback.text if feedback else "",
        images=tuple(image for result in results for image in result.images),
    )
    return replace(transcript, turns=(*transcript.turns, latest), file_reads=(*transcript.file_reads, *file_reads))
