"""The authorisation code flow with PKCE: the browser goes to OpenAI, and comes back to a port of ours with a code."""

import os
import queue
import secrets
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import parse_qsl, urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from cli_engineer.config.account import Account, Tokens
from cli_engineer.core.network import is_loopback
from cli_engineer.core.records.base import Json
from cli_engineer.core.text import one_line
from cli_engineer.errors import ServiceError, UsageError
from cli_engineer.models.chatgpt.tokens import RESOURCE, granted, oauth_client, revoke

_ISSUER = "https://auth.openai.com"
_STAND_IN_VARIABLE = "CHATGPT_TEST_SERVER"
_CLIENT_BEFORE_REGISTRATION = "dynamic_agent_client"
_CALLBACK_PATH = "/auth/callback"
_SCOPE_TO_SPEND_THE_PLAN = "chatgpt.tokens.use.direct"
_SCOPES = f"openid profile email offline_access resource.invoke {_SCOPE_TO_SPEND_THE_PLAN}"

_WAIT_SECONDS = 600
_CLOCK_SKEW_SECONDS = 120
_OR_A_KEY = "Run `cli-engineer login` again with a Plus or Pro account, or set a key such as OPENAI_API_KEY."


class SignIn:
    """One attempt to sign in. It listens for the browser during a `with` block."""

    def __init__(self, another_account: bool = False) -> None:
        self._issuer, self._api_url = _addresses()
        with Account.locked() as stored:
            stored.save()  # which fixes the id of this machine
        self._account = Account(host_id=stored.host_id) if another_account else stored
        self._state, self._nonce, self._verifier = (secrets.token_urlsafe(48) for _ in range(3))
        self._answers = queue.SimpleQueue[dict[str, str]]()
        with _explained():
            self._metadata = _fetch(f"{self._issuer}/.well-known/openid-configuration")

    def __enter__(self) -> Self:
        self._server = _CallbackServer(self)
        self._redirect_uri = f"http://127.0.0.1:{self._server.server_port}{_CALLBACK_PATH}"
        with _explained():
            self.address = self._address()
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def open_a_browser(self) -> None:
        """Some ways of opening one return only when it closes."""
        threading.Thread(target=webbrowser.open, args=(self.address,), daemon=True).start()

    def take(self, address: str) -> bool:
        """Take the address that the browser was sent back to, if it answers this attempt."""
        answer = dict(parse_qsl(address.strip().partition("?")[2]))
        if not secrets.compare_digest(answer.get("state", "").encode(), self._state.encode()):
            return False
        self._answers.put(answer)
        return True

    def cancel(self) -> None:
        self._answers.put({"error": "it was cancelled"})

    def finish(self) -> Account:
        """Wait for the browser, and store what it leads to. Raises EngineerError, and then an earlier sign-in stays."""
        try:
            answer = self._answers.get(timeout=_WAIT_SECONDS)
        except queue.Empty:
            raise UsageError("Nobody signed in within ten minutes. Run `cli-engineer login` again.") from None
        if "code" not in answer:
            reason = one_line(answer.get("error_description") or answer.get("error") or "no code came", 200)
            raise UsageError(f"The sign-in was not completed: {reason.rstrip('.')}. {_OR_A_KEY}")

        client_id = self._issued_client(answer)
        with _explained():
            account = self._exchange(answer["code"], client_id)
        with Account.locked() as earlier:
            account.save()
        if earlier.tokens and earlier.client_id != client_id:
            revoke(earlier.client_id, earlier.tokens)
        return account

    def _address(self) -> str:
        account = self._account
        extras = {"resource": RESOURCE, "nonce": self._nonce, "ext_agent_host_id": account.host_id}
        if account.client_id is None:
            extras["agent_name_hint"] = "CLI Engineer"
        elif account.tokens is None:
            extras["prompt"] = "consent"  # or a permission that was refused last time is not asked for again
        options = {"scope": _SCOPES, "redirect_uri": self._redirect_uri, "code_challenge_method": "S256"}
        with oauth_client(account.client_id or _CLIENT_BEFORE_REGISTRATION, self._issuer, **options) as client:
            url = self._metadata["authorization_endpoint"]
            return str(client.create_authorization_url(url, self._state, self._verifier, **extras)[0])

    def _issued_client(self, answer: dict[str, str]) -> str:
        """The first is stored at once, so that trying again does not register this machine again."""
        known = self._account.client_id
        issued = answer.get("client_id") or known
        if not issued or known not in (None, issued):
            raise _another_account()
        with Account.locked() as stored:
            if stored.client_id is None:
                stored.but(client_id=issued).save()
        return issued

    def _exchange(self, code: str, client_id: str) -> Account:
        token_url = self._metadata["token_endpoint"]
        with oauth_client(client_id, token_url, redirect_uri=self._redirect_uri) as client:
            answer = client.fetch_token(
                token_url, grant_type="authorization_code", code=code, code_verifier=self._verifier, resource=RESOURCE
            )
        identity = self._verified(answer["id_token"], client_id)
        if self._account.subject not in (None, identity["sub"]):
            raise _another_account()
        if _SCOPE_TO_SPEND_THE_PLAN not in answer.get("scope", "").split():
            raise UsageError(f"The use of your ChatGPT plan was not allowed. {_OR_A_KEY}")

        addresses = {"token_url": token_url, "revocation_url": self._metadata.get("revocation_endpoint")}
        tokens = Tokens.model_validate({**granted(answer), **addresses, "api_url": self._api_url})
        email = one_line(identity.get("email") or "")
        return self._account.but(client_id=client_id, subject=identity["sub"], email=email, tokens=tokens)

    def _verified(self, id_token: str, client_id: str) -> Json:
        """Its claims, once its signature, issuer, audience, nonce and times are found right."""
        keys = KeySet.import_key_set({"keys": _fetch(self._metadata["jwks_uri"])["keys"]})
        token = jwt.decode(id_token, keys, algorithms=["RS256"])
        expected: Json = {"iss": {"value": self._issuer}, "aud": {"value": client_id}}
        claims = CodeIDToken(token.claims, token.header, expected, {"nonce": self._nonce, "client_id": client_id})
        claims.validate(leeway=_CLOCK_SKEW_SECONDS)
        return dict(claims)


