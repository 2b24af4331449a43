"""Reasoning effort, and the output limits that go with it."""

import pytest
from support.replies import ONE, WHOLE
from support.service import error

from cli_engineer.config.settings import Settings
from cli_engineer.core.records.messages import Options, Role
from cli_engineer.models.gateway import tuned
from cli_engineer.models.providers import traits_by_name


def effort_in(request):
    body = request.body
    return body.get("reasoning_effort") or {**body.get("reasoning", {}), **body.get("output_config", {})}.get("effort")


@pytest.mark.parametrize(
    ("spec", "parameter", "by_default", "for_max"),
    [
        ("openai:gpt-6.2-sol", "reasoning", ("medium", "high"), "max"),
        ("anthropic:claude-sonnet-5-6", "output_config", ("medium", "high"), "max"),
        ("openrouter:anthropic/claude-sonnet-5.6", "reasoning", ("medium", "high"), "max"),
        ("gemini:gemini-3.8-flash", "reasoning_effort", ("medium", "high"), "high"),
        ("deepseek:deepseek-v4-pro", "reasoning_effort", ("high", "high"), "max"),
        ("groq:unheard-of", "reasoning_effort", (None, None), "max"),
        ("openai:gpt-4.1", "temperature", (None, None), None),
        ("anthropic:claude-haiku-4-5", "max_tokens", (None, None), None),
    ],
)
def test_each_model_gets_the_nearest_effort_that_it_takes(run_on, service, spec, parameter, by_default, for_max):
    key = None if spec.startswith("openai") else f"{spec.partition(':')[0].upper()}_API_KEY"
    run_on(spec, key=key)
    assert (effort_in(service.requests[0]), effort_in(service.requests[-1])) == by_default
    run_on(spec, key=key, words=("--effort", "max"))
    assert all(effort_in(request) == for_max and parameter in request.body for request in service.requests)


def test_a_role_has_its_own_setting(user):
    user.sets(CLI_ENGINEER_REVIEWER_EFFORT="xhigh")
    model = user.script(planner=ONE, executor=WHOLE)
    assert user.builds("--effort", "low").code == 0
    assert list(map(effort_in, model.requests)) == ["low", "low", "xhigh"]


def test_a_wrong_level_names_the_right_ones(user):
    out = user.builds("--effort", "hard")
    assert out.code == 2 and "'medium', 'high'" in out.err


@pytest.mark.parametrize("words", ["does not support parameter reasoningEffort", '"m" does not support thinking'])
def test_an_effort_that_is_refused_is_left_out(user, words):
    model = user.script(planner=ONE, executor=WHOLE)
    model.rules = lambda request: error(400, words) if effort_in(request) else None
    assert user.builds("--effort", "high").code == 0 and "temperature" in model.requests[0].body


def test_refused_summaries_of_reasoning_do_not_take_the_effort_with_them(run_on, service):
    refusal = error(400, "Your organization must be verified.", param="reasoning.summary")
    run_on("openai:gpt-6.2-sol", lambda request: refusal if "summary" in request.body["reasoning"] else None)
    assert (len(service.rejected), service.requests[0].body["reasoning"]) == (1, {"effort": "medium"})


@pytest.mark.parametrize(
    ("stated", "effort", "limit"), [(128_000, "high", 64_000), (128_000, "max", 128_000), (20_000, "max", 20_000)]
)
def test_claudes_output_limit_leaves_room_to_think_within_what_it_can_write(run_on, service, stated, effort, limit):
    service.pages["/v1/models/claude-sonnet-5-6"] = {"max_tokens": stated, "max_input_tokens": 1_000_000}
    run_on("anthropic:claude-sonnet-5-6", key="ANTHROPIC_API_KEY", words=("--effort", effort))
    assert service.requests[0].body["max_tokens"] == limit


def test_what_anthropic_says_of_a_model_outweighs_its_name(run_on, service):
    abilities = {"effort": {"supported": True, "low": {"supported": True}}, "thinking": {"supported": False}}
    service.pages["/v1/models/claude-next"] = {"capabilities": abilities}
    run_on("anthropic:claude-next", key="ANTHROPIC_API_KEY")
    assert effort_in(service.requests[0]) == "low" and "thinking" not in service.requests[0].body


@pytest.mark.parametrize(
    ("model", "affordable", "limit"), [("gpt-4.1", None, 200), ("gpt-6-luna", None, 16_200), ("gpt-6-luna", 5000, 5000)]
)
def test_a_short_answer_gets_room_for_thinking_as_far_as_the_budget_goes(model, affordable, limit):
    options = tuned(Options(max_output=200), Role.PLANNER, Settings(), traits_by_name(model), 200_000, affordable)
    assert options.max_output == limit


def test_an_output_limit_does_not_crowd_the_prompt_out_of_a_small_window(run_on, service):
    overflow = error(400, "This endpoint's maximum context length is 30000 tokens.")
    out = run_on(
        "openrouter:some/model",
        lambda r: overflow if r.tokens + r.body["max_tokens"] > 30_000 else None,
        key="OPENROUTER_API_KEY",
    )
    assert (len(service.rejected), out.events("api_call_started")[-1]["window"]) == (1, 30_000)
