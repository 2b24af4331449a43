"""The one retry policy: whether a failed call is tried again, and after how long."""

import random
from collections import Counter

from cli_engineer.config.settings import Settings
from cli_engineer.models.faults import Cause, ModelError

_FEW_RETRIES = 2
# How often a call is sent again at once, having been changed to suit the service.
_CORRECTIONS = {
    Cause.PARAMETER: 10,
    Cause.OUTPUT_LIMIT: 3,
    Cause.NO_IMAGES: 1,
    Cause.NO_TOOLS: 1,
    Cause.NEEDS_RESPONSES: 1,
}

# In seconds:
_FIRST_BACKOFF = 0.5
_FIRST_BACKOFF_FOR_A_QUOTA = 2  # so that the default number of retries outlasts a minute
_LONGEST_BACKOFF = 60


class Retries:
    """The faults of one call so far, and the time that it has spent waiting."""

    def __init__(self, settings: Settings) -> None:
        self._retries = settings.retries
        self._time_left = settings.max_wait
        self._times = Counter[Cause]()

    def is_the_first(self, cause: Cause) -> bool:
        return self._times[cause] == 1

    def delay_after(self, error: ModelError, has_answered: bool) -> float | None:
        """Seconds to wait, or None to give up. `has_answered` says whether the endpoint has ever given a reply."""
        self._times[error.cause] += 1
        times = self._times[error.cause]
        if error.cause in _CORRECTIONS:
            return 0 if times <= _CORRECTIONS[error.cause] else None

        if times <= self._allowed(error.cause, has_answered):
            delay = _backoff(error.cause, times) if error.wait is None else error.wait
        elif error.cause is Cause.RATE_LIMIT and error.wait is not None and self._retries:
            delay = max(
                error.wait, _backoff(error.cause, times - self._retries)
            )  # it is up, and says when to come back
        else:
            return None
        self._time_left -= delay
        return delay if self._time_left >= 0 else None

    def _allowed(self, cause: Cause, has_answered: bool) -> int:
        match cause:
            case Cause.TRANSIENT | Cause.RATE_LIMIT:
                return self._retries
            case Cause.UNREACHABLE if has_answered:
                return self._retries
            case Cause.UNREACHABLE | Cause.EMPTY:  # the address is probably wrong, or the model has nothing to say
                return min(self._retries, _FEW_RETRIES)
        return 0


def _backoff(cause: Cause, times: int) -> float:
    first = _FIRST_BACKOFF_FOR_A_QUOTA if cause is Cause.RATE_LIMIT else _FIRST_BACKOFF
    doublings = min(times - 1, 10)
    return min(first * 2.0**doublings, _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)
