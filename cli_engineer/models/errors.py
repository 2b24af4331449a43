"""The ways in which a model call fails, how a service's words tell them apart, and what the user is told.

Few services have codes for the causes that matter here, so their words have to be read.
"""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from cli_engineer.core.network import is_loopback, proxy_for
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import NO_USAGE, Usage
from cli_engineer.core.text import listed, one_line
from cli_engineer.models.providers import PLAN_USAGE_PAGE, Endpoint

_MOST_MODELS_NAMED = 5


class Cause(Enum):
    """Why a model call failed."""

    # Waiting may help.
    TRANSIENT = auto()
    """A server error or a broken stream."""
    RATE_LIMIT = auto()
    UNREACHABLE = auto()
    EMPTY = auto()
    """The reply had nothing in it."""

    # Another request will do.
    OVERFLOW = auto()
    """The request does not fit the context window."""
    OUTPUT_LIMIT = auto()
    """It allows for a longer reply than the model can write, or than the account can pay for."""
    NO_TOOLS = auto()
    """The model has no native function calls."""
    NO_IMAGES = auto()
    """The model cannot be sent pictures."""
    NEEDS_RESPONSES = auto()
    """The model takes this request only through the Responses API."""
    PARAMETER = auto()
    """An optional part of the request was refused, and is left out from now on."""

    # Another model will do.
    NO_CREDIT = auto()
    DAILY_QUOTA = auto()
    DECLINED = auto()
    """The model, or a filter around it, will not do what was asked."""

    # The user has to change something.
    WRONG_KEY = auto()
    WRONG_ADDRESS = auto()
    WRONG_MODEL = auto()
    UNTRUSTED = auto()
    """The server's certificate cannot be verified."""
    REJECTED = auto()
    """The service will not take this request, however often it is sent."""


FOR_THE_USER_TO_MEND = (Cause.WRONG_KEY, Cause.WRONG_ADDRESS, Cause.WRONG_MODEL, Cause.REJECTED)


