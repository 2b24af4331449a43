"""The one way to a model: every call is journalled, kept within the budget, and retried."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Protocol

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Profile, Reply, Request, Role
from cli_engineer.core.text import well_formed
from cli_engineer.errors import ServiceError
from cli_engineer.events import ApiCallCompleted, ApiCallRetried, ApiCallStarted, TextStreamed
from cli_engineer.models.adapters.protocol import Listener
from cli_engineer.models.advice import explain_failure
from cli_engineer.models.budget import Budget
from cli_engineer.models.connection import Connection
from cli_engineer.models.faults import Cause, ModelError
from cli_engineer.models.retries import Retries
from cli_engineer.models.tokens import TokenCounter
from cli_engineer.models.tuning import tuned

# A fallback model would hide these.
_FOR_THE_USER_TO_MEND = (Cause.WRONG_KEY, Cause.WRONG_ADDRESS, Cause.WRONG_MODEL, Cause.REJECTED)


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
        if fallback is None or fallback is failed or error.cause in _FOR_THE_USER_TO_MEND:
            raise ServiceError(explain_failure(failed.endpoint, error, failed.served)) from error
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
