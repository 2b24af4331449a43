"""Fits a request's options to the role that makes it, the model that gets it, and the budget."""

from dataclasses import replace

from cli_engineer.config.settings import Settings
from cli_engineer.core.records.messages import Effort, Options, Role
from cli_engineer.core.shares import Share
from cli_engineer.models.traits import Traits

_TEMPERATURES = {Role.PLANNER: 0.3, Role.EXECUTOR: 0.2, Role.SUMMARY: 0.1, Role.REVIEWER: 0.0}
# The planner and the executor share a conversation, whose cache a change of effort would void.
_EFFORTS = {
    Role.PLANNER: Effort.MEDIUM,
    Role.EXECUTOR: Effort.MEDIUM,
    Role.SUMMARY: Effort.LOW,
    Role.REVIEWER: Effort.HIGH,
}

# In tokens:
_LONGEST_REPLY = Share(1, 4)  # of the window
_LONGEST_STATED_LIMIT = Share(1, 3)  # of the window, which some servers count it against
_ROOM_TO_THINK = {
    Effort.LOW: 8000,
    Effort.MEDIUM: 16_000,
    Effort.HIGH: 32_000,
    Effort.XHIGH: 64_000,
    Effort.MAX: 64_000,
}


def tuned(
    options: Options, role: Role, settings: Settings, traits: Traits, window: int, affordable: int | None
) -> Options:
    """`affordable` is the most output tokens that the budget allows, if it sets any limit."""
    if options.start and not traits.continues_replies:
        options = replace(options, start="", stop=())
    if options.temperature is None:
        usual_temperature = _TEMPERATURES[role] if traits.wants_a_temperature else None
        options = replace(options, temperature=settings.temperature.get(role, usual_temperature))
    asked_for = Effort.NONE if options.start else settings.effort_for(role)  # a started reply is past its thinking
    effort = _effort(asked_for, role, traits) if traits.efforts or not options.start else None

    limits = [_own_limit(options.max_output, effort, traits, window)]
    if affordable:
        limits.append(min(affordable, _LONGEST_REPLY.of(window)))
    limit = min(filter(None, limits), default=None)
    if limit and traits.longest_reply:
        limit = min(limit, traits.longest_reply)
    return replace(options, effort=effort, max_output=limit)


def _effort(asked_for: Effort | None, role: Role, traits: Traits) -> Effort | None:
    """The nearest level that the model takes. A model of which nothing is known gets only what the user asks for."""
    if traits.efforts is None:
        return asked_for
    wanted = asked_for or (Effort.NONE if traits.small else _EFFORTS[role])
    scale = list(Effort)

    def distance(level: Effort) -> int:
        return abs(scale.index(level) - scale.index(wanted))

    return min(reversed(traits.efforts), key=distance, default=None)


def _own_limit(answer_limit: int | None, effort: Effort | None, traits: Traits, window: int) -> int | None:
    """Thinking counts as output, so a limit on the answer alone is raised to leave room for it."""
    room_to_think = _ROOM_TO_THINK.get(effort or Effort.NONE, 0)
    if answer_limit:
        return min(answer_limit + room_to_think, _LONGEST_REPLY.of(window))
    if traits.output_limit is None:
        return None
    limit = max(traits.output_limit, 2 * room_to_think) if traits.longest_reply else traits.output_limit
    return min(limit, _LONGEST_STATED_LIMIT.of(max(window, traits.window or 0)))
