"""OpenAI's sign-in on loopback, and the rules that it documents for calls on a ChatGPT plan."""

import base64
import hashlib
import json
import secrets
import sys
import threading
import time
from functools import cache
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

from support.service import Reply, error

RESOURCE = "https://api.openai.com/v1"
SCOPES = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"
MODEL = "gpt-6-plan"
UNSUPPORTED = {
    *("background", "conversation", "max_output_tokens", "max_tool_calls", "metadata", "moderation", "multi_agent"),
    *("prompt", "prompt_cache_retention", "safety_identifier", "temperature", "top_logprobs", "top_p", "truncation"),
    *("user", "previous_response_id"),
}
BROWSER = f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n"


@cache
def signing_key(name):
    return RSAKey.generate_key(2048, {"kid": "1"})


class OpenAI:
    """Adds its pages to a Service. A test changes the attributes to make it misbehave."""

    def __init__(self, service):
        self.root = service.root
        self.person, self.scopes, self.lifetime = "ada", SCOPES, 3600
        self.claims, self.callback, self.key, self.outage = {}, {}, "right", 0
        self.authorisations, self.issued, self.refreshes, self.reuses = [], [], 0, 0
        self.codes, self.access_tokens, self.refresh_tokens = {}, set(), {}
        self._lock = threading.Lock()
        names = {"authorization_endpoint": "authorize", "token_endpoint": "token", "revocation_endpoint": "revoke"}
        service.pages |= {
            "/.well-known/openid-configuration": {
                "issuer": self.root,
                "jwks_uri": f"{self.root}/keys",
                **{field: f"{self.root}/{name}" for field, name in names.items()},
            },
            "/keys": {"keys": [signing_key("right").as_dict(private=False)]},
            "/v1/models": {
                "models": [
                    {"slug": "gpt-hidden", "visibility": "hide"},
                    {"slug": MODEL, "visibility": "list", "context_window": 150_000},
                ]
            },
        }
        service.forms |= {"/authorize": self._authorise, "/token": self._token, "/revoke": self._revoke}
        service.rules = self._rejection

    def way_back(self, address):
        """Where a browser ends up from the address that `login` gives."""
        return self._authorise(dict(parse_qsl(urlsplit(address).query))).headers["Location"]

    def _authorise(self, query):
        self.authorisations.append(query)
        is_new = query["client_id"] == "dynamic_agent_client"
        assert ("agent_name_hint" in query) == is_new and query["ext_agent_host_id"].startswith("urn:uuid:")
        assert (query["response_type"], query["code_challenge_method"]) == ("code", "S256")
        assert (query["resource"], query["scope"]) == (RESOURCE, SCOPES)
        back = urlsplit(query["redirect_uri"])
        assert (back.scheme, back.hostname, back.path) == ("http", "127.0.0.1", "/auth/callback")
        code, client = secrets.token_hex(8), f"client_{self.person}"
        self.codes[code] = {**query, "client_id": client}
        answer = {"code": code, "state": query["state"], "client_id": client, **self.callback}
        answer = {name: value for name, value in answer.items() if value}
        return Reply(status=302, body={}, headers={"Location": f"{query['redirect_uri']}?{urlencode(answer)}"})

    def _token(self, form):
        assert form["resource"] == RESOURCE and "client_secret" not in form
        if form["grant_type"] == "refresh_token":
            return self._refresh(form)
        asked = self.codes.pop(form["code"])
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        assert challenge.decode() == asked["code_challenge"]
        assert (form["client_id"], form["redirect_uri"]) == (asked["client_id"], asked["redirect_uri"])
        now = int(time.time())
        claims = {"iss": self.root, "aud": form["client_id"], "iat": now, "exp": now + 600, "nonce": asked["nonce"]}
        claims |= {"sub": self.person, "email": f"{self.person}@example.invalid", **self.claims}
        return self._issue(form, id_token=jwt.encode({"alg": "RS256", "kid": "1"}, claims, signing_key(self.key)))

    def _refresh(self, form):
        time.sleep(0.2)  # long enough for another process to come with the same token
        with self._lock:
            if self.outage:
                self.outage -= 1
                return error(503)
            if self.refresh_tokens.pop(form["refresh_token"], None) != form["client_id"]:
                self.reuses += 1
                return error(401, "It has been used.", code="refresh_token_reused")
            self.refreshes += 1
            return self._issue(form)

    def _issue(self, form, **more):
        access, refresh = f"at-{secrets.token_hex(16)}", f"rt-{secrets.token_hex(16)}"
        self.issued += [access, refresh]
        self.access_tokens.add(access)
        self.refresh_tokens[refresh] = form["client_id"]
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
        return Reply(body={**tokens, "expires_in": self.lifetime, "scope": self.scopes, **more})

    def _revoke(self, form):
        return Reply(body={}) if self.refresh_tokens.pop(form["token"], None) == form["client_id"] else error(400)

    def _rejection(self, request):
        body = request.body
        if request.path != "/v1/responses":
            return None
        if request.headers["authorization"].removeprefix("Bearer ") not in self.access_tokens:
            return error(401, "The token has expired.", code="token_expired")
        calls = [item for item in body["input"] if item.get("type") == "function_call" and "id" not in item]
        is_allowed = (
            (body["store"], body["stream"]) == (False, True)
            and not UNSUPPORTED & set(body)
            and all(item.get("role") != "system" for item in body["input"])
            and all(tool["type"] == "namespace" and tool["description"] for tool in body.get("tools", []))
            and all("namespace" in call for call in calls)
        )
        return None if is_allowed else error(400, json.dumps(list(body)), code="subscription_sharing_unsupported")
