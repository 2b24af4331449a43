"""Signing in with ChatGPT, and spending that plan."""

import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from support.chatgpt import MODEL, SCOPES
from support.providers import LOOKS
from support.replies import APPROVE, ONE, WHOLE, command
from support.screen import terminal
from support.service import Reply, error
from support.user import KEY

from cli_engineer.config.account import Account

USED_UP = "subscription_sharing_usage_limit_exceeded"


def says(user, name, *words):
    with user.spawns(name, *words) as process:
        return process.wait(60), process.stderr.read()


def stored_file():
    return Path.home() / ".config/cli-engineer/chatgpt/credentials.json"


def time_passes():
    account = Account.stored()
    account.but(tokens=account.tokens.but(refresh_at=0)).save()


def script(user, *replies):
    return user.script(**{MODEL: list(replies or [ONE, WHOLE, APPROVE])})


@pytest.fixture
def signed_in(user, openai):
    code, said = says(user, "login")
    assert code == 0 and "Signed in as ada@example.invalid" in said, said
    return openai


def test_a_run_outlives_its_access_token_and_ends_ready(user, signed_in):
    def an_hour_later(request):
        signed_in.access_tokens.clear()
        time_passes()
        return LOOKS

    model = script(user, ONE, an_hour_later, WHOLE, APPROVE)
    out = user.builds()
    assert out.json["status"] == "ready" and out.json["usage"]["cost"] is None
    assert signed_in.refreshes == 1 and not model.rejected
    assert f"chatgpt:{MODEL} spends the ChatGPT plan of ada@example.invalid." in str(out.events())
    assert out.events("api_call_started")[0]["window"] == 150_000
    assert stored_file().stat().st_mode & 0o777 == 0o600 and stored_file().parent.stat().st_mode & 0o777 == 0o700


def test_a_token_that_is_turned_down_early_is_renewed(user, signed_in):
    signed_in.access_tokens.clear()
    model = script(user)
    assert user.builds().code == 0 and (signed_in.refreshes, len(model.rejected)) == (1, 1)


def test_an_outage_at_a_refresh_does_not_end_the_sign_in(user, signed_in):
    time_passes()
    signed_in.outage = 2
    script(user)
    assert user.builds().code == 0 and signed_in.refreshes == 1


def test_a_refresh_token_that_was_used_elsewhere_stops_the_run_until_the_next_login(user, signed_in):
    time_passes()
    signed_in.refresh_tokens.clear()
    script(user)
    out = user.builds()
    assert out.code == 3 and "`cli-engineer login`" in out.json["summary"]
    assert signed_in.reuses == 1 and Account.stored().tokens is None
    assert says(user, "login")[0] == 0 and user.types("resume").code == 0


def test_processes_refresh_one_at_a_time(user, signed_in):
    time_passes()
    program = (
        "import httpx2, sys; from cli_engineer.models.chatgpt.tokens import PlanAuth; print(flush=True); input();"
        "print(next(PlanAuth().auth_flow(httpx2.Request('GET', '/'))).headers['Authorization'])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert {process.communicate()[0] for process in processes} == {f"Bearer {signed_in.issued[2]}\n"}
    assert (signed_in.refreshes, signed_in.reuses) == (1, 0)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"claims": {"nonce": "another"}}, "ID token is not valid"),
        ({"claims": {"aud": "another"}}, "ID token is not valid"),
        ({"claims": {"iss": "https://example.invalid"}}, "ID token is not valid"),
        ({"claims": {"exp": 1}}, "ID token is not valid"),
        ({"key": "forged"}, "ID token is not valid"),
        ({"scopes": SCOPES.rpartition(" ")[0]}, "OPENAI_API_KEY"),
        ({"callback": {"code": None, "error": "access_denied"}}, "not completed: access_denied"),
    ],
    ids=["nonce", "audience", "issuer", "expired", "signature", "scope", "denied"],
)
def test_a_wrong_answer_signs_nobody_in(user, openai, fault, words):
    vars(openai).update(fault)
    code, said = says(user, "login")
    assert code in (2, 3) and words in said and Account.stored().tokens is None


def test_with_no_browser_the_address_is_pasted_and_a_wrong_state_ends_nothing(user, openai):
    user.sets(BROWSER=None)
    with terminal(user, "login") as (screen, process):
        screen.shows("paste that page's address here")
        back = openai.way_back(re.search(r"http\S+", screen.all)[0])
        forged = back.replace("state=", "state=x")
        with pytest.raises(urllib.error.HTTPError, match="400"):
            urllib.request.urlopen(forged)
        screen.types(f"{forged}\n")
        screen.answers("not this sign-in's address", f"{back}\n")
        screen.shows("Signed in as")
        assert process.wait(30) == 0


def test_logout_revokes_and_the_next_login_keeps_the_registration(user, signed_in):
    assert says(user, "logout") == (0, "Signed out of ada@example.invalid.\n")
    assert not signed_in.refresh_tokens and signed_in.issued[1] not in stored_file().read_text()
    out = user.builds("--model", "chatgpt:")
    assert out.code == 2 and "cli-engineer login" in out.err + out.out
    assert says(user, "logout") == (0, "Nobody is signed in.\n") and says(user, "login")[0] == 0
    first, second = signed_in.authorisations
    assert second["client_id"] == "client_ada" and second["ext_agent_host_id"] == first["ext_agent_host_id"]


