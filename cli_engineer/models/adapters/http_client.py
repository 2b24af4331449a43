"""Calls a service that speaks one of OpenAI's APIs, which needs no more than a bearer token and server-sent events."""

import os
from collections.abc import Iterator

import httpx2

from cli_engineer.core.records.base import Json
from cli_engineer.models.adapters.client import NO_KEY, Stream, connection_to, headers_in
from cli_engineer.models.diagnosis import classify
from cli_engineer.models.providers import Endpoint

END_MARK: Json = {"type": "[DONE]"}
"""The last event of a Chat Completions stream that the server has ended properly."""

_OPENAI_VARIABLES_BY_HEADER = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class HttpClient:
    """A Client for Chat Completions and Responses. OpenAI's SDK would do the same, but it is slow to import."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.url = endpoint.url
        self._http = connection_to(endpoint.url, endpoint)
        self._http.base_url = httpx2.URL(endpoint.url)
        self._http.headers.update({"Accept": "application/json", "User-Agent": "cli-engineer"})
        self._http.headers["Authorization"] = f"Bearer {endpoint.key or NO_KEY}"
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
    """This runs only once the transport has seen the real content type, which not every server gets right."""
    response.headers["content-type"] = "text/event-stream"
    for event in httpx2.EventSource(response, max_event_size=None):
        if event.data.startswith("[DONE]"):
            yield END_MARK
            return
        value = event.json() if event.data else None
        if isinstance(value, dict) and value.get("error"):
            raise classify(None, value["error"])
        yield value
