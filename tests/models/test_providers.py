"""Each adapter against a loopback server that enforces its provider's documented rules."""

from itertools import pairwise

import pytest
from support.providers import LOOKS, OWN_KEY, said
from support.replies import APPROVE, ONE, WHOLE, edit
from support.service import Reply, error
from support.wire import binding, delta

OFF_SCHEMA = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 1}}},
    {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}, "usage": {"output_tokens": 1}},
    {"type": "message_stop"},
]


def is_strict(schema):
    if schema["type"] == "object":
        closed = schema["additionalProperties"] is False and schema["required"] == list(schema["properties"])
        return closed and all(map(is_strict, schema["properties"].values()))
    return schema["type"] != "array" or is_strict(schema["items"])


def openai_rules(request):
    body, items = request.body, request.body.get("input", [])
    if not request.path.endswith("/responses"):
        return error(400, "Function tools with reasoning need the Responses API.")
    if "temperature" in body or "max_tokens" in body:
        return error(400, "Unsupported parameter", param="temperature")
    if body["store"] is not False or ("text" in body and not is_strict(body["text"]["format"]["schema"])):
        return error(400, "Invalid request")
    for at in [at for at, item in enumerate(items) if item.get("type") == "function_call"]:
        returned = (
            items[at - 2].get("encrypted_content"),
            items[at - 1].get("phase"),
            items[at]["call_id"] == items[at + 1]["call_id"],
        )
        if returned != ("sealed", "commentary", True):
            return error(400, "Missing its reasoning item")
    return None


@pytest.mark.parametrize(
    ("spec", "key", "path"),
    [("openai:gpt-6.2-sol", None, "/v1/responses"), ("azure:mine", "AZURE_OPENAI_API_KEY", "/openai/v1/responses")],
)
def test_responses_returns_reasoning_items_and_stores_nothing(run_on, service, spec, key, path):
    out = run_on(spec, openai_rules, key=key)
    assert not service.rejected and {request.path for request in service.requests} == {path}
    assert out.events("api_call_completed")[1]["reply"]["reasoning"] == "Let me think."
    assert (out.json["usage"]["cost"] is None) == (spec == "azure:mine")


def anthropic_rules(request):
    body = request.body
    if "temperature" in body or "max_tokens" not in body or OWN_KEY not in request.headers["authorization"]:
        return error(400, "Invalid request")
    for at, message in enumerate(body["messages"]):
        if message["role"] == "assistant":
            thought, *rest = message["content"]
            if thought.get("signature") != binding(body, body["messages"][:at]):
                return error(400, "Thinking block is bound to a different conversation")
            uses = [block["id"] for block in rest if block["type"] == "tool_use"]
            if uses != [block.get("tool_use_id") for block in body["messages"][at + 1]["content"][: len(uses)]]:
                return error(400, "tool_use without tool_result")
    return None


def test_anthropic_counts_its_cache_and_returns_thinking_blocks_in_place(run_on, service):
    service.pages["/v1/models/claude-sonnet-5-6"] = {"max_input_tokens": 150_000}
    looks = Reply("", LOOKS.calls, reasoning="Hm.", usage={"input_tokens": 10, "cache_read_input_tokens": 900})
    out = run_on("anthropic:claude-sonnet-5-6", anthropic_rules, looks, "ANTHROPIC_API_KEY")
    assert not service.rejected
    usage = out.events("api_call_completed")[1]["usage"]
    assert (usage["input_tokens"], usage["cached_tokens"], out.events("api_call_started")[0]["window"]) == (
        910,
        900,
        150_000,
    )


@pytest.mark.parametrize(
    ("spec", "key", "fault"),
    [
        ("anthropic:c", "ANTHROPIC_API_KEY", Reply("x", unfinished=True)),
        ("anthropic:c", "ANTHROPIC_API_KEY", Reply(events=[{"type": "error", "error": {"type": "overloaded_error"}}])),
        ("anthropic:c", "ANTHROPIC_API_KEY", Reply(events=OFF_SCHEMA)),
        ("anthropic:c", "ANTHROPIC_API_KEY", error(529, type="overloaded_error")),
        ("openai:g", None, Reply("x", unfinished=True)),
        ("openai:g", None, Reply(events=[{"type": "error", "code": "server_error", "message": "x"}])),
        (
            "openai:g",
            None,
            Reply(events=[{"type": "response.failed", "response": {"error": {"code": "server_error"}}}]),
        ),
    ],
)
def test_faults_that_the_sdks_pass_over_are_retried(run_on, spec, key, fault):
    assert len(run_on(spec, key=key, script=[fault, ONE, WHOLE, APPROVE]).events("api_call_retried")) == 1


