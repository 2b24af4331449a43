"""The protocol of a client for one endpoint, and what its two implementations share."""

import os
from collections.abc import Iterator
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

import httpx2

from cli_engineer.core.network import route_to
from cli_engineer.core.records.base import Json
from cli_engineer.models.providers import Endpoint

NO_KEY = "none"  # some servers that check no key still want one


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
