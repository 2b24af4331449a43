"""What the user is told when a model cannot be had."""

from collections.abc import Sequence
from difflib import get_close_matches

from cli_engineer.core.network import is_loopback, proxy_for
from cli_engineer.core.text import listed
from cli_engineer.models.faults import Cause, ModelError
from cli_engineer.models.providers import Endpoint

_ADVICE = {
    Cause.NO_CREDIT: "Add credit or choose another --model",
    Cause.DAILY_QUOTA: "The day's quota is used up. Wait for the next day's or choose another --model",
    Cause.DECLINED: "Choose another --model, or name a --fallback-model",
    Cause.UNTRUSTED: "Set REQUESTS_CA_BUNDLE to the file of your organisation's certificates",
    Cause.REJECTED: "See what `cli-engineer doctor` finds or choose another --model",
    Cause.NEEDS_RESPONSES: "Choose a model that its server offers through Chat Completions",
}
_MOST_MODELS_NAMED = 5


def explain_failure(endpoint: Endpoint, error: ModelError, served: Sequence[str] = ()) -> str:
    """`served` names the models that the server lists."""
    return f"{endpoint} failed: {str(error).rstrip('.')}. {_advice(endpoint, error, served)}."


def _advice(endpoint: Endpoint, error: ModelError, served: Sequence[str]) -> str:
    match error.cause:
        case Cause.WRONG_KEY if endpoint.provider.cloud_client and not endpoint.key:
            return f"Sign in to your cloud account, and check that it may use {endpoint.model}"
        case Cause.WRONG_KEY if endpoint.key_variable:
            return f"{'Check' if endpoint.key else 'Set'} {endpoint.key_variable}, the key for {endpoint.url}"
        case Cause.WRONG_KEY:
            return f"Give {endpoint.url} a key, as one of the `endpoints` in your settings"
        case Cause.WRONG_MODEL:
            return _about_the_model(endpoint, served)
        case Cause.WRONG_ADDRESS:
            return f"Check the address {endpoint.url}, which should be the base of an API (most end in /v1)"
        case Cause.UNREACHABLE:
            return _about_the_route(endpoint.url)
        case Cause.RATE_LIMIT if error.wait:
            return f"It asks for {error.wait:,.0f} s more. Wait, raise --max-wait or choose another --model"
    return _ADVICE.get(error.cause, "Wait a while or choose another --model")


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
