"""Calls a service that speaks one of OpenAI's APIs, which needs no more than a bearer token and server-sent events."""

import os
from collections.abc import Iterator
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

import httpx2

from cli_engineer.core.network import route_to
from cli_engineer.core.records.base import Json
from cli_engineer.models.diagnosis import classify
from cli_engineer.models.providers import Endpoint

END_MARK: Json = {"type": "[DONE]"}
"""The last event of a Chat Completions stream that the server has ended properly."""
NO_KEY = "none"  # some servers that check no key still want one

_OPENAI_VARIABLES_BY_HEADER = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Stream(NamedTuple):
    """A response whose body has not been read yet, and the events in that body."""

    response: httpx2.Response
    events: Iterator[object]


class Client(Protocol):
    """Makes requests to one endpoint, and never tries again. It raises a Fault or one of httpx2's errors."""

    url: str

    def ask(self, path: str, body: Json | None, timeout: httpx2.Timeout) -> object:
        """The JSON that answers a POST of the body, or a GET if there is none."""
        ...

    def stream(self, path: str, body: Json, timeout: httpx2.Timeout) -> Stream: ...


class HttpClient:
    """OpenAI's SDK would do the same, but importing it takes as long as all the rest of a small job."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.url = endpoint.url
        self._http = connection_to(endpoint.url, endpoint)
        self._http.base_url = httpx2.URL(endpoint.url)
        self._http.headers.update({"Authorization": f"Bearer {endpoint.key or NO_KEY}", "User-Agent": "cli-engineer"})
        if endpoint.provider.url_variable == "OPENAI_BASE_URL":
            self._http.headers.update(_headers_meant_for_openai())
        self._http.headers.update(dict(endpoint.provider.headers))

    def ask(self, path: str, body: Json | None, timeout: httpx2.Timeout) -> object:
        response = self._http.request("GET" if body is None else "POST", path, json=body, timeout=timeout)
        return _unless_it_failed(response).json()

    def stream(self, path: str, body: Json, timeout: httpx2.Timeout) -> Stream:
        request = self._http.build_request("POST", path, json=body, timeout=timeout)
        response = _unless_it_failed(self._http.send(request, stream=True))
        return Stream(response, _events_in(response))


def connection_to(url: str, endpoint: Endpoint) -> httpx2.Client:
    """It sends the endpoint's key and headers to the host of this address, and to no other."""
    private_headers = ["x-api-key", *dict(endpoint.provider.headers)]

    def leave_secrets_behind(request: httpx2.Request) -> None:
        """After a redirect, httpx2 does this for `Authorization` alone."""
        if request.url.host != urlsplit(url).hostname:
            for name in private_headers:
                request.headers.pop(name, None)

    transport = httpx2.HTTPTransport(**route_to(url))
    return httpx2.Client(transport=transport, follow_redirects=True, event_hooks={"request": [leave_secrets_behind]})


def headers_in(variable: str) -> dict[str, str]:
    """The providers' own tools read a `Name: value` from each line of such a variable."""
    lines = [line.partition(":") for line in os.environ.get(variable, "").split("\n")]
    return {name.strip(): value.strip() for name, colon, value in lines if colon and name.strip()}


def _headers_meant_for_openai() -> dict[str, str]:
    account = {header: os.environ.get(variable, "") for header, variable in _OPENAI_VARIABLES_BY_HEADER.items()}
    return {header: value for header, value in account.items() if value} | headers_in("OPENAI_CUSTOM_HEADERS")


def _unless_it_failed(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    response.read()
    try:
        body = response.json()
    except ValueError:
        body = response.text.strip()
    raise classify(response.status_code, body or response.reason_phrase, response.headers)


def _events_in(response: httpx2.Response) -> Iterator[object]:
    response.headers["content-type"] = "text/event-stream"  # some servers call their streams something else
    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data.startswith("[DONE]"):
            yield END_MARK
            return
        value = event.json() if event.data else None
        if isinstance(value, dict) and value.get("error"):
            raise classify(None, value["error"])
        yield value
