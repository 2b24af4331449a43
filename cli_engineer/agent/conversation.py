"""How a stage describes a conversation that it wants held, and the ways in which one can end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cli_engineer.agent.tools.tool import Tool
from cli_engineer.agent.transcript import Transcript
from cli_engineer.artifacts.files_seen import FilesSeen
from cli_engineer.core.bus import Span
from cli_engineer.core.records.images import Image
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.events import ConversationOpened


@dataclass(frozen=True)
class Feedback:
    """What a stage makes of one reply."""

    text: str = ""
    """What was wrong with the reply. It goes back to the model, and keeps the conversation going."""
    progress: str = ""
    """If the reply changed any file, a hash of their new state."""
    ends: bool = False
    """Whether the conversation is over, whatever else the reply asks for."""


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


@dataclass(frozen=True)
class GaveUp:
    """The conversation did not reach its end."""

    reason: str
