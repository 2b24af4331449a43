"""Streams one request through a provider's SDK, as plain JSON events.

The SDKs supply authentication, TLS and event parsing. Their retries are off, because the gateway has the one
policy, and their typed resources go unused, because compatible servers add fields that must survive.
"""

import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

import httpx2

from cli_engineer.core.extras import missing_extra
from cli_engineer.core.records.base import Json
from cli_engineer.models.adapters.protocol import Listener
from cli_engineer.models.faults import Cause, Fault, classify
from cli_engineer.models.providers import Api, Endpoint

_POLL = 0.1


def _sdk_client(endpoint: Endpoint, timeout: float) -> tuple[ModuleType, Any]:
    options: Json = {"base_url": endpoint.url, "max_retries": 0, "timeout": httpx2.Timeout(timeout + 1, connect=10)}
    if endpoint.provider.api is Api.ANTHROPIC:
        try:
            import anthropic
        except ImportError:
            raise missing_extra("anthropic", "Claude") from None
        return anthropic, anthropic.Anthropic(api_key=endpoint.key, **options)

    import openai

    if endpoint.provider.key_variable != "OPENAI_API_KEY":
        # The SDK would send these, which are meant for OpenAI, to any address.
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
        unwanted = dict.fromkeys(filter(None, ["OpenAI-Organization", "OpenAI-Project", *custom]), openai.omit)
        options["default_headers"] = {**unwanted, "Authorization": f"Bearer {endpoint.key or 'none'}"}
    return openai, openai.OpenAI(api_key=endpoint.key or "none", admin_api_key="", **options)


class Transport:
    def __init__(self, endpoint: Endpoint, idle_limit: float) -> None:
        self._sdk, self._client = _sdk_client(endpoint, idle_limit)
        self._idle_limit = idle_limit
        self._refused: set[str] = set()

    def get(self, path: str) -> Json:
        """What the server says about itself; empty if it says nothing."""
        with suppress(self._sdk.APIError, ValueError):
            if isinstance(found := self._client.get(path, cast_to=object, options={"timeout": 5}), dict):
                return found
        return {}

    def post(self, path: str, body: Json) -> None:
        """A request whose failure the first real call will report."""
        with suppress(self._sdk.APIError, ValueError):
            self._client.post(path, body=body, cast_to=object)

    def was_refused(self, parameter: str) -> bool:
        return parameter in self._refused

    def stream(self, path: str, body: Json, optional: Json, listener: Listener) -> Iterator[Json]:
        """An `optional` parameter that the service refuses is left out from then on."""
        sent = {name: value for name, value in optional.items() if value is not None and name not in self._refused}
        try:
            yield from self._watched(path, {**body, **sent, "stream": True}, listener)
        except Fault as fault:
            if fault.cause is not Cause.REJECTED:
                raise
            if not (culprit := _blamed(str(fault).lower(), sent)):
                self._refused.clear()  # leaving them out did not help
                raise
            self._refused.add(culprit)
            raise Fault(Cause.PARAMETER, f"`{culprit}` was refused and is now left out") from fault

    def _watched(self, path: str, body: Json, listener: Listener) -> Iterator[Json]:
        """Reads in a thread of its own, since keep-alive comments would reset a socket's timeout for ever."""
        inbox: queue.SimpleQueue[Json | Exception | None] = queue.SimpleQueue()
        abandoned, opened = threading.Event(), list[httpx2.Response]()

        def read() -> None:
            try:
                for event in self._events(path, body, opened):
                    if abandoned.is_set():
                        break
                    inbox.put(event)
                inbox.put(None)
            except Exception as error:
                inbox.put(self._fault(error))

        threading.Thread(target=read, daemon=True).start()
        try:
            while (item := self._next(inbox, listener)) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            abandoned.set()
            for response in opened:
                response.close()

    def _next(self, inbox: "queue.SimpleQueue[Json | Exception | None]", listener: Listener) -> Json | Exception | None:
        deadline = time.monotonic() + self._idle_limit
        while time.monotonic() < deadline:
            listener.waiting()
            with suppress(queue.Empty):
                return inbox.get(timeout=_POLL)
        return Fault(Cause.PASSING, f"nothing came for {self._idle_limit:g} s (see --reply-timeout)")

    def _events(self, path: str, body: Json, opened: list[httpx2.Response]) -> Iterator[Json]:
        stream = self._client.post(path, body=body, cast_to=object, stream=True, stream_cls=self._sdk.Stream[object])
        opened.append(stream.response)
        if stream.response.headers.get("content-type", "").startswith("application/json"):
            stream.response.read()
            whole = stream.response.json()
            if not isinstance(whole, dict) or whole.get("error"):
                raise classify(None, whole)
            yield whole
        else:
            yield from (event for event in stream if _has_content(event))

    def _fault(self, error: Exception) -> Exception:
        if isinstance(error, self._sdk.APIStatusError):
            status = error.status_code if error.status_code != 200 else None
            return classify(status, error.body or error.message, error.response.headers)
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return Fault(Cause.UNREACHABLE, f"no connection ({error.__cause__})")
        if isinstance(error, self._sdk.APIConnectionError | httpx2.TransportError | ValueError):
            return Fault(Cause.PASSING, f"the stream broke off ({error.__cause__ or error})")
        return classify(None, error.body or error.message) if isinstance(error, self._sdk.APIError) else error


def _has_content(event: object) -> bool:
    """Some servers keep a stalled stream alive with empty events instead of comments."""
    if not isinstance(event, dict) or event.get("type") in ("ping", "keepalive"):
        return False
    choices = event.get("choices") or []
    news = any(c.get("finish_reason") or any((c.get("delta") or {}).values()) for c in choices)
    return news or bool(event.get("usage")) or "choices" not in event


def _blamed(message: str, sent: Json) -> str | None:
    named = [name for name in sent if name in message]
    # Servers reject a schema in many words that never name the parameter.
    schemas = [name for name in sent if "schema" in str(sent[name])]
    return max(named, key=len, default=None) or next(iter(schemas), None)
