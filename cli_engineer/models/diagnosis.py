"""Tells from a service's error what its cause is. Few services have codes for that, so this reads words."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from cli_engineer.core.records.base import Json
from cli_engineer.core.text import one_line
from cli_engineer.models.faults import Cause, ModelError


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
    r"no connected db",  # LiteLLM's, for any key but its master key
)
_WRONG_MODEL = _any_of(
    r"(model|deployment)_?not_?found|(invalid|unknown|no such|not a valid).model",
    r"model\b.{,80}(not (found|exist)|is invalid)|supported api model names",
)
_POLICY_CODE = re.compile(r"_policy|content_filter|invalid_prompt")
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
    return ModelError(cause, message, wait=wait, tokens=_number(_STATED_WINDOW, text))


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
        return "invalid_" not in text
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
