"""The one retry policy: whether a failed call is tried again, after how long, and what the user is told if not."""

import random

from cli_engineer.models.faults import Cause, Fault
from cli_engineer.models.providers import Endpoint

THEN_RESUME = ", then run `cli-engineer resume`"

_FEW_RETRIES = 2
_FIRST_BACKOFF = 0.5  # seconds
_LONGEST_BACKOFF = 60
_LONGEST_STATED_WAIT = 900


def retry_delay(fault: Fault, times: int, retries: int, has_answered: bool) -> float | None:
    """Seconds to wait before trying again, or None to give up.

    `times` counts this call's faults of the same cause, `retries` is the setting, and `has_answered` says whether the
    endpoint has ever given a reply.
    """
    is_left_out_now = fault.cause in (Cause.PARAMETER, Cause.NO_IMAGES)
    if is_left_out_now or (fault.cause is Cause.NO_TOOLS and times == 1):
        return 0
    if times > _retries_allowed(fault.cause, retries, has_answered):
        return None
    if fault.wait is not None:
        return fault.wait if fault.wait <= _LONGEST_STATED_WAIT else None
    backoff = min(_FIRST_BACKOFF * 2.0 ** (times - 1), _LONGEST_BACKOFF)
    return backoff * random.uniform(0.75, 1.25)


def explain_failure(endpoint: Endpoint, fault: Fault) -> str:
    match fault.cause:
        case Cause.WRONG_KEY:
            advice = f"Check {endpoint.provider.key_variable or 'that the server needs no key'}"
        case Cause.NO_CREDIT:
            advice = "Add credit or choose another --model"
        case Cause.UNREACHABLE:
            advice = f"Start the server at {endpoint.url} or fix its address"
        case Cause.REJECTED:
            advice = "Check --model and --base-url"
        case _:
            advice = "Wait a while or choose another --model"
    return f"{endpoint} failed: {str(fault).rstrip('.')}. {advice}{THEN_RESUME}."


def _retries_allowed(cause: Cause, retries: int, has_answered: bool) -> int:
    match cause:
        case Cause.TRANSIENT:
            return retries
        case Cause.UNREACHABLE if has_answered:
            return retries
        case Cause.UNREACHABLE | Cause.EMPTY:  # the address is probably wrong, or the model has nothing to say
            return min(retries, _FEW_RETRIES)
    return 0
