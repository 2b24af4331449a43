"""Makes the SDK client for an endpoint. It sends a key, or a header, to that endpoint and nowhere else."""

import os
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import httpx2

from cli_engineer.config.services import Api
from cli_engineer.core.extras import is_installed, missing_extra
from cli_engineer.core.network import route_to
from cli_engineer.core.records.base import Json
from cli_engineer.errors import UsageError
from cli_engineer.models.providers import PROVIDERS, Endpoint

_MODULES_BY_CLOUD = {"bedrock": "boto3", "vertex": "google.auth"}
_NO_KEY = "none"  # the SDKs refuse an empty one


@dataclass(frozen=True)
class Client:
    """A client, and the module that its errors come from."""

    sdk: ModuleType
    api: Any
    stream_class: type


def client_for(endpoint: Endpoint, timeout: httpx2.Timeout) -> Client:
    """Raises UsageError. The SDK's own retries are off, because the gateway has the one policy."""
    options: Json = {"base_url": endpoint.url or None, "max_retries": 0, "timeout": timeout}
    if endpoint.provider.api is not Api.ANTHROPIC:
        return _openai_client(endpoint, options)
    try:
        import anthropic
    except ImportError:
        raise missing_extra(
            endpoint.provider.name if endpoint.provider.cloud_client else "anthropic", "Claude"
        ) from None
    make = _cloud_client if endpoint.provider.cloud_client else _anthropic_client
    return Client(anthropic, make(anthropic, endpoint, options), anthropic.Stream[object])


def _openai_client(endpoint: Endpoint, options: Json) -> Client:
    import openai

    class Stream(openai.Stream[object]):
        """Notes the `[DONE]` that ends a whole stream, which the SDK passes over."""

        has_ended = False

        def _iter_events(self) -> Any:
            for event in super()._iter_events():
                self.has_ended = event.data.startswith("[DONE]")
                yield event

    key = endpoint.key or _NO_KEY
    headers: Json = {}
    if endpoint.provider.url_variable != "OPENAI_BASE_URL":
        meant_for_openai = ["OpenAI-Organization", "OpenAI-Project", *_headers_in("OPENAI_CUSTOM_HEADERS")]
        headers = {**dict.fromkeys(meant_for_openai, openai.omit), "Authorization": f"Bearer {key}"}
    options |= {"default_headers": headers | dict(endpoint.provider.headers), "http_client": _http(endpoint)}
    return Client(openai, openai.OpenAI(api_key=key, admin_api_key="", **options), Stream)


def _anthropic_client(anthropic: ModuleType, endpoint: Endpoint, options: Json) -> Any:
    headers: Json = {}
    if endpoint.provider is not PROVIDERS["anthropic"]:
        headers = dict.fromkeys(_headers_in("ANTHROPIC_CUSTOM_HEADERS"), anthropic.omit)
        headers["Authorization"] = f"Bearer {endpoint.key or _NO_KEY}"
    options |= {"default_headers": headers | dict(endpoint.provider.headers), "http_client": _http(endpoint)}
    return anthropic.Anthropic(api_key=endpoint.key or _NO_KEY, **options)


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
    return make(**options, http_client=_http(endpoint, url))


def _http(endpoint: Endpoint, url: str = "") -> httpx2.Client:
    url = url or endpoint.url
    private_headers = ["x-api-key", *dict(endpoint.provider.headers)]

    def leave_secrets_behind(request: httpx2.Request) -> None:
        """After a redirect, httpx2 does this for `Authorization` alone."""
        if request.url.host != urlsplit(url).hostname:
            for name in private_headers:
                request.headers.pop(name, None)

    transport = httpx2.HTTPTransport(**route_to(url))
    return httpx2.Client(transport=transport, follow_redirects=True, event_hooks={"request": [leave_secrets_behind]})


def _headers_in(variable: str) -> list[str]:
    """An SDK takes these from the environment, and would send them to any address."""
    names = [line.partition(":")[0].strip() for line in os.environ.get(variable, "").split("\n")]
    return [name for name in names if name]
