"""The one way to a model: journalled, budgeted, retried, and handed to the fallback when a provider stays down."""

import random
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Protocol

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Profile, Reply, Request, Role
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import size, well_formed
from cli_engineer.errors import ServiceError
from cli_engineer.events import ApiCallCompleted, ApiCallRetried, ApiCallStarted, TextStreamed
from cli_engineer.models.adapters.protocol import Answer, Listener
from cli_engineer.models.budget import Budget
from cli_engineer.models.connection import Connection
from cli_engineer.models.faults import Cause, Fault
from cli_engineer.models.tokens import count_tokens

THEN_RESUME = ", then run `cli-engineer resume`"
_LONGEST_WAIT = 900
_SMALLEST_WINDOW = 2000


class Overflow(Exception):
    """The request did not fit. The role's profile now has the smaller window."""


class Models(Protocol):
    def profile(self, role: Role) -> Profile: ...

    def ask(self, span: Span, role: Role, request: Request) -> Reply: ...


class Gateway:
    def __init__(
        self, roles: Mapping[Role, Connection], fallback: Connection | None, budget: Budget, settings: Settings
    ) -> None:
        self._roles, self._fallback, self._budget, self._settings = dict(roles), fallback, budget, settings

    def profile(self, role: Role) -> Profile:
        return self._roles[role].profile

    def ask(self, span: Span, role: Role, request: Request) -> Reply:
        return span.once(ApiCallCompleted, lambda: self._persist(span, role, request)).reply

    def _persist(self, span: Span, role: Role, request: Request) -> ApiCallCompleted:
        failures: Counter[Cause] = Counter()
        while True:
            connection = self._roles[role]
            try:
                return self._attempt(span, role, connection, request)
            except Fault as fault:
                failures[fault.cause] += 1
                wait = self._recover(connection, fault, failures[fault.cause])
                span.emit(ApiCallRetried(role=role, reason=str(fault), wait=wait or 0, usage=fault.usage))
                if fault.cause is Cause.OVERFLOW:
                    raise Overflow(str(fault)) from fault
                if wait is None:
                    self._fall_back(span, connection, fault)
                    failures.clear()
                span.sleep(wait or 0)

    def _recover(self, connection: Connection, fault: Fault, times: int) -> float | None:
        """Seconds to wait before trying again, or None if that is no use."""
        if fault.cause is Cause.NO_TOOLS and times == 1:
            connection.profile = connection.profile.but(native_tools=False)
            return 0
        if fault.cause is Cause.PARAMETER:
            return 0
        retries = self._settings.retries
        allowed = {
            Cause.PASSING: retries,
            Cause.EMPTY: min(retries, 2),
            Cause.UNREACHABLE: retries if connection.has_answered else min(retries, 2),  # likely a wrong address
        }
        if times > allowed.get(fault.cause, 0) or (fault.wait or 0) > _LONGEST_WAIT:
            return None
        return fault.wait if fault.wait is not None else min(2.0 ** (times - 2), 60) * random.uniform(0.75, 1.25)

    def _fall_back(self, span: Span, failed: Connection, fault: Fault) -> None:
        fallback = self._fallback
        if fallback is None or fallback is failed or fault.cause in (Cause.WRONG_KEY, Cause.REJECTED):
            raise ServiceError(_explained(failed, fault)) from fault
        span.notice(f"{failed.endpoint} is down ({fault}). {fallback.endpoint} takes over.")
        self._roles = {role: fallback if used is failed else used for role, used in self._roles.items()}

    def _attempt(self, span: Span, role: Role, connection: Connection, request: Request) -> ApiCallCompleted:
        def stream(text: str, is_reasoning: bool = False) -> None:
            span.emit(TextStreamed(text=well_formed(text), is_reasoning=is_reasoning))

        profile, budget = connection.profile, self._budget
        listener = Listener(stream, lambda text: stream(text, is_reasoning=True), lambda: span.raise_if_cancelled())
        with (
            budget.call(_tokens(request), connection.tariff.cost, span.sleep)
            if budget.is_limited
            else nullcontext() as limit
        ):
            span.emit(ApiCallStarted(role=role, model=profile.name, window=profile.window))
            began = time.monotonic()
            try:
                answer = connection.model.answer(self._tuned(request, role, profile, limit), listener)
                usage = _priced(answer, request, connection)
                budget.spend(usage)
                _inspect(answer, request, usage, connection)
            except Fault as fault:
                if fault.cause is Cause.OVERFLOW:
                    window = min(
                        fault.window or profile.window, profile.window, max(_tokens(request), _SMALLEST_WINDOW)
                    )
                    connection.profile = profile.but(window=window)
                raise
        connection.has_answered = True
        reply = answer.reply.but(text=well_formed(answer.reply.text), reasoning=well_formed(answer.reply.reasoning))
        return ApiCallCompleted(
            role=role, model=profile.name, reply=reply, usage=usage, seconds=time.monotonic() - began
        )

    def _tuned(self, request: Request, role: Role, profile: Profile, affordable: int | None) -> Request:
        options = request.options
        limit = min(filter(None, [options.max_output, affordable]), default=None)
        tuned = replace(
            options,
            temperature=self._settings.temperature_for(role) if options.temperature is None else options.temperature,
            max_output=limit and min(limit, profile.window // 4),
        )
        return replace(request, options=tuned if profile.continues_replies else replace(tuned, start="", stop=()))


def _tokens(request: Request) -> int:
    return sum(map(count_tokens, request.texts))


def _priced(answer: Answer, request: Request, connection: Connection) -> Usage:
    reply = answer.reply
    usage = answer.usage or Usage(
        input_tokens=_tokens(request), output_tokens=count_tokens(f"{reply.text}{reply.calls or ''}"), cost=None
    )
    return usage.but(calls=1, cost=connection.tariff.cost(usage) if usage.cost is None else usage.cost)


def _inspect(answer: Answer, request: Request, usage: Usage, connection: Connection) -> None:
    """Raises for a reply that came whole but cannot be used."""
    reply, read = answer.reply, usage.input_tokens
    may_truncate = (
        not connection.endpoint.provider.hosted and _SMALLEST_WINDOW <= read < sum(map(size, request.texts)) / 6
    )
    if may_truncate and read < (sent := _tokens(request)) * 0.6:
        fault = Fault(Cause.OVERFLOW, f"the server read only {read:,} of about {sent:,} prompt tokens", window=read)
    elif not (reply.text.strip() or reply.calls or reply.cut_short or (request.turns and request.turns[-1].results)):
        fault = Fault(Cause.EMPTY, "the reply was empty")
    else:
        return
    fault.usage = usage
    raise fault


def _explained(connection: Connection, fault: Fault) -> str:
    endpoint = connection.endpoint
    advice = {
        Cause.WRONG_KEY: f"Check {endpoint.provider.key_variable or 'that the server needs no key'}",
        Cause.NO_CREDIT: "Add credit or choose another --model",
        Cause.UNREACHABLE: f"Start the server at {endpoint.url} or mend its address",
        Cause.REJECTED: "Check --model and --base-url",
    }.get(fault.cause, "Wait a while or choose another --model")
    return f"{endpoint} failed: {str(fault).rstrip('.')}. {advice}{THEN_RESUME}."
