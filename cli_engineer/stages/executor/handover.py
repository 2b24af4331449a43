"""What the planner learnt, for a step that does not share its conversation."""

from dataclasses import dataclass, field

from cli_engineer.agent.transcript import Transcript, replies_in, tool_results
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.messages import Role
from cli_engineer.events import ConversationOpened


@dataclass(frozen=True)
class Handover:
    """The results of the latest planner's tool calls."""

    reads: list[str] = field(default_factory=list)
    """As `path` or `path:10-40`, so that the step is shown the files as they are by then."""
    findings: list[str] = field(default_factory=list)
    """Its searches and commands, each with its output."""
    is_known: bool = False
    """Whether the step's own conversation is the one in which the plan was made."""


def from_the_planner(bus: EventBus, earlier: Transcript) -> Handover:
    planning = [opened for opened in bus.all(ConversationOpened) if opened.role is Role.PLANNER]
    replies = replies_in(bus, planning[-1]) if planning else []
    if replies and any(turn.reply is replies[-1][1] for turn in earlier.turns):
        return Handover(is_known=True)
    handover = Handover()
    for turn, reply in replies:
        for call, result in zip(reply.calls, tool_results(turn, reply), strict=True):
            if result.sights:
                handover.reads.append(result.sights[0].as_a_step_names_it)
            else:
                handover.findings.append(f"[{call.name} {call.arguments}]\n{result.output}")
    return handover
