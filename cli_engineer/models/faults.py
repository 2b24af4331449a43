"""Sorts what services answer when they fail by what can be done about it."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import one_line

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceeds the context window|prompt is too long|exceeds? context limit|request_too_large"
    r"|input token count.*exceeds the maximum|maximum context length|exceed_context_size|longer than the context length"
)
_WINDOW = re.compile(r"(?:context length is |'n_ctx': |tokens > |tokens allowed \()(\d+)")
_NO_CREDIT = re.compile(r"insufficient_quota|credit.balance|spend_limit_exceeded|usage_limit_exceeded")
_WRONG_KEY = re.compile(r"api.key not valid|api_key_invalid|invalid_api_key|authentication_error|pass a valid api key")
_LASTING = re.compile(r"model_not_found|_policy|data_residency_mismatch")
_NO_TOOLS = re.compile(r"not support tool|support tool use|enable-auto-tool-choice|tools param requires")


class Cause(Enum):
    PASSING = auto()
    UNREACHABLE = auto()
    EMPTY = auto()
    OVERFLOW = auto()
    NO_TOOLS = auto()
    PARAMETER = auto()
    WRONG_KEY = auto()
    NO_CREDIT = auto()
    REJECTED = auto()


class Fault(Exception):
    def __init__(self, cause: Cause, message: str, *, wait: float | None = None, window: int | None = None) -> None:
        super().__init__(message)
        self.cause, self.wait, self.window = cause, wait, window
        self.usage = Usage()


def classify(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> Fault:
    """`status` is None for an error that arrived inside a 200."""
    error = body[0] if isinstance(body, list) and body else body
    error = error.get("error") or error if isinstance(error, dict) else error
    details = error if isinstance(error, dict) else {"message": error}
    if status is None and isinstance(code := details.get("code"), int):
        status = code
    parameter = f" (parameter {details['param']})" if details.get("param") else ""
    upstream = metadata.get("raw", "") if isinstance(metadata := details.get("metadata"), dict) else ""  # OpenRouter's
    words = one_line(f"{details.get('message') or error} {upstream}", 400) + parameter
    message, everything = f"HTTP {status}: {words}" if status else words, str(error).lower()

    if status == 413 or _OVERFLOW.search(everything):
        stated = _WINDOW.search(everything)
        return Fault(Cause.OVERFLOW, message, window=int(stated[1]) if stated else None)
    if status == 402 or _NO_CREDIT.search(everything):
        return Fault(Cause.NO_CREDIT, message)
    if _LASTING.search(str(details.get("code"))):
        return Fault(Cause.REJECTED, message)
    if status in (401, 403) or _WRONG_KEY.search(everything):
        return Fault(Cause.WRONG_KEY, message)
    if _NO_TOOLS.search(everything) or details.get("param") == "tools":
        return Fault(Cause.NO_TOOLS, message)
    if status in (408, 409, 429) or (status or 0) >= 500 or (status is None and "invalid_" not in everything):
        return Fault(Cause.PASSING, message, wait=_retry_after(headers or {}))
    return Fault(Cause.REJECTED, message)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