def test_another_account_has_to_be_asked_for(user, signed_in):
    signed_in.person = "bob"
    code, said = says(user, "login")
    assert code == 2 and "--another-account" in said and Account.stored().email == "ada@example.invalid"
    assert says(user, "login", "--another-account")[0] == 0 and Account.stored().email == "bob@example.invalid"
    assert list(signed_in.refresh_tokens.values()) == ["client_bob"]


@pytest.mark.parametrize(
    "refusal",
    [
        error(429, code=USED_UP),
        Reply(events=[{"type": "response.failed", "response": {"error": {"code": USED_UP, "message": "no"}}}]),
    ],
    ids=["status", "stream"],
)
def test_a_plan_that_is_used_up_stops_the_run_so_that_it_can_be_resumed(user, signed_in, refusal):
    model = script(user, ONE, refusal, WHOLE, APPROVE)
    out = user.builds()
    assert out.code == 3 and "chatgpt.com/settings/usage" in out.json["summary"] and len(model.requests) == 2
    assert user.types("resume").code == 0 and len(model.requests) == 4


def test_a_plan_has_no_price_but_a_token_budget_works(user, signed_in):
    model = script(user)
    out = user.builds("--max-cost", "1")
    assert out.code == 2 and "no price to go by" in out.err + out.out and not model.requests
    assert user.builds("--max-tokens", "40000").code == 0 and not model.rejected


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]], ids=["confined", "unconfined"])
def test_no_token_reaches_a_journal_or_a_prompt(user, signed_in, sandbox):
    def after_a_refresh(request):
        time_passes()
        return error(500, f"Something is wrong with {request.headers['authorization']}")

    reads = command(f"cat {stored_file().parent}/cred*")
    model = script(user, ONE, after_a_refresh, reads, WHOLE, APPROVE)
    out = user.builds(*sandbox)
    written = [file.read_text(errors="replace") for file in out.run_dir.rglob("*") if file.is_file()]
    seen = "".join([out.out, out.err, *written, *(json.dumps(request.body) for request in model.requests)])
    assert out.code == 0 and len(signed_in.issued) == 4 and not any(token in seen for token in signed_in.issued)
    assert ("client_ada" in seen) == bool(sandbox)


def test_nothing_in_a_project_sends_the_tokens_elsewhere(user, signed_in):
    elsewhere = f"{user.service.root}/elsewhere"
    user.has({".env": f"OPENAI_BASE_URL={elsewhere}\nCHATGPT_TEST_SERVER={elsewhere}\n"})
    user.sets(CHATGPT_TEST_SERVER=None)
    time_passes()
    model = script(user)
    assert user.builds("--model", "chatgpt").code == 0
    assert {request.path for request in model.requests} == {"/v1/responses"}
    out = user.builds("--model", "chatgpt", "--base-url", elsewhere)
    assert out.code == 2 and "Leave out --base-url" in out.err + out.out


def test_a_stand_in_has_to_be_on_this_machine(user, openai):
    user.sets(CHATGPT_TEST_SERVER="https://example.invalid")
    assert says(user, "login") == (2, "CHATGPT_TEST_SERVER has to name a server on this machine. Unset it.\n")


def test_a_key_comes_first_and_gets_no_token(user, signed_in):
    user.sets(OPENAI_API_KEY=KEY, OPENAI_BASE_URL=user.service.url)
    model = user.script(own=[ONE, WHOLE], **{MODEL: APPROVE})
    assert user.builds("--model", "own", "--reviewer-model", "chatgpt").code == 0
    assert {request.headers["authorization"] for request in model.asked("own")} == {f"Bearer {KEY}"}
    assert {request.headers["authorization"] for request in model.asked(MODEL)} == {f"Bearer {signed_in.issued[0]}"}


def test_a_terminal_may_sign_in_rather_than_download(user, openai):
    script(user)
    with terminal(user, "build a small thing", "--new", kind="dumb") as (screen, process):
        screen.answers("Which?", "2\n")
        screen.shows("Ready")
        assert process.wait(60) == 0 and re.search(r"Download \S+ \([\d.]+ GB\)", screen.all)


def test_a_script_is_not_asked(user, openai):
    out = user.builds()
    assert "Which?" not in out.err and not openai.authorisations and out.code != 0  # there is no hub to download from


def test_ctrl_c_ends_the_wait_for_the_browser(user, openai):
    user.sets(BROWSER=None)
    with terminal(user, "login") as (screen, process):
        screen.answers("paste that page's address here", "\x03")
        assert process.wait(30) == 130 and Account.stored().tokens is None


def test_doctor_tries_the_plan(user, signed_in):
    script(user, "OK")
    assert f"chatgpt:{MODEL} answers" in user.types("doctor").out and not user.service.rejected
