"""Calls a service through its maker's SDK: OpenAI's for Chat Completions and Responses, and Anthropic's for Claude.

The SDKs' own retries are off, because the gateway has the one policy. Their typed resources go unused, because
compatible servers add fields that must survive. A key or a header goes to its own endpoint and nowhere else.
"""

import importlib
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import httpx2

from cli_engineer.config.settings import Api
from cli_engineer.core.network import route_to
from cli_engineer.core.records.base import Json
from cli_engineer.core.text import one_line
from cli_engineer.errors import EngineerError, NoCredentials, UsageError, is_installed, missing_extra
from cli_engineer.models.chatgpt.tokens import PlanAuth
from cli_engineer.models.errors import Cause, ModelError, classify
from cli_engineer.models.providers import PROVIDERS, Endpoint

END_MARK: Json = {"type": "[DONE]"}
"""The last event of a Chat Completions stream that the server has ended properly."""

_NO_KEY = "none"  # the SDKs refuse an empty one, and some servers that check no key still want one
_ACCOUNT_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_MODULES_BY_CLOUD = {"bedrock": "boto3", "vertex": "google.auth"}


class Stream(NamedTuple):
    """A response whose body has not been read yet, and the events in that body."""

    response: httpx2.Response
    events: Iterator[object]


class Client(Protocol):
    """Makes requests to one endpoint, and never tries again. It raises a ModelError or one of httpx2's errors."""

    url: str

    def ask(self, path: str, body: Json | None, timeout: httpx2.Timeout) -> object:
        """The JSON that answers a POST of the body, or a GET if there is none."""
        ...

    def stream(self, path: str, body: Json, timeout: httpx2.Timeout) -> Stream: ...


def client_for(endpoint: Endpoint) -> Client:
    """Raises UsageError if its extra, its cloud, its proxy or its certificates are not set up."""
    return _AnthropicClient(endpoint) if endpoint.provider.api is Api.ANTHROPIC else _OpenAIClient(endpoint)


def import_in_the_background(endpoints: Iterable[Endpoint]) -> None:
    """OpenAI's SDK is slow to import, so that is begun while the project is still being read."""
    if any(endpoint.provider.api is not Api.ANTHROPIC for endpoint in endpoints):
        threading.Thread(target=importlib.import_module, args=("openai",), daemon=True).start()