@pytest.mark.parametrize(("spec", "key"), [("anthropic:c", "ANTHROPIC_API_KEY"), ("openai:g", None)])
def test_a_reply_cut_off_while_thinking_is_not_sent_back_as_a_lone_thought(run_on, service, spec, key):
    run_on(spec, key=key, script=[ONE, Reply(reasoning="Lone thought.", at_limit=True), WHOLE, APPROVE])
    assert "output limit" in service.requests[2].last and "Lone thought." not in service.requests[2].text


def test_gemini_gets_its_signature_back_though_it_came_alone_and_without_an_index(run_on, service):
    signature = {"google": {"thought_signature": "abc"}}
    calls = [{"id": name, "function": {"name": "list_files", "arguments": "{}"}} for name in ("a", "b")]
    events = [
        delta(tool_calls=calls[:1]),
        delta(tool_calls=[{"extra_content": signature}]),
        delta(tool_calls=calls[1:]),
        delta("stop"),
    ]
    run_on("gemini:g", looks=Reply(events=events), key="GEMINI_API_KEY")
    assert [c.get("extra_content") for c in said(service.requests[2])[0]["tool_calls"]] == [signature, None]


def test_deepseek_gets_its_reasoning_back(run_on, service):
    def rules(request):
        if any(message.get("reasoning_content") != "Let me think." for message in said(request)):
            return error(400, "The reasoning_content must be passed back")
        return None

    run_on("deepseek:deepseek-flash", rules, key="DEEPSEEK_API_KEY")
    assert len(said(service.requests[2])) == 1 and not service.rejected


def test_a_schema_that_was_refused_is_not_sent_again(user):
    model = user.script(planner=["No plan yet.", ONE], executor=WHOLE)
    model.rules = lambda r: (
        error(400, "This response_format type is unavailable") if "response_format" in r.body else None
    )
    assert user.builds().code == 0 and len(model.rejected) == 1


def test_openrouter_gets_its_reasoning_details_back_and_states_the_cost(run_on, service):
    thought, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}
    pieces = [{**thought, "text": "a"}, {**thought, "text": "b"}, {**thought, "signature": "s"}, sealed]
    details = [{**thought, "text": "ab", "signature": "s"}, sealed]
    asked = delta(
        "tool_calls", tool_calls=[{"index": 0, "id": "a", "function": {"name": "list_files", "arguments": ""}}]
    )
    usage = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 5, "cost": 0.25}}
    looks = Reply(events=[*(delta(reasoning_details=[part]) for part in pieces), asked, usage])
    out = run_on("openrouter:anthropic/x", looks=looks, key="OPENROUTER_API_KEY")
    assert said(service.requests[2])[0]["reasoning_details"] == details
    assert out.events("api_call_completed")[1]["usage"]["cost"] == 0.25


def test_vllm_states_its_window_and_without_a_tool_parser_gets_tools_as_text(run_on, service):
    service.pages["/v1/models"] = {"data": [{"id": "m", "max_model_len": 9000}]}
    refusal = error(400, '"auto" tool choice requires --enable-auto-tool-choice')
    out = run_on("vllm:m", lambda r: refusal if "tools" in r.body else None, '<tool name="list_files">{}</tool>')
    assert out.events("api_call_started")[0]["window"] == 9000 and len(service.rejected) == 1
    assert '<result of="list_files">\nNo files.' in service.requests[2].last


def test_a_gateway_that_needs_responses_for_tools_is_switched_to_it(user):
    refusal = (
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses."
    )
    model = user.script(planner=ONE, executor=[LOOKS, WHOLE])
    model.rules = lambda r: (
        error(400, refusal, param="reasoning_effort") if "messages" in r.body and "tools" in r.body else None
    )
    assert user.builds().code == 0 and {r.path for r in model.asked("executor")} == {"/v1/responses"}


