"""Sends requests to a model's service, yields what comes back as plain JSON, and gives up on a stalled reply."""

import json
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeGuard

import httpx2

from cli_engineer.core.records.base import Json
from cli_engineer.core.text import one_line
from cli_engineer.models.adapters.clients import Stream, client_for
from cli_engineer.models.adapters.protocol import Listener
from cli_engineer.models.errors import Cause, ModelError, classify
from cli_engineer.models.providers import Endpoint

_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
_QUESTION_SECONDS = 5
_SLOWEST_READING = 20  # bytes of a prompt in a second


@dataclass
class _Call:
    """What the thread that reads one response shares with the thread that waits for it."""

    inbox: queue.SimpleQueue[Json | Exception | None] = field(default_factory=queue.SimpleQueue)
    """Events, and then None at the end or an exception."""
    response: httpx2.Response | None = None
    is_abandoned: bool = False


class Transport:
    """The HTTP connection to one endpoint."""

    def __init__(self, endpoint: Endpoint, idle_limit: float) -> None:
        """`idle_limit` is how many seconds a reply may go without new content."""
        self._client = client_for(endpoint)
        self._idle_limit = idle_limit
        self.url = self._client.url
        self.reads_slowly = False
        """Whether a reply may take longer to begin, by as much as a processor needs for the prompt."""

    def get(self, path: str) -> Json:
        """What the server says about itself, which is empty if it says nothing."""
        return self._ask(path, None, httpx2.Timeout(_QUESTION_SECONDS))

    def post(self, path: str, body: Json) -> Json:
        """As `get`. A failure is left for the first real call to report."""
        return self._ask(path, body, _timeout(self._idle_limit))

    def stream(self, path: str, body: Json, listener: Listener) -> Iterator[Json]:
        """The events of a model call. Another thread reads them, as keep-alives would reset a socket's timeout."""
        limit = self._idle_limit + (len(json.dumps(body)) / _SLOWEST_READING if self.reads_slowly else 0)
        call = _Call()
        threading.Thread(target=self._read, args=(call, path, {**body, "stream": True}, limit), daemon=True).start()
        try:
            while (item := _next_item(call, listener, limit)) is not None:
                if isinstance(item, Exception):
                    raise item
                limit = self._idle_limit
                yield item
        finally:
            call.is_abandoned = True
            if call.response is not None:
                call.response.close()

    def _ask(self, path: str, body: Json | None, timeout: httpx2.Timeout) -> Json:
        try:
            answer = self._client.ask(path, body, timeout)
        except (ModelError, httpx2.RequestError, ValueError):
            return {}
        return answer if isinstance(answer, dict) else {}

    def _read(self, call: _Call, path: str, body: Json, limit: float) -> None:
        try:
            stream = self._client.stream(path, body, _timeout(limit))
            call.response = stream.response
            for event in _events_of(stream):
                if call.is_abandoned:
                    break
                call.inbox.put(event)
            call.inbox.put(None)
        except Exception as error:
            call.inbox.put(self._as_a_model_error(error, has_begun=call.response is not None))

    def _as_a_model_error(self, error: Exception, has_begun: bool) -> Exception:
        """An error that has nothing to do with the service is returned as it is."""
        if isinstance(error, httpx2.ConnectError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
            return ModelError(Cause.UNTRUSTED, f"the certificate of {self.url} is not trusted ({error})")
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return ModelError(Cause.UNREACHABLE, f"no connection ({error})")
        if isinstance(error, httpx2.RequestError) and not has_begun and not isinstance(error, httpx2.ReadTimeout):
            return ModelError(Cause.UNREACHABLE, f"no answer ({one_line(str(error), 200)})")
        if isinstance(error, httpx2.RequestError | ValueError):
            return ModelError(Cause.TRANSIENT, f"the stream broke off ({error})")
        return error


def _timeout(idle_limit: float) -> httpx2.Timeout:
    return httpx2.Timeout(idle_limit + 1, connect=_CONNECT_SECONDS)


def _next_item(call: _Call, listener: Listener, limit: float) -> Json | Exception | None:
    deadline = time.monotonic() + limit
    while time.monotonic() < deadline:
        listener.waiting()
        with suppress(queue.Empty):
            return call.inbox.get(timeout=_POLL_SECONDS)
    raise ModelError(Cause.TRANSIENT, f"nothing came for {limit:.4g} s (see --reply-timeout)")


def _events_of(stream: Stream) -> Iterator[Json]:
    """A server that answers with one JSON object instead of a stream gives one event."""
    content_type = stream.response.headers.get("content-type", "")
    if content_type.startswith("application/json"):
        stream.response.read()
        whole = stream.response.json()
        if not isinstance(whole, dict) or whole.get("error"):
            raise classify(None, whole)
        yield whole
        return
    is_empty = True
    for event in filter(_has_content, stream.events):
        is_empty = False
        yield event
    if is_empty and content_type.startswith("text/html"):
        raise ModelError(Cause.WRONG_ADDRESS, "the answer was a web page")


def _has_content(event: object) -> TypeGuard[Json]:
    """Some servers keep a stalled stream alive with empty events instead of comments."""
    if not isinstance(event, dict) or event.get("type") in ("ping", "keepalive"):
        return False
    if "choices" not in event or event.get("usage"):
        return True
    for choice in event["choices"] or []:
        delta = choice.get("delta") or {}
        if choice.get("finish_reason") or any(value for name, value in delta.items() if name != "role"):
            return True
    return False
