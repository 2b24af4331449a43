"""Sorts the errors that services give by what can be done about them."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.usage import NO_USAGE, Usage
from cli_engineer.core.text import one_line

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceeds the context window|prompt is too long|exceeds? context limit|request_too_large"
    r"|input token count.*exceeds the maximum|maximum context length|exceed_context_size|longer than the context length"
)
_STATED_WINDOW = re.compile(r"(?:context length is |'n_ctx': |tokens > |tokens allowed \()(\d+)")
_NO_CREDIT = re.compile(r"insufficient_quota|credit.balance|spend_limit_exceeded|usage_limit_exceeded")
_WRONG_KEY = re.compile(r"api.key not valid|api_key_invalid|invalid_api_key|authentication_error|pass a valid api key")
_PERMANENT_CODE = re.compile(r"model_not_found|_policy|data_residency_mismatch")
_NO_TOOLS = re.compile(r"not support tool|support tool use|enable-auto-tool-choice|tools param requires")


class Cause(Enum):
    """Why a model call failed."""

    TRANSIENT = auto()
    """A rate limit, a server error or a broken stream. Trying again may help."""
    UNREACHABLE = auto()
    EMPTY = auto()
    """The reply had nothing in it."""
    OVERFLOW = auto()
    """The request does not fit the context window."""
    NO_TOOLS = auto()
    """The model has no native function calls."""
    NO_IMAGES = auto()
    """The model cannot be sent pictures."""
    PARAMETER = auto()
    """An optional parameter was refused, and is left out from now on."""
    WRONG_KEY = auto()
    NO_CREDIT = auto()
    REJECTED = auto()
    """The service will not take this request, however often it is sent."""


class Fault(Exception):
    """One model call failed."""

    def __init__(
        self,
        cause: Cause,
        message: str,
        *,
        wait: float | None = None,
        window: int | None = None,
        usage: Usage = NO_USAGE,
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.wait = wait
        """Seconds to wait before trying again, if the service says."""
        self.window = window
        """The real context window, if the service says."""
        self.usage = usage
        """What the call cost all the same."""


def unfinished_stream() -> Fault:
    return Fault(Cause.TRANSIENT, "the stream ended before the reply did")


@contextmanager
def reading_a_stream() -> Iterator[None]:
    """A chunk that lacks a field, or has one of the wrong type, is a fault of the service."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise Fault(Cause.TRANSIENT, f"the service sent a malformed reply ({one_line(str(error), 100)})") from error


def classify(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> Fault:
    """`status` is the HTTP status, or None for an error that arrived inside a 200."""
    error = _unwrapped(body)
    details: Json = error if isinstance(error, dict) else {"message": error}
    if status is None and isinstance(details.get("code"), int):
        status = details["code"]
    message = _message(status, details, error)
    text = str(error).lower()

    if status == 413 or _OVERFLOW.search(text):
        stated = _STATED_WINDOW.search(text)
        return Fault(Cause.OVERFLOW, message, window=int(stated[1]) if stated else None)
    if status == 402 or _NO_CREDIT.search(text):
        return Fault(Cause.NO_CREDIT, message)
    if _PERMANENT_CODE.search(str(details.get("code"))):
        return Fault(Cause.REJECTED, message)
    if status in (401, 403) or _WRONG_KEY.search(text):
        return Fault(Cause.WRONG_KEY, message)
    if _NO_TOOLS.search(text) or details.get("param") == "tools":
        return Fault(Cause.NO_TOOLS, message)
    if _is_transient(status, text):
        return Fault(Cause.TRANSIENT, message, wait=_retry_after(headers or {}))
    return Fault(Cause.REJECTED, message)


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
    if details.get("param"):
        message += f" (parameter {details['param']})"
    return f"HTTP {status}: {message}" if status else message


def _is_transient(status: int | None, text: str) -> bool:
    if status is None:
        return "invalid_" not in text
    return status in (408, 409, 429) or status >= 500


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds, from a header that may hold milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
