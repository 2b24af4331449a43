"""The ways in which a model call fails, by what can be done about them."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from cli_engineer.core.records.usage import NO_USAGE, Usage
from cli_engineer.core.text import one_line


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
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.wait = wait
        """Seconds to wait before trying again, if the service says."""
        self.tokens = tokens
        """The real context window or output limit, if the service says."""
        self.usage = usage or NO_USAGE
        """What the call cost all the same."""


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
