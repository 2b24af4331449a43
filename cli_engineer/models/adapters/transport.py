"""Sends requests through a provider's SDK, and yields what comes back as plain JSON.

The SDKs supply authentication and event parsing. Their typed resources go unused, because compatible servers add
fields that must survive.
"""

import json
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2

from cli_engineer.core.records.base import Json
from cli_engineer.core.text import one_line
from cli_engineer.models.adapters.clients import client_for
from cli_engineer.models.adapters.protocol import Listener
from cli_engineer.models.diagnosis import classify
from cli_engineer.models.faults import Cause, Fault
from cli_engineer.models.providers import Endpoint

END_MARK: Json = {"type": "[DONE]"}
"""The last event of a Chat Completions stream that the server has ended properly."""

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
        self._client = client_for(endpoint, _timeout(idle_limit))
        self._is_a_cloud = endpoint.provider.cloud_client is not None
        self._idle_limit = idle_limit
        self.url = endpoint.url or str(self._client.api.base_url).rstrip("/")
        self.reads_slowly = False
        """Whether a reply may take longer to begin, by as much as a processor needs for the prompt."""

    def get(self, path: str) -> Json:
        """What the server says about itself, which is empty if it says nothing."""
        with suppress(self._client.sdk.APIError, ValueError):
            return _if_an_object(self._client.api.get(path, cast_to=object, options={"timeout": _QUESTION_SECONDS}))
        return {}

    def post(self, path: str, body: Json) -> Json:
        """As `get`. A failure is left for the first real call to report."""
        with suppress(self._client.sdk.APIError, ValueError):
            return _if_an_object(self._client.api.post(path, body=body, cast_to=object))
        return {}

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

    def _read(self, call: _Call, path: str, body: Json, limit: float) -> None:
        try:
            stream = self._client.api.post(
                path,
                body=body,
                cast_to=object,
                options={"timeout": _timeout(limit)},
                stream=True,
                stream_cls=self._client.stream_class,
            )
            call.response = stream.response
            for event in _events_of(stream):
                if call.is_abandoned:
                    break
                call.inbox.put(event)
            call.inbox.put(None)
        except Exception as error:
            call.inbox.put(self._as_fault(error, has_begun=call.response is not None))

    def _as_fault(self, error: Exception, has_begun: bool) -> Exception:
        """An error that has nothing to do with the service is returned as it is."""
        sdk = self._client.sdk
        cause = error.__cause__
        if isinstance(error, sdk.APIStatusError):
            status = error.status_code if error.status_code != 200 else None
            return classify(status, error.body or error.message, error.response.headers)
        if self._is_a_cloud and not has_begun and not isinstance(cause, httpx2.TransportError):
            return Fault(Cause.WRONG_KEY, one_line(str(cause or error), 400))  # its library found no credentials
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            return Fault(Cause.UNTRUSTED, f"the certificate of {self.url} is not trusted ({cause})")
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return Fault(Cause.UNREACHABLE, f"no connection ({cause})")
        if isinstance(error, sdk.APIConnectionError) and not has_begun and not isinstance(cause, httpx2.ReadTimeout):
            return Fault(Cause.UNREACHABLE, f"no answer ({one_line(str(cause), 200)})")
        if isinstance(error, sdk.APIConnectionError | httpx2.TransportError | ValueError):
            return Fault(Cause.TRANSIENT, f"the stream broke off ({cause or error})")
        if isinstance(error, sdk.APIError):
            return classify(None, error.body or error.message)
        return error


def _timeout(idle_limit: float) -> httpx2.Timeout:
    return httpx2.Timeout(idle_limit + 1, connect=_CONNECT_SECONDS)


def _if_an_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _next_item(call: _Call, listener: Listener, limit: float) -> Json | Exception | None:
    deadline = time.monotonic() + limit
    while time.monotonic() < deadline:
        listener.waiting()
        with suppress(queue.Empty):
            return call.inbox.get(timeout=_POLL_SECONDS)
    raise Fault(Cause.TRANSIENT, f"nothing came for {limit:.4g} s (see --reply-timeout)")


def _events_of(stream: Any) -> Iterator[Json]:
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
    for event in filter(_has_content, stream):
        is_empty = False
        yield event
    if is_empty and content_type.startswith("text/html"):
        raise Fault(Cause.WRONG_ADDRESS, "the answer was a web page")
    if getattr(stream, "has_ended", False):
        yield END_MARK


def _has_content(event: object) -> bool:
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
