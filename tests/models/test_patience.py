"""Quotas, refusals, and mistakes that no wait would mend."""

import pytest
from support.replies import APPROVE, ONE, WHOLE
from support.service import Reply, error
from support.wire import delta

from cli_engineer.config.settings import Settings
from cli_engineer.models.errors import Cause, ModelError
from cli_engineer.models.gateway import Retries


def googles(quota, delay):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": delay}]
    return Reply(status=429, body=[{"error": {"code": 429, "message": "You exceeded your quota.", "details": details}}])


BY_THE_MINUTE = googles("GenerateRequestsPerMinutePerProjectPerModel", "0.2s")


def delays(fault):
    retries = Retries(Settings())
    return list(iter(lambda: retries.delay_after(fault, has_answered=True), None))


def test_a_stated_wait_is_obeyed_as_often_as_it_comes_up_to_the_limit():
    assert delays(ModelError(Cause.RATE_LIMIT, "", wait=100)) == [100] * 9
    assert 800 < sum(delays(ModelError(Cause.RATE_LIMIT, "", wait=0))) <= 900


def test_an_unstated_wait_outlasts_a_minutes_quota():
    assert 60 < sum(delays(ModelError(Cause.RATE_LIMIT, ""))) < 160


@pytest.mark.parametrize("fault", [BY_THE_MINUTE, error(402, "In-flight budget", headers={"Retry-After": "0.2"})])
def test_a_passing_quota_is_waited_out_visibly(user, fault):
    user.sets(CLI_ENGINEER_RETRIES="2")
    user.script(planner=[fault] * 3 + [ONE], executor=WHOLE)
    out = user.builds()
    assert out.code == 0 and [event["wait"] for event in out.events("api_call_retried")][:2] == [0.2, 0.2]
    assert "waiting 0.2 s" in out.err and out.err.count("waits, for up to 900 s (--max-wait)") == 1


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (googles("GenerateRequestsPerDayPerProjectPerModel", "34s"), "The day's quota is used up"),
        (error(429, headers={"Retry-After": "3600"}), "It asks for 3,600 s more. Wait, raise --max-wait"),
    ],
)
def test_a_long_quota_stops_at_once_and_can_be_resumed(user, fault, told):
    model = user.script(planner=ONE, executor=[fault, WHOLE])
    out = user.builds()
    assert (out.code, len(model.requests)) == (3, 2) and told in out.err
    assert (user.types("resume").code, len(model.asked("planner"))) == (0, 1)


def test_openrouter_is_asked_for_no_more_than_the_credit_covers(run_on, service):
    def rules(request):
        return error(402, "You can only afford 9000.") if request.body["max_tokens"] > 9000 else None

    run_on("openrouter:some/model", rules, key="OPENROUTER_API_KEY")
    assert [request.body["max_tokens"] for request in service.rejected] == [32_000]


REFUSALS = {
    "anthropic": [
        {"type": "message_start", "message": {"usage": {"input_tokens": 700}}},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "refusal", "stop_details": {"category": "cyber", "explanation": "Not this."}},
        },
        {"type": "message_stop"},
    ],
    "openai": [
        {
            "type": "response.completed",
            "response": {
                "output": [{"type": "message", "content": [{"type": "refusal", "refusal": "Not this."}]}],
                "usage": {"input_tokens": 700, "output_tokens": 0},
            },
        }
    ],
    "groq": [delta(refusal="Not this."), delta("stop"), {"choices": [], "usage": {"prompt_tokens": 700}}],
}


@pytest.mark.parametrize("provider", REFUSALS)
def test_a_refusal_keeps_its_reason_and_its_cost_and_goes_to_the_fallback(user, run_on, service, provider):
    user.has({"prices.toml": "[cli-engineer.prices]\nm = {input = 1000, output = 0}\n"})
    key = None if provider == "openai" else f"{provider.upper()}_API_KEY"
    out = run_on(
        f"{provider}:m", key=key, script=[Reply(events=REFUSALS[provider])], words=("-c", "prices.toml"), code=3
    )
    assert "Not this." in out.err and "--fallback-model" in out.err and "--base-url" not in out.err
    assert (len(service.requests), out.json["usage"]["cost"]) == (1, pytest.approx(0.7))

    service.scripts["spare"] = [ONE, WHOLE, APPROVE]
    resumed = user.types("resume", "--fallback-model", f"{provider}:spare")
    assert resumed.code == 0 and f"Not this.). {provider}:spare takes over" in resumed.out


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (error(404, "The model does not exist"), "has no model 'planner' for you. It serves planner-2"),
        (error(404, "Not Found"), "Check the address http://127.0.0.1:"),
        (Reply(events=[], headers={"Content-Type": "text/html"}, then=b"<html>Hello</html>"), "was a web page"),
        (error(401), "Check OPENAI_API_KEY, the key for http://127.0.0.1:"),
    ],
)
def test_a_wrong_model_address_or_key_is_named_at_once_and_no_fallback_hides_it(user, fault, told):
    model = user.script(planner=fault, spare=ONE)
    model.pages["/v1/models"] = {"data": [{"id": "planner-2"}]}
    out = user.builds("--fallback-model", "spare")
    assert (out.code, len(model.requests)) == (3, 1) and told in out.json["summary"]
