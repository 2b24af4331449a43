"""Obtains, renews and revokes the tokens of a sign-in. Authlib speaks OAuth."""

import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import httpx2

from cli_engineer.config.account import Account, Tokens
from cli_engineer.core.network import route_to
from cli_engineer.core.text import one_line
from cli_engineer.models.errors import Cause, ModelError

if TYPE_CHECKING:
    from authlib.integrations.httpx_client import OAuth2Client

RESOURCE = "https://api.openai.com/v1"

_TIMEOUT_SECONDS = 30
_USUAL_LIFETIME_SECONDS = 3600
_PART_OF_A_LIFETIME_USED = 0.9
_CODES_OF_A_DEAD_TOKEN = (
    "invalid_grant",
    "invalid_client",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
)


def oauth_client(client_id: str | None, url: str, **options: Any) -> "OAuth2Client":
    """A public client, which has no secret, for the server at this address."""
    from authlib.integrations.httpx_client import OAuth2Client

    transport = httpx2.HTTPTransport(**route_to(url))
    return OAuth2Client(client_id, transport=transport, timeout=_TIMEOUT_SECONDS, **options)


def granted(answer: Mapping[str, Any]) -> dict[str, object]:
    """The fields of Tokens that an answer of the token endpoint sets."""
    lifetime = float(answer.get("expires_in") or _USUAL_LIFETIME_SECONDS)
    return {
        "access": answer["access_token"],
        "refresh": answer["refresh_token"],
        "refresh_at": time.time() + lifetime * _PART_OF_A_LIFETIME_USED,
    }


class PlanAuth(httpx2.Auth):
    """Gives each request the latest access token, and a new one if the service turns that down."""

    def __init__(self) -> None:
        self._subject = Account.stored().subject

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        token = self._access_token()
        request.headers["Authorization"] = f"Bearer {token}"
        response = yield request
        if response.status_code == httpx2.codes.UNAUTHORIZED:
            request.headers["Authorization"] = f"Bearer {self._access_token(refused=token)}"
            yield request

    def _access_token(self, refused: str | None = None) -> str:
        """A refresh token works once, so whoever gets the lock second takes what the first has stored."""
        with Account.locked() as account:
            tokens = account.tokens
            if tokens is None:
                raise ModelError(Cause.WRONG_KEY, "you are signed out")
            if account.subject != self._subject:
                raise ModelError(Cause.WRONG_KEY, "another account has signed in since this began")
            if tokens.access != refused and tokens.are_fresh:
                return tokens.access
            try:
                return _refreshed(account, tokens).access
            except ModelError as error:
                if error.cause is Cause.TRANSIENT and tokens.access != refused:
                    return tokens.access  # it may have a few minutes left
                raise


def _refreshed(account: Account, tokens: Tokens) -> Tokens:
    """Only a refusal for good ends the sign-in. After any other failure the tokens stay, for the next try."""
    from authlib.common.errors import AuthlibBaseError

    try:
        with oauth_client(account.client_id, tokens.token_url) as client:
            answer = client.refresh_token(tokens.token_url, tokens.refresh, resource=RESOURCE)
        tokens = tokens.but(**granted(answer))
    except (AuthlibBaseError, httpx2.HTTPError, LookupError, ValueError) as error:
        reason = one_line(str(error), 200)
        if isinstance(error, AuthlibBaseError) and any(code in str(error.error) for code in _CODES_OF_A_DEAD_TOKEN):
            account.but(tokens=None).save()
            raise ModelError(Cause.WRONG_KEY, f"the sign-in has ended ({reason})") from None
        raise ModelError(Cause.TRANSIENT, f"the sign-in could not be renewed ({reason})") from None
    account.but(tokens=tokens).save()
    return tokens


def revoke(client_id: str | None, tokens: Tokens) -> bool:
    """Whether OpenAI has confirmed it."""
    if tokens.revocation_url:
        with suppress(httpx2.HTTPError), oauth_client(client_id, tokens.revocation_url) as client:
            return bool(client.revoke_token(tokens.revocation_url, tokens.refresh, "refresh_token").is_success)
    return False
