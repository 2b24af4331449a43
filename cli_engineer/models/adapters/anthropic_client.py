"""Calls Claude through Anthropic's SDK, which knows how each cloud signs its requests and frames its events.

The SDK's own retries are off, because the gateway has the one policy. Its typed resources go unused, because
compatible servers add fields that must survive.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import httpx2

from cli_engineer.core.extras import is_installed, missing_extra
from cli_engineer.core.records.base import Json
from cli_engineer.core.text import one_line
from cli_engineer.errors import UsageError
from cli_engineer.models.adapters.client import NO_KEY, Stream, connection_to, headers_in
from cli_engineer.models.diagnosis import classify
from cli_engineer.models.faults import Cause, Fault
from cli_engineer.models.providers import PROVIDERS, Endpoint

_MODULES_BY_CLOUD = {"bedrock": "boto3", "vertex": "google.auth"}


class AnthropicClient:
    """A Client for the Messages API. Making one raises UsageError if its extra or its cloud is not set up."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._is_a_cloud = endpoint.provider.cloud_client is not None
        try:
            import anthropic
        except ImportError:
            raise missing_extra(endpoint.provider.name if self._is_a_cloud else "anthropic", "Claude") from None
        self._sdk = anthropic
        make = _cloud_client if self._is_a_cloud else _direct_client
        self._api = make(anthropic, endpoint, {"base_url": endpoint.url or None, "max_retries": 0})
        self.url = endpoint.url or str(self._api.base_url).rstrip("/")

    def ask(self, path: str, body: Json | None, timeout: httpx2.Timeout) -> object:
        with self._with_our_errors():
            if body is None:
                return self._api.get(path, cast_to=object, options={"timeout": timeout})
            return self._api.post(path, body=body, cast_to=object, options={"timeout": timeout})

    def stream(self, path: str, body: Json, timeout: httpx2.Timeout) -> Stream:
        with self._with_our_errors(may_lack_credentials=self._is_a_cloud):
            stream = self._api.post(
                path,
                body=body,
                cast_to=object,
                options={"timeout": timeout},
                stream=True,
                stream_cls=self._sdk.Stream[object],
            )
        return Stream(stream.response, self._events_in(stream))

    def _events_in(self, stream: Iterable[object]) -> Iterator[object]:
        with self._with_our_errors():
            yield from stream

    @contextmanager
    def _with_our_errors(self, may_lack_credentials: bool = False) -> Iterator[None]:
        try:
            yield
        except self._sdk.APIStatusError as error:
            status = error.status_code if error.status_code != 200 else None
            raise classify(status, error.body or error.message, error.response.headers) from error
        except Exception as error:
            cause = error.__cause__
            if isinstance(cause, httpx2.RequestError):
                raise cause from None
            if may_lack_credentials:  # each cloud's library has errors of its own
                raise Fault(Cause.WRONG_KEY, one_line(str(cause or error), 400)) from error
            if isinstance(error, self._sdk.APIError):
                raise classify(None, error.body or error.message) from error
            raise


def _direct_client(anthropic: ModuleType, endpoint: Endpoint, options: Json) -> Any:
    headers: Json = {}
    if endpoint.provider is not PROVIDERS["anthropic"]:  # the SDK would send these to any address
        headers = dict.fromkeys(headers_in("ANTHROPIC_CUSTOM_HEADERS"), anthropic.omit)
        headers["Authorization"] = f"Bearer {endpoint.key or NO_KEY}"
    return anthropic.Anthropic(
        api_key=endpoint.key or NO_KEY,
        default_headers=headers | dict(endpoint.provider.headers),
        http_client=connection_to(endpoint.url, endpoint),
        **options,
    )


def _cloud_client(anthropic: ModuleType, endpoint: Endpoint, options: Json) -> Any:
    """The SDK finds the region, and with it the address, on which the route depends."""
    cloud = endpoint.provider.name
    if not is_installed(_MODULES_BY_CLOUD[cloud]):
        raise missing_extra(cloud, f"Claude on {cloud.capitalize()}")
    if endpoint.key:
        options["api_key"] = endpoint.key
    make = getattr(anthropic, str(endpoint.provider.cloud_client))
    try:
        url = str(make(**options, http_client=httpx2.Client(trust_env=False)).base_url)
    except Exception as error:  # each cloud's library has errors of its own
        raise UsageError(f"{cloud} is not set up: {error}") from None
    return make(**options, http_client=connection_to(url, endpoint))
