"""Sends requests through a provider's SDK, and yields what comes back as plain JSON.

The SDKs supply authentication, TLS and event parsing. Their retries are off, because the gateway has the one
policy. Their typed resources go unused, because compatible servers add fields that must survive.
"""

import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import httpx2

from cli_engineer.core.extras import missing_extra
from cli_engineer.core.records.base import Json
from cli_engineer.models.adapters.protocol import Listener
from cli_engineer.models.faults import Cause, Fault, classify
from cli_engineer.models.providers import Api, Endpoint

_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
_QUESTION_SECONDS = 5


@dataclass
class _Call:
    """What the thread that reads one response shares with the thread that waits for it."""

    inbox: queue.SimpleQueue[Json | Exception | None] = field(default_factory=queue.SimpleQueue)
    """Events, and then None at the end or an exception."""
    response: httpx2.Response | None = None
    is_abandoned: bool = False


class Transport:
    """The HTTP connection to one endpoint. It remembers which optional parameters the service has refused."""

    def __init__(self, endpoint: Endpoint, idle_limit: float) -> None:
        """`idle_limit` is how many seconds a reply may go without new content."""
        self._sdk, self._client = _sdk_and_client(endpoint, idle_limit)
        self._idle_limit = idle_limit
        self._refused: set[str] = set()

    def get(self, path: str) -> Json:
        """What the server says about itself, which is empty if it says nothing."""
        with suppress(self._sdk.APIError, ValueError):
            found = self._client.get(path, cast_to=object, options={"timeout": _QUESTION_SECONDS})
            if isinstance(found, dict):
                return found
        return {}

    def post(self, path: str, body: Json) -> None:
        """Send a request and ignore its failure, which the first real call will report."""
        with suppress(self._sdk.APIError, ValueError):
            self._client.post(path, body=body, cast_to=object)

    def was_refused(self, parameter: str) -> bool:
        return parameter in self._refused

    def stream(self, path: str, body: Json, optional: Json, listener: Listener) -> Iterator[Json]:
        """The events of a model call. An `optional` parameter that the service refuses is left out from then on."""
        sent = {name: value for name, value in optional.items() if value is not None and name not in self._refused}
        try:
            yield from self._events_within_idle_limit(path, {**body, **sent, "stream": True}, listener)
        except Fault as fault:
            if fault.cause is not Cause.REJECTED:
                raise
            parameter = _parameter_to_blame(str(fault).lower(), sent)
            if parameter is None:
                self._refused.clear()  # leaving them out did not help
                raise
            self._refused.add(parameter)
            raise Fault(Cause.PARAMETER, f"`{parameter}` was refused and is now left out") from fault

    def _events_within_idle_limit(self, path: str, body: Json, listener: Listener) -> Iterator[Json]:
        """Reads in another thread, since keep-alive comments would reset a socket's own timeout for ever."""
        call = _Call()
        threading.Thread(target=self._read, args=(call, path, body), daemon=True).start()
        try:
            while (item := self._next_item(call, listener)) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            call.is_abandoned = True
            if call.response is not None:
                call.response.close()

    def _next_item(self, call: _Call, listener: Listener) -> Json | Exception | None:
        deadline = time.monotonic() + self._idle_limit
        while time.monotonic() < deadline:
            listener.waiting()
            with suppress(queue.Empty):
                return call.inbox.get(timeout=_POLL_SECONDS)
        raise Fault(Cause.TRANSIENT, f"nothing came for {self._idle_limit:g} s (see --reply-timeout)")

    def _read(self, call: _Call, path: str, body: Json) -> None:
        try:
            stream_class = self._sdk.Stream[object]
            stream = self._client.post(path, body=body, cast_to=object, stream=True, stream_cls=stream_class)
            call.response = stream.response
            for event in _events_of(stream):
                if call.is_abandoned:
                    break
                call.inbox.put(event)
            call.inbox.put(None)
        except Exception as error:
            call.inbox.put(self._as_fault(error))

    def _as_fault(self, error: Exception) -> Exception:
        """An error that has nothing to do with the service is returned as it is."""
        if isinstance(error, self._sdk.APIStatusError):
            status = error.status_code if error.status_code != 200 else None
            return classify(status, error.body or error.message, error.response.headers)
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return Fault(Cause.UNREACHABLE, f"no connection ({error.__cause__})")
        if isinstance(error, self._sdk.APIConnectionError | httpx2.TransportError | ValueError):
            return Fault(Cause.TRANSIENT, f"the stream broke off ({error.__cause__ or error})")
        if isinstance(error, self._sdk.APIError):
            return classify(None, error.body or error.message)
        return error


def _sdk_and_client(endpoint: Endpoint, idle_limit: float) -> tuple[ModuleType, Any]:
    timeout = httpx2.Timeout(idle_limit + 1, connect=_CONNECT_SECONDS)
    options: Json = {"base_url": endpoint.url, "max_retries": 0, "timeout": timeout}
    if endpoint.provider.api is Api.ANTHROPIC:
        try:
            import anthropic
        except ImportError:
            raise missing_extra("anthropic", "Claude") from None
        return anthropic, anthropic.Anthropic(api_key=endpoint.key, **options)

    import openai

    key = endpoint.key or "none"
    if endpoint.provider.key_variable != "OPENAI_API_KEY":
        omitted = dict.fromkeys(_headers_meant_for_openai(), openai.omit)
        options["default_headers"] = {**omitted, "Authorization": f"Bearer {key}"}
    return openai, openai.OpenAI(api_key=key, admin_api_key="", **options)


def _headers_meant_for_openai() -> list[str]:
    """The SDK takes these from the environment, and would send them to any address."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    custom = [line.partition(":")[0].strip() for line in lines]
    return ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)]


def _events_of(stream: Any) -> Iterator[Json]:
    """A server that answers with one JSON object instead of a stream gives one event."""
    if not stream.response.headers.get("content-type", "").startswith("application/json"):
        yield from filter(_has_content, stream)
        return
    stream.response.read()
    whole = stream.response.json()
    if not isinstance(whole, dict) or whole.get("error"):
        raise classify(None, whole)
    yield whole


def _has_content(event: object) -> bool:
    """Some servers keep a stalled stream alive with empty events instead of comments."""
    if not isinstance(event, dict) or event.get("type") in ("ping", "keepalive"):
        return False
    if "choices" not in event or event.get("usage"):
        return True
    for choice in event["choices"] or []:
        delta = choice.get("delta") or {}
        if choice.get("finish_reason") or any(delta.values()):
            return True
    return False


def _parameter_to_blame(message: str, sent: Json) -> str | None:
    named = [name for name in sent if name in message]
    if named:
        return max(named, key=len)
    # Servers reject a schema in many words that never name the parameter.
    return next((name for name, value in sent.items() if "schema" in str(value)), None)
