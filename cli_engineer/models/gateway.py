"""The one way to a model: every call is fitted to its role, journalled, kept within the budget, and retried."""

import random
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Protocol

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Effort, Options, Profile, Reply, Request, Role
from cli_engineer.core.text import Share, well_formed
from cli_engineer.errors import Declined, ServiceError
from cli_engineer.events import ApiCallCompleted, ApiCallRetried, ApiCallStarted, TextStreamed
from cli_engineer.models.adapters.protocol import Listener
from cli_engineer.models.budget import Budget
from cli_engineer.models.connection import Connection
from cli_engineer.models.errors import FOR_THE_USER_TO_MEND, Cause, ModelError, explain_failure
from cli_engineer.models.providers import Traits
from cli_engineer.models.tokens import TokenCounter

_FEW_RETRIES = 2
# How often a call is sent again at once, having been changed to suit the service.
_CORRECTIONS = {
    Cause.PARAMETER: 10,
    Cause.OUTPUT_LIMIT: 3,
    Cause.NO_IMAGES: 1,
    Cause.NO_TOOLS: 1,
    Cause.NEEDS_RESPONSES: 1,
}

# In seconds:
_FIRST_BACKOFF = 0.5
_FIRST_BACKOFF_FOR_A_QUOTA = 2  # so that the default number of retries outlasts a minute
_LONGEST_BACKOFF = 60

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


class Overflow(Exception):
    """The request did not fit. The role's profile now has the smaller window, so the caller can compress and retry."""


class Models(Protocol):
    """The models of a run, by role. The Gateway implements this, and so does the recording that `replay` uses."""

    def profile(self, role: Role) -> Profile: ...

    def token_counter(self, role: Role) -> TokenCounter: ...

    def ask(self, span: Span, role: Role, request: Request) -> Reply: ...


class Gateway:
    """Sends each role's requests to its model, and hands over to the fallback model when one stays down or declines."""

    def __init__(
        self, connections: Mapping[Role, Connection], fallback: Connection | None, budget: Budget, settings: Settings
    ) -> None:
        self._connections = dict(connections)
        self._fallback = fallback
        self._budget = budget
        self._settings = settings

    def profile(self, role: Role) -> Profile:
        return self._connections[role].profile

    def connection(self, role: Role) -> Connection:
        return self._connections[role]

    def token_counter(self, role: Role) -> TokenCounter:
        return self._connections[role].token_counter

    def ask(self, span: Span, role: Role, request: Request) -> Reply:
        """Raises Overflow, BudgetSpent, or ServiceError when the retries have run out."""
        return span.once(ApiCallCompleted, lambda: self._call_with_retries(span, role, request)).reply

    def _call_with_retries(self, span: Span, role: Role, request: Request) -> ApiCallCompleted:
        retries = Retries(self._settings)
        while True:
            connection = self._connections[role]
            try:
                return self._call(span, role, connection, request)
            except ModelError as error:
                connection.learn_from(error, request)
                delay = retries.delay_after(error, connection.has_answered)
                span.emit(ApiCallRetried(role=role, reason=str(error), wait=delay or 0, usage=error.usage))
                if error.cause is Cause.OVERFLOW:
                    raise Overflow(str(error)) from error
                if delay is None:
                    self._fall_back(span, connection, error)
                    retries = Retries(self._settings)
                elif error.cause is Cause.RATE_LIMIT and retries.is_the_first(Cause.RATE_LIMIT):
                    limit = f"{self._settings.max_wait:g} s (--max-wait)"
                    span.notice(f"{connection.endpoint} is over its quota. The run waits, for up to {limit}.")
                span.sleep(delay or 0)

    def _fall_back(self, span: Span, failed: Connection, error: ModelError) -> None:
        """Give the fallback model every role of the one that failed. Raises ServiceError if that would not help."""
        fallback = self._fallback
        if fallback is None or fallback is failed or error.cause in FOR_THE_USER_TO_MEND:  # it would hide these
            kind = Declined if error.cause is Cause.DECLINED else ServiceError
            raise kind(explain_failure(failed.endpoint, error, failed.served)) from error
        span.notice(f"{failed.endpoint} failed: {str(error).rstrip('.')}. {fallback.endpoint} takes over.")
        for role, connection in self._connections.items():
            if connection is failed:
                self._connections[role] = fallback

    def _call(self, span: Span, role: Role, connection: Connection, request: Request) -> ApiCallCompleted:
        profile = connection.profile
        with self._reservation(span, connection, request) as affordable:
            span.emit(ApiCallStarted(role=role, model=profile.name, window=profile.window))
            began = time.monotonic()
            options = tuned(request.options, role, self._settings, connection.traits, profile.window, affordable)
            try:
                reply, usage = connection.call(replace(request, options=options), _listener(span, role))
            except ModelError as error:
                self._budget.spend(error.usage)
                raise
            self._budget.spend(usage)
        seconds = time.monotonic() - began
        return ApiCallCompleted(role=role, model=profile.name, reply=reply, usage=usage, seconds=seconds)

    def _reservation(self, span: Span, connection: Connection, request: Request) -> AbstractContextManager[int | None]:
        if not self._budget.is_limited:
            return nullcontext()
        input_tokens = connection.token_counter.count(request.texts)
        return self._budget.reserve(input_tokens, connection.pricing.cost, span.sleep)


def _listener(span: Span, role: Role) -> Listener:
    def announce(text: str, is_reasoning: bool) -> None:
        span.emit(TextStreamed(text=well_formed(text), is_reasoning=is_reasoning, role=role))

    return Listener(
        text=lambda text: announce(text, is_reasoning=False),
        reasoning=lambda text: announce(text, is_reasoning=True),
        waiting=span.raise_if_cancelled,
    )


class Retries:
    """The faults of one call so far, and the time that it has spent waiting."""

    def __init__(self, settings: Settings) -> None:
        self._retries = settings.retries
        self._time_left = settings.max_wait
        self._times = Counter[Cause]()

    def is_the_first(self, cause: Cause) -> bool:
        return self._times[cause] == 1

    def delay_after(self, error: ModelError, has_answered: bool) -> float | None:
        """Seconds to wait, or None to give up. `has_answered` says whether the endpoint has ever given a reply."""
        self._times[error.cause] += 1
        times = self._times[error.cause]
        if error.cause in _CORRECTIONS:
            return 0 if times <= _CORRECTIONS[error.cause] else None
        if error.is_final:
            return None

        if times <= self._allowed(error.cause, has_answered):
            delay = _backoff(error.cause, times) if error.wait is None else error.wait
        elif error.cause is Cause.RATE_LIMIT and error.wait is not None and self._retries:
            delay = max(
                error.wait, _backoff(error.cause, times - self._retries)
            )  # it is up, and says when to come back
        else:
            return None
        self._time_left -= delay
        return delay if self._time_left >= 0 else None

    def _allowed(self, cause: Cause, has_answered: bool) -> int:
        match cause:
            case Cause.TRANSIENT | Cause.RATE_LIMIT:
                return self._retries
            case Cause.UNREACHABLE if has_answered:
                return self._retries
            case Cause.UNREACHABLE | Cause.EMPTY:  # the address is probably wrong, or the model has nothing to say
                return min(self._retries, _FEW_RETRIES)
        return 0


def _backoff(cause: Cause, times: int) -> float:
    first = _FIRST_BACKOFF_FOR_A_QUOTA if cause is Cause.RATE_LIMIT else _FIRST_BACKOFF
    doublings = min(times - 1, 10)
    return min(first * 2.0**doublings, _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)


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
