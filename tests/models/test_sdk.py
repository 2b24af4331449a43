"""OpenAI's SDK sends the requests. It retries nothing, takes nothing from the environment unasked, and loads late."""

import subprocess
import sys

import pytest
from support.providers import OWN_KEY
from support.replies import APPROVE, ONE, WHOLE
from support.service import Reply, error
from support.user import KEY
from support.wire import delta


@pytest.mark.parametrize("spec", ["openai:gpt-5", "groq:m"], ids=["Responses", "Chat Completions"])
def test_requests_are_the_sdks(user, run_on, spec):
    run_on(spec, key="GROQ_API_KEY")
    assert {request.headers["user-agent"].partition("/")[0] for request in user.service.requests} == {"OpenAI"}


def test_only_the_gateway_tries_again(user):
    model = user.script(planner=error(500, headers={"retry-after-ms": "1", "x-should-retry": "true"}))
    user.sets(CLI_ENGINEER_RETRIES="1")
    assert (user.builds().code, len(model.requests)) == (3, 2)


def test_openais_own_variables_reach_openai(user, run_on):
    user.sets(OPENAI_PROJECT_ID="", OPENAI_ADMIN_KEY="sk-admin-0123456789")
    run_on("openai:gpt-5")
    sent = user.service.requests[0].headers
    assert (sent["authorization"], sent["openai-organization"], sent["x-private"]) == (
        f"Bearer {KEY}",
        "org-private",
        "1",
    )
    assert "openai-project" not in sent and "sk-admin" not in str(sent)


def test_they_reach_no_other_service_and_hide_none_of_its_own_headers(user):
    custom = "authorization: Bearer private\nx-team: private\nX-Other: private"
    user.sets(OPENAI_CUSTOM_HEADERS=custom, OPENAI_PROJECT_ID="private", OPENAI_ADMIN_KEY="private", WORK_KEY=OWN_KEY)
    endpoint = f'{{url = "{user.service.url}", key_variable = "WORK_KEY", headers = {{X-Team = "ours"}}}}'
    user.has({"mine.toml": f"[cli-engineer.endpoints]\nwork = {endpoint}\n"})
    model = user.script(planner=ONE, executor=WHOLE, judge=APPROVE)
    assert user.builds("-c", "mine.toml", "--reviewer-model", "work:judge").code == 0
    sent = model.asked("judge")[0].headers
    assert (sent["authorization"], sent["x-team"]) == (f"Bearer {OWN_KEY}", "ours") and "private" not in str(sent)


def test_an_event_with_no_data_is_passed_over(user):
    rest = b'data:\n\ndata: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n'
    model = user.script(planner=Reply(events=[delta(content=ONE)], then=rest), executor=WHOLE)
    assert (user.builds().code, len(model.asked("planner"))) == (0, 1)


@pytest.mark.parametrize("words", [["--help"], ["runs"], ["show"], ["diff"]], ids=" ".join)
def test_a_command_that_asks_no_model_never_imports_it(user, words):
    user.script(planner=ONE, executor=WHOLE)
    user.builds()
    program = [sys.executable, "-X", "importtime", "-m", "cli_engineer", *words]
    done = subprocess.run(program, capture_output=True, text=True)
    assert done.returncode == 0 and "typer" in done.stderr and "openai" not in done.stderr
