"""The one way to a model: every call is journalled, kept within the budget, and retried."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Protocol

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Profile, Reply, Request, Role
from cli_engineer.core.shares import Share
from cli_engineer.core.text import well_formed
from cli_engineer.errors import ServiceError
from cli_engineer.events import ApiCallCompleted, ApiCallRetried, ApiCallStarted, TextStreamed
from cli_engineer.models.adapters.protocol import Listener
from cli_engineer.models.budget import Budget
from cli_engineer.models.connection import Connection
from cli_engineer.models.faults import Cause, Fault
from cli_engineer.models.retries import explain_failure, retry_delay
from cli_engineer.models.tokens import TokenCounter

_LONGEST_REPLY = Share(1, 4)  # of the window


class Overflow(Exception):
    """The request did not fit. The role's profile now has the smaller window, so the caller can compress and retry."""


class Models(Protocol):
    """The models of a run, by role. The Gateway implements this, and so does the recording that `replay` uses."""

    def profile(self, role: Role) -> Profile: ...

    def token_counter(self, role: Role) -> TokenCounter: ...

    def ask(self, span: Span, role: Role, request: Request) -> Reply: ...


class Gateway:
    """Sends each role's requests to its model, and hands over to the fallback model when a provider stays down."""

    def __init__(
        self, connections: Mapping[Role, Connection], fallback: Connection | None, budget: Budget, settings: Settings
    ) -> None:
        self._connections = dict(connections)
        self._fallback = fallback
        self._budget = budget
        self._settings = settings

    def profile(self, role: Role) -> Profile:
        return self._connections[role].profile

    def token_counter(self, role: Role) -> TokenCounter:
        return self._connections[role].token_counter

    def ask(self, span: Span, role: Role, request: Request) -> Reply:
        """Raises Overflow, BudgetSpent, or ServiceError when the retries have run out."""
        return span.once(ApiCallCompleted, lambda: self._call_with_retries(span, role, request)).reply

    def _call_with_retries(self, span: Span, role: Role, request: Request) -> ApiCallCompleted:
        faults = Counter[Cause]()
        while True:
            connection = self._connections[role]
            try:
                return self._call(span, role, connection, request)
            except Fault as fault:
                faults[fault.cause] += 1
                connection.learn_from(fault, request)
                delay = retry_delay(fault, faults[fault.cause], self._settings.retries, connection.has_answered)
                span.emit(ApiCallRetried(role=role, reason=str(fault), wait=delay or 0, usage=fault.usage))
                if fault.cause is Cause.OVERFLOW:
                    raise Overflow(str(fault)) from fault
                if delay is None:
                    self._fall_back(span, connection, fault)
                    faults.clear()
                span.sleep(delay or 0)

    def _fall_back(self, span: Span, failed: Connection, fault: Fault) -> None:
        """Give the fallback model every role of the one that failed. Raises ServiceError if that would not help."""
        fallback = self._fallback
        if fallback is None or fallback is failed or fault.cause in (Cause.WRONG_KEY, Cause.REJECTED):
            raise ServiceError(explain_failure(failed.endpoint, fault)) from fault
        span.notice(f"{failed.endpoint} is down ({fault}). {fallback.endpoint} takes over.")
        for role, connection in self._connections.items():
            if connection is failed:
                self._connections[role] = fallback

    def _call(self, span: Span, role: Role, connection: Connection, request: Request) -> ApiCallCompleted:
        profile = connection.profile
        with self._reservation(span, connection, request) as affordable_output:
            span.emit(ApiCallStarted(role=role, model=profile.name, window=profile.window))
            began = time.monotonic()
            tuned = self._tuned(request, role, profile, affordable_output)
            reply, usage = connection.call(tuned, _listener(span, role))
            self._budget.spend(usage)
        connection.accept(request, reply, usage)
        seconds = time.monotonic() - began
        return ApiCallCompleted(role=role, model=profile.name, reply=reply, usage=usage, seconds=seconds)

    def _reservation(self, span: Span, connection: Connection, request: Request) -> AbstractContextManager[int | None]:
        if not self._budget.is_limited:
            return nullcontext()
        input_tokens = connection.token_counter.count(request.texts)
        return self._budget.reserve(input_tokens, connection.pricing.cost, span.sleep)

    def _tuned(self, request: Request, role: Role, profile: Profile, affordable_output: int | None) -> Request:
        """The request with the role's temperature, and without what this model or the budget does not allow."""
        options = request.options
        if options.temperature is None:
            options = replace(options, temperature=self._settings.temperature_for(role))
        limits = [limit for limit in (options.max_output, affordable_output) if limit]
        if limits:
            options = replace(options, max_output=min(*limits, _LONGEST_REPLY.of(profile.window)))
        if not profile.continues_replies:
            options = replace(options, start="", stop=())
        return replace(request, options=options)


def _listener(span: Span, role: Role) -> Listener:
    def announce(text: str, is_reasoning: bool) -> None:
        span.emit(TextStreamed(text=well_formed(text), is_reasoning=is_reasoning, role=role))

    return Listener(
        text=lambda text: announce(text, is_reasoning=False),
        reasoning=lambda text: announce(text, is_reasoning=True),
        waiting=span.raise_if_cancelled,
    )