@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "function_call_filter: MALFORMED_FUNCTION_CALL"])
def test_a_call_that_gemini_drops_is_asked_for_again(run_on, service, reason):
    run_on("gemini:g", key="GOOGLE_API_KEY", script=[ONE, LOOKS, Reply(events=[delta(reason)]), WHOLE, APPROVE])
    assert "could not be read. Make it again." in service.requests[3].last
    assert "skip_thought_signature_validator" in service.requests[3].text


def mistral_rules(request):
    messages = request.body["messages"]
    ids = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    if ("tool", "user") in pairwise(message["role"] for message in messages):
        return error(400, "Unexpected role 'user' after role 'tool'")
    if "mistral" in request.body["model"] and not all(len(name) == 9 and name.isalnum() for name in ids):
        return error(400, "Tool call id must be a-z, A-Z, 0-9, with a length of 9.")
    if "mistral" in request.body["model"] and "stream_options" in request.body:
        return error(422, "Extra inputs are not permitted")
    return None


CALL_AND_BAD_EDIT = Reply(edit("a.py", ("no such line", "x")), LOOKS.calls)


def test_mistral_gets_its_order_of_messages_its_ids_and_its_thoughts(run_on, service):
    service.pages["/v1/models/mistral-medium-3-5"] = {"max_context_length": 90_000}
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    plans = Reply(events=[delta(content=[thought]), delta(content=ONE), delta("stop")])
    script = [plans, CALL_AND_BAD_EDIT, WHOLE, APPROVE]
    out = run_on("mistral:mistral-medium-3-5", mistral_rules, key="MISTRAL_API_KEY", script=script)
    assert not service.rejected and out.events("api_call_started")[0]["window"] == 90_000
    assert service.requests[1].body["messages"][2]["content"] == [thought, {"type": "text", "text": ONE}]
    assert "no such line" in service.requests[2].text


def test_any_server_that_takes_no_user_after_a_tool_is_refused_only_once(user):
    model = user.script(planner=ONE, executor=[CALL_AND_BAD_EDIT, CALL_AND_BAD_EDIT, WHOLE])
    model.rules = mistral_rules
    assert (user.builds().code, len(model.rejected)) == (0, 1)


@pytest.mark.parametrize("indexes", [(0, 1), (0, 0), (None, None)])
def test_calls_that_share_an_id_stay_apart_and_go_back_with_distinct_ones(user, indexes):
    function = {"name": "list_files", "arguments": "{}"}
    pieces = [delta(tool_calls=[{"index": index, "id": "call_0", "function": function}]) for index in indexes]
    twice = Reply(events=[*pieces, delta("tool_calls")])
    model = user.script(planner=ONE, executor=[twice, twice, WHOLE])
    assert user.builds().code == 0
    last = model.asked("executor")[-1]
    asked = [made["id"] for message in said(last) for made in message["tool_calls"]]
    assert len(set(asked)) == 4 and asked == [m["tool_call_id"] for m in last.body["messages"] if m["role"] == "tool"]


USAGE = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 5}}


@pytest.mark.parametrize(
    ("ending", "end_mark", "calls"),
    [([USAGE], b"data: [DONE]\n\n", 1), ([USAGE], b"", 2), ([], b"data: [DONE]\n\n", 2)],
)
def test_a_stream_without_a_finish_reason_is_whole_if_it_has_usage_and_its_end_mark(user, ending, end_mark, calls):
    model = user.script(planner=ONE, executor=[Reply(events=[delta(content=WHOLE), *ending], then=end_mark), WHOLE])
    assert (user.builds().code, len(model.asked("executor"))) == (0, calls)


@pytest.mark.parametrize(
    ("spec", "key", "path"),
    [
        ("xai:grok-4.7", "XAI_API_KEY", "/v1/responses"),
        ("groq:openai/gpt-oss-120b", "GROQ_API_KEY", "/v1/chat/completions"),
    ],
)
def test_a_provider_by_name_gets_its_own_key_and_has_a_price(run_on, service, spec, key, path):
    out = run_on(spec, key=key, words=("--max-cost", "2"))
    assert {request.path for request in service.requests} == {path} and out.json["usage"]["cost"] > 0