class _CallbackServer(ThreadingHTTPServer):
    """Listens on a free port of this machine alone."""

    def __init__(self, sign_in: SignIn) -> None:
        super().__init__(("127.0.0.1", 0), _Callback)
        self.sign_in = sign_in


class _Callback(BaseHTTPRequestHandler):
    """Any page could send the browser here, so a request with the wrong `state` ends nothing."""

    server: _CallbackServer

    def do_GET(self) -> None:
        is_taken = urlsplit(self.path).path == _CALLBACK_PATH and self.server.sign_in.take(self.path)
        self.send_response(HTTPStatus.OK if is_taken else HTTPStatus.BAD_REQUEST)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(b"You can go back to CLI Engineer." if is_taken else b"This is not the sign-in under way.")

    def log_message(self, format: str, *args: object) -> None:
        """The request holds the code."""


def _addresses() -> tuple[str, str]:
    """Of the issuer and of the API. Only the real environment can name a stand-in, and only one on this machine."""
    stand_in = os.environ.get(_STAND_IN_VARIABLE)
    if stand_in and not is_loopback(stand_in):
        raise UsageError(f"{_STAND_IN_VARIABLE} has to name a server on this machine. Unset it.")
    return (stand_in, f"{stand_in}/v1") if stand_in else (_ISSUER, RESOURCE)


def _fetch(url: str) -> Json:
    with oauth_client(None, url) as client:
        return dict(client.request("GET", url, withhold_token=True).raise_for_status().json())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except JoseError as error:
        raise ServiceError(f"The ID token is not valid ({error}). Check this machine's clock, and try again.") from None
    except AuthlibBaseError as error:
        raise UsageError(f"OpenAI refused the sign-in ({one_line(str(error), 200)}). {_OR_A_KEY}") from None
    except httpx2.HTTPError as error:
        reason = one_line(str(error), 200)
        raise ServiceError(f"OpenAI's sign-in cannot be reached ({reason}). Check your connection.") from None
    except (LookupError, TypeError, ValueError) as error:
        raise ServiceError(f"OpenAI's answer could not be read ({type(error).__name__}). Try again later.") from None


def _another_account() -> UsageError:
    return UsageError("That is not the account that signed in here before. Run `cli-engineer login --another-account`.")