class ModelError(Exception):
    """One model call failed."""

    def __init__(
        self,
        cause: Cause,
        message: str,
        *,
        wait: float | None = None,
        tokens: int | None = None,
        usage: Usage | None = None,
        is_final: bool = False,
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.wait = wait
        """Seconds to wait before trying again, if the service says."""
        self.tokens = tokens
        """The real context window or output limit, if the service says."""
        self.usage = usage or NO_USAGE
        """What the call cost all the same."""
        self.is_final = is_final
        """Whether the service says that the same request would fail again."""


def unfinished_stream() -> ModelError:
    return ModelError(Cause.TRANSIENT, "the stream ended before the reply did")


def declined(reason: str, usage: Usage | None) -> ModelError:
    return ModelError(
        Cause.DECLINED, f"the request was declined ({one_line(reason, 400) or 'no reason given'})", usage=usage
    )


@contextmanager
def reading_a_stream() -> Iterator[None]:
    """A chunk that lacks a field, or has one of the wrong type, is a fault of the service."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise ModelError(
            Cause.TRANSIENT, f"the service sent a malformed reply ({one_line(str(error), 100)})"
        ) from error


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_ROOM = r"context.?(length|window|size|limit)|token.?(limit|count)|(prompt|input) length"
_TOO_MUCH = r"exceed|longer than|greater than|too (long|large|many)|max(imum)?\b"
_OVERFLOW = _any_of(
    rf"({_ROOM}).*({_TOO_MUCH})",
    rf"({_TOO_MUCH}).*({_ROOM})",
    r"(prompt|input|request)[ _](is )?too[ _](long|large)",
    r"prompt exceeds|range of input length|reduce the length of the messages|too many (input )?tokens",
)
_STATED_WINDOW = _any_of(
    r"(?:(?:context|prompt) length (?:is |of |\()|'n_ctx': |tokens > |tokens allowed \()(\d{4,})",
    r"limit(?::| of)? (\d{4,})\b(?! \+)",
    r"(\d{4,}) maximum context",
)
_STATED_OUTPUT_LIMIT = _any_of(
    r"can only afford (\d+)",
    r"max_tokens: \d+ > (\d+)",
    r"max_\w*tokens\W.{,60}?(?:at most |less than or equal to `?|is \[1, )(\d+)",
)
_SHORTEST_USEFUL_LIMIT = 2000

_NO_CREDIT = _any_of(
    r"insufficient_quota|credit.balance|(spend_limit|usage_limit|budget)_exceeded|exceeded_current_quota",
    r"all available credits|specified api usage limits",
)
_DAILY = re.compile(r"per.?day|daily")
_RATE_LIMIT = re.compile(r"rate.?limit|throttl|resource_exhausted")
_WRONG_KEY = _any_of(
    r"api.key not valid|api_key_invalid|(invalid|incorrect|valid).api.key|authentication_error",
    r"user_not_eligible",  # for a ChatGPT plan
    r"no connected db",  # LiteLLM's, for any key but its master key
)
_WRONG_MODEL = _any_of(
    r"(model|deployment)_?not_?found|(invalid|unknown|no such|not a valid).model",
    r"model\b.{,80}(not (found|exist)|is invalid)|supported api model names",
)
_POLICY_CODE = re.compile(r"_policy|content_filter|invalid_prompt")
_FINAL_CODE = re.compile(r"image|unsupported")
_NEEDS_RESPONSES = re.compile(r"(use|only supported in|requires?|needs?)( the)? (/?v1/responses|responses api)")
_NO_TOOLS = re.compile(r"not support tool|support tool use|enable-auto-tool-choice|tools param requires")
_UNREADABLE_CALL_CODE = "tool_use_failed"  # Groq's, for a call that its own model has botched

_WAIT_IN_THE_BODY = re.compile(r"(?:retrydelay': '|(?:try again|retry) in )((?:[\d.]+(?:ms|[hms]))+)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def classify(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> ModelError:
    """`status` is the HTTP status, or None for an error that arrived inside a 200."""
    error = _unwrapped(body)
    details: Json = error if isinstance(error, dict) else {"message": error}
    if status is None and isinstance(details.get("code"), int):
        status = details["code"]
    message = _message(status, details, error)
    text = one_line(str(error), 4000).lower()

    output_limit = _number(_STATED_OUTPUT_LIMIT, text)
    if output_limit and output_limit >= _SHORTEST_USEFUL_LIMIT:
        return ModelError(Cause.OUTPUT_LIMIT, message, tokens=output_limit)
    wait = _stated_wait(headers or {}, text)
    cause = _a_quota(status, text, wait) or _the_request(status, text, details) or _the_setup(status, text, details)
    if cause is None:
        cause = Cause.TRANSIENT if _is_transient(status, text, details) else Cause.REJECTED
    should_retry = (headers or {}).get("x-should-retry")
    if should_retry == "true" and cause in FOR_THE_USER_TO_MEND:
        cause = Cause.TRANSIENT
    return ModelError(cause, message, wait=wait, tokens=_number(_STATED_WINDOW, text), is_final=should_retry == "false")


def _a_quota(status: int | None, text: str, wait: float | None) -> Cause | None:
    if status == 402:  # OpenRouter sends it with a wait while other calls hold the credit
        return Cause.NO_CREDIT if wait is None else Cause.RATE_LIMIT
    if _NO_CREDIT.search(text):
        return Cause.NO_CREDIT
    if status != 429 and not (status is None and _RATE_LIMIT.search(text)):
        return None
    if "request too large" in text:  # for a whole minute's quota, so no wait would help
        return Cause.OVERFLOW
    return Cause.DAILY_QUOTA if _DAILY.search(text) else Cause.RATE_LIMIT


def _the_request(status: int | None, text: str, details: Json) -> Cause | None:
    if status == 413 or _OVERFLOW.search(text):
        return Cause.OVERFLOW
    if _POLICY_CODE.search(str(details.get("code"))):
        return Cause.DECLINED
    if _NEEDS_RESPONSES.search(text):
        return Cause.NEEDS_RESPONSES
    if _NO_TOOLS.search(text) or details.get("param") == "tools":
        return Cause.NO_TOOLS
    return None


def _the_setup(status: int | None, text: str, details: Json) -> Cause | None:
    if _WRONG_MODEL.search(text) or (status == 404 and "model" in text):
        return Cause.WRONG_MODEL
    if status in (404, 405, 501) or details.get("code") == "data_residency_mismatch":
        return Cause.WRONG_ADDRESS
    if status in (401, 403) or _WRONG_KEY.search(text):
        return Cause.WRONG_KEY
    return None


def _is_transient(status: int | None, text: str, details: Json) -> bool:
    if details.get("code") == _UNREADABLE_CALL_CODE:
        return True
    if status is None:
        return "invalid_" not in text and not _FINAL_CODE.search(str(details.get("code")))
    return status in (408, 409) or status >= 500


def _unwrapped(body: object) -> object:
    """Most services send `{"error": ...}`, and Gemini sends a list of those."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        return body["error"]
    return body


def _message(status: int | None, details: Json, error: object) -> str:
    metadata = details.get("metadata")
    upstream = metadata.get("raw", "") if isinstance(metadata, dict) else ""  # OpenRouter passes on the real reason
    message = one_line(f"{details.get('message') or error} {upstream}", 400)
    if message.lower().startswith(("<!doctype", "<html")):
        message = "a web page"
    if details.get("param") not in (None, "", "None"):
        message += f" (parameter {details['param']})"
    return f"HTTP {status}: {message}" if status else message


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(next(filter(None, found.groups()))) if found else None


def _stated_wait(headers: Mapping[str, str], text: str) -> float | None:
    """In seconds. A header may hold milliseconds, seconds or a date, and a body a duration such as `1m4.5s`."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    with suppress(ValueError):
        return max(map(_seconds, _WAIT_IN_THE_BODY.findall(text)))
    return None


def _seconds(duration: str) -> float:
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(r"([\d.]+)(ms|[hms])", duration))


_ADVICE = {
    Cause.NO_CREDIT: "Add credit or choose another --model",
    Cause.DAILY_QUOTA: "The day's quota is used up. Wait for the next day's or choose another --model",
    Cause.DECLINED: "Choose another --model, or name a --fallback-model",
    Cause.UNTRUSTED: "Set REQUESTS_CA_BUNDLE to the file of your organisation's certificates",
    Cause.REJECTED: "See what `cli-engineer doctor` finds or choose another --model",
    Cause.NEEDS_RESPONSES: "Choose a model that its server offers through Chat Completions",
}


def explain_failure(endpoint: Endpoint, error: ModelError, served: Sequence[str] = ()) -> str:
    """`served` names the models that the server lists."""
    return f"{endpoint} failed: {str(error).rstrip('.')}. {_advice(endpoint, error, served)}."


def _advice(endpoint: Endpoint, error: ModelError, served: Sequence[str]) -> str:
    match error.cause:
        case Cause.NO_CREDIT | Cause.DAILY_QUOTA if endpoint.provider.spends_a_plan:
            return f"The plan is used up for now. See when it renews at {PLAN_USAGE_PAGE}, or choose another --model"
        case Cause.WRONG_KEY:
            return _about_the_key(endpoint)
        case Cause.WRONG_MODEL:
            return _about_the_model(endpoint, served)
        case Cause.WRONG_ADDRESS:
            return f"Check the address {endpoint.url}, which should be the base of an API (most end in /v1)"
        case Cause.UNREACHABLE:
            return _about_the_route(endpoint.url)
        case Cause.RATE_LIMIT if error.wait:
            return f"It asks for {error.wait:,.0f} s more. Wait, raise --max-wait or choose another --model"
    return _ADVICE.get(error.cause, "Wait a while or choose another --model")


def _about_the_key(endpoint: Endpoint) -> str:
    provider = endpoint.provider
    if provider.spends_a_plan:
        return "Run `cli-engineer login` with a Plus or Pro account, or set a key such as OPENAI_API_KEY"
    if provider.identity_variables and not endpoint.key:
        return f"Check your profile or your workload's identity, or set {endpoint.key_variable}"
    if provider.cloud_client and not endpoint.key:
        return f"Sign in to your cloud account, and check that it may use {endpoint.model}"
    if endpoint.key_variable:
        return f"{'Check' if endpoint.key else 'Set'} {endpoint.key_variable}, the key for {endpoint.url}"
    return f"Give {endpoint.url} a key, as one of the `endpoints` in your settings"


def _about_the_model(endpoint: Endpoint, served: Sequence[str]) -> str:
    nearest = get_close_matches(endpoint.model, served, n=_MOST_MODELS_NAMED, cutoff=0)
    offer = f" It serves {listed(nearest)}." if nearest else ""
    remedy = f"Run `ollama pull {endpoint.model}` or correct" if endpoint.provider.name == "ollama" else "Correct"
    return f"{endpoint.url} has no model {endpoint.model!r} for you.{offer} {remedy} --model"


def _about_the_route(url: str) -> str:
    if proxy := proxy_for(url):
        return f"Check {proxy} and the address {url}"
    if is_loopback(url):
        return f"Start the server at {url} or fix its address"
    return f"Check your connection and the address {url}"