class _OpenAIClient:
    """A Client for Chat Completions and Responses. Only its first request waits for the SDK to be imported."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.url = endpoint.url
        self._endpoint = endpoint
        self._http = _connection_to(endpoint.url, endpoint)

    def ask(self, path: str, body: Json | None, timeout: httpx2.Timeout) -> object:
        return self._sdk.ask(path, body, timeout)

    def stream(self, path: str, body: Json, timeout: httpx2.Timeout) -> Stream:
        response = self._sdk.stream(path, body, timeout).response
        return Stream(response, self._events_in(response))

    def _events_in(self, response: httpx2.Response) -> Iterator[object]:
        """The SDK's own reader swallows `[DONE]`, which tells a whole stream from a cut one, and fails on keep-alives.

        This runs only once the transport has seen the real content type, which not every server gets right.
        """
        response.headers["content-type"] = "text/event-stream"
        for event in httpx2.EventSource(response, max_event_size=None):
            if event.data.startswith("[DONE]"):
                yield END_MARK
                return
            value = event.json() if event.data else None
            if isinstance(value, dict) and value.get("error"):
                raise classify(None, value["error"])
            yield value

    @cached_property
    def _sdk(self) -> "_Sdk":
        import openai

        provider = self._endpoint.provider
        key = self._endpoint.key or _NO_KEY
        omitted = [header for header, variable in _ACCOUNT_VARIABLES.items() if not os.environ.get(variable)]
        headers: Json = dict.fromkeys(omitted, openai.omit)
        if provider.url_variable != "OPENAI_BASE_URL":  # the SDK would send these to any address
            headers = dict.fromkeys([*_ACCOUNT_VARIABLES, *_headers_named_in("OPENAI_CUSTOM_HEADERS")], openai.omit)
            headers["Authorization"] = f"Bearer {key}"
        api = openai.OpenAI(
            api_key=key,
            admin_api_key="",  # or it would take the environment's
            base_url=self.url,
            max_retries=0,
            default_headers=headers | dict(provider.headers),
            http_client=self._http,
        )
        return _Sdk(openai, api)


class _AnthropicClient:
    """A Client for the Messages API. Its SDK knows how each cloud signs its requests and frames its events."""

    def __init__(self, endpoint: Endpoint) -> None:
        is_a_cloud = endpoint.provider.cloud_client is not None
        try:
            import anthropic
        except ImportError:
            raise missing_extra(endpoint.provider.name if is_a_cloud else "anthropic", "Claude") from None
        make = _claude_in_a_cloud if is_a_cloud else _claude_itself
        api = make(anthropic, endpoint, {"base_url": endpoint.url or None, "max_retries": 0})
        self.url = endpoint.url or str(api.base_url).rstrip("/")
        self._sdk = _Sdk(anthropic, api, signs_in=is_a_cloud or _uses_an_identity(endpoint))

    def ask(self, path: str, body: Json | None, timeout: httpx2.Timeout) -> object:
        return self._sdk.ask(path, body, timeout)

    def stream(self, path: str, body: Json, timeout: httpx2.Timeout) -> Stream:
        return self._sdk.stream(path, body, timeout)


class _Sdk:
    """Plain JSON in and out of either SDK, which are built alike, with our errors in place of theirs."""

    def __init__(self, module: ModuleType, api: Any, signs_in: bool = False) -> None:
        """If it `signs_in` by itself, a request can also fail for want of credentials."""
        self._module = module
        self._api = api
        self._signs_in = signs_in

    def ask(self, path: str, body: Json | None, timeout: httpx2.Timeout) -> object:
        with self._with_our_errors(may_lack_credentials=self._signs_in):
            if body is None:
                return self._api.get(path, cast_to=object, options={"timeout": timeout})
            return self._api.post(path, body=body, cast_to=object, options={"timeout": timeout})

    def stream(self, path: str, body: Json, timeout: httpx2.Timeout) -> Stream:
        with self._with_our_errors(may_lack_credentials=self._signs_in):
            stream = self._api.post(
                path,
                body=body,
                cast_to=object,
                options={"timeout": timeout},
                stream=True,
                stream_cls=self._module.Stream[object],
            )
        return Stream(stream.response, self._events_in(stream))

    def _events_in(self, stream: Iterable[object]) -> Iterator[object]:
        with self._with_our_errors():
            yield from stream

    @contextmanager
    def _with_our_errors(self, may_lack_credentials: bool = False) -> Iterator[None]:
        try:
            yield
        except self._module.APIStatusError as error:
            status = error.status_code if error.status_code != 200 else None
            raise classify(status, error.body or error.response.reason_phrase, error.response.headers) from error
        except Exception as error:
            cause = error.__cause__
            if isinstance(cause, httpx2.RequestError | ModelError | EngineerError):
                raise cause from None
            if may_lack_credentials:  # each cloud's library has errors of its own
                raise ModelError(Cause.WRONG_KEY, one_line(str(cause or error), 400)) from error
            if isinstance(error, self._module.APIError):
                raise classify(None, error.body or error.message) from error
            raise


def _claude_itself(anthropic: ModuleType, endpoint: Endpoint, options: Json) -> Any:
    if _uses_an_identity(endpoint):
        return _claude_by_identity(anthropic, endpoint, options)
    headers: Json = {}
    if endpoint.provider is not PROVIDERS["anthropic"]:  # the SDK would send these to any address
        headers = dict.fromkeys(_headers_named_in("ANTHROPIC_CUSTOM_HEADERS"), anthropic.omit)
        headers["Authorization"] = f"Bearer {endpoint.key or _NO_KEY}"
    is_a_bearer_token = endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
    options["auth_token" if is_a_bearer_token else "api_key"] = endpoint.key or _NO_KEY
    return anthropic.Anthropic(
        default_headers=headers | dict(endpoint.provider.headers),
        http_client=_connection_to(endpoint.url, endpoint),
        **options,
    )


def _uses_an_identity(endpoint: Endpoint) -> bool:
    return bool(endpoint.provider.identity_variables) and not endpoint.key


def _claude_by_identity(anthropic: ModuleType, endpoint: Endpoint, options: Json) -> Any:
    """The SDK finds the profile or the workload's identity. A profile may name the address."""
    try:
        found = anthropic.Anthropic(**options, http_client=httpx2.Client(trust_env=False))
    except anthropic.AnthropicError as error:
        raise NoCredentials(f"Anthropic's sign-in is not set up: {one_line(str(error), 400)}") from None
    if found.credentials is None:
        raise NoCredentials("anthropic needs a key. Set ANTHROPIC_API_KEY in the environment or in .env.")
    return anthropic.Anthropic(**options, http_client=_connection_to(str(found.base_url), endpoint))


def _claude_in_a_cloud(anthropic: ModuleType, endpoint: Endpoint, options: Json) -> Any:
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
    return make(**options, http_client=_connection_to(url, endpoint))


def _connection_to(url: str, endpoint: Endpoint) -> httpx2.Client:
    """It sends the endpoint's key and headers to the host of this address, and to no other."""
    private_headers = ["x-api-key", *dict(endpoint.provider.headers)]

    def leave_secrets_behind(request: httpx2.Request) -> None:
        """After a redirect, httpx2 does this for `Authorization` alone."""
        if request.url.host != urlsplit(url).hostname:
            for name in private_headers:
                request.headers.pop(name, None)

    transport = httpx2.HTTPTransport(**route_to(url))
    return httpx2.Client(
        transport=transport,
        auth=PlanAuth() if endpoint.provider.spends_a_plan else None,
        follow_redirects=True,
        event_hooks={"request": [leave_secrets_behind]},
    )


def _headers_named_in(variable: str) -> list[str]:
    """The SDKs read a `Name: value` from each line of such a variable."""
    lines = [line.partition(":") for line in os.environ.get(variable, "").split("\n")]
    return [name.strip() for name, colon, _ in lines if colon and name.strip()]
