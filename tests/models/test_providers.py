"""Each adapter against a loopback server that enforces its provider's documented rules."""

import pytest
from support.replies import APPROVE, ONE, WHOLE, call
from support.service import Reply, error
from support.user import KEY, ROLES
from support.wire import binding, delta

from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import Price, Settings
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.secrets import MODEL_KEY
from cli_engineer.models.endpoints import choose_endpoint
from cli_engineer.models.faults import Cause, classify
from cli_engineer.models.local.catalogue import GB, suited
from cli_engineer.models.pricing import Pricing
from cli_engineer.models.providers import PROVIDERS, Endpoint

OWN_KEY = "own-key-0123456789"
LOOKS = Reply("Looking.", call("list_files", path=".").calls, reasoning="Let me think.")
OFF_SCHEMA = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 1}}},
    {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}, "usage": {"output_tokens": 1}},
    {"type": "message_stop"},
]


@pytest.fixture
def run_on(user):
    """One model plays every role: it plans, calls a tool, writes and approves."""
    user.sets(OPENAI_BASE_URL=None, OPENAI_ORG_ID="org-private", OPENAI_CUSTOM_HEADERS="X-Private: 1")
    user.sets(**{f"CLI_ENGINEER_{name.upper()}": None for name in ROLES})

    def run(spec, rules=None, looks=LOOKS, key=None, words=(), script=None):
        user.sets(**{key: OWN_KEY} if key else {})
        user.script(**{spec.partition(":")[2]: script or [ONE, looks, WHOLE, APPROVE]})
        user.service.rules = rules or user.service.rules
        url = user.service.root if spec.startswith(("anthropic", "azure")) else user.service.url
        out = user.builds("--model", spec, "--base-url", url, *words)
        assert out.code == 0, out.err
        if not spec.startswith("openai"):
            sent = str([request.headers for request in user.service.requests])
            assert KEY not in sent and "private" not in sent and (OWN_KEY in sent) == bool(key)
        return out

    return run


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


def test_anthropic_caches_and_returns_thinking_blocks_in_place(run_on, service):
    service.pages["/v1/models/claude-sonnet-5-6"] = {"max_input_tokens": 150_000}
    looks = Reply("", LOOKS.calls, reasoning="Hm.", usage={"input_tokens": 10, "cache_read_input_tokens": 900})
    out = run_on("anthropic:claude-sonnet-5-6", anthropic_rules, looks, "ANTHROPIC_API_KEY")
    assert not service.rejected and all(r.body["cache_control"] == {"type": "ephemeral"} for r in service.requests)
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


def said(request):
    """The model's messages that called a tool."""
    return [message for message in request.body["messages"] if message.get("tool_calls")]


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
    assert said(service.requests[2])[0]["reasoning_details"] == details and "cache_control" in service.requests[0].body
    assert out.events("api_call_completed")[1]["usage"]["cost"] == 0.25


def test_ollama_is_loaded_and_asked_for_its_real_window(run_on, service):
    loaded = []
    service.pages["/api/generate"] = loaded.append
    service.pages["/api/ps"] = lambda: {"models": [{"name": "qwen:7b", "context_length": 6000}] * len(loaded)}
    out = run_on("ollama:qwen:7b")
    assert (out.events("api_call_started")[0]["window"], out.json["usage"]["cost"]) == (6000, 0)
    assert "OLLAMA_CONTEXT_LENGTH" in out.err


def test_vllm_states_its_window_and_without_a_tool_parser_gets_tools_as_text(run_on, service):
    service.pages["/v1/models"] = {"data": [{"id": "m", "max_model_len": 9000}]}
    refusal = error(400, '"auto" tool choice requires --enable-auto-tool-choice')
    out = run_on("vllm:m", lambda r: refusal if "tools" in r.body else None, '<tool name="list_files">{}</tool>')
    assert out.events("api_call_started")[0]["window"] == 9000 and len(service.rejected) == 1
    assert '<result of="list_files">\nNo files.' in service.requests[2].last


@pytest.mark.parametrize(
    ("spec", "environment", "dotenv", "chosen", "key"),
    [
        (None, {}, {}, "local:", None),
        (None, {"OPENAI_API_KEY": "o"}, {}, "openai:gpt-6.2-sol", "o"),
        (None, {}, {"GEMINI_API_KEY": "g"}, "gemini:gemini-3.8-flash", "g"),
        (None, {"ANTHROPIC_API_KEY": "a"}, {"OPENAI_API_KEY": "o"}, "anthropic:claude-sonnet-5-6", "a"),
        ("claude-opus-5-6", {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a"}, {}, "anthropic:claude-opus-5-6", "a"),
        ("qwen:7b", {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1", "ANTHROPIC_API_KEY": "a"}, {}, "qwen:7b", None),
        (None, {"OPENAI_API_KEY": "o", "OPENAI_BASE_URL": PROVIDERS["openai"].url}, {}, "openai:gpt-6.2-sol", "o"),
        ("gpt-6-luna", {"OPENAI_API_KEY": "o"}, {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}, "openai:gpt-6-luna", "o"),
    ],
)
def test_a_model_is_chosen_by_its_name_and_the_keys_at_hand(spec, environment, dotenv, chosen, key):
    endpoint = choose_endpoint(spec, Settings(model=spec), Credentials(environment, dotenv))
    assert (str(endpoint), endpoint.key) == (chosen, key)
    assert "127.0.0.1" not in endpoint.url or "OPENAI_BASE_URL" in environment


def test_a_bare_name_beside_a_local_model_stays_on_the_machine():
    endpoint = choose_endpoint("gpt-oss:20b", Settings(model="ollama:qwen"), Credentials({"OPENAI_API_KEY": "o"}))
    assert (str(endpoint), endpoint.key) == ("ollama:gpt-oss:20b", None)


def test_every_providers_key_is_known_to_the_sandbox():
    assert all(MODEL_KEY.fullmatch(p.key_variable) for p in PROVIDERS.values() if p.key_variable)


@pytest.mark.parametrize(
    ("status", "details", "words"),
    [
        (None, {"code": "bio_policy", "message": "No."}, "No."),
        (403, {"code": "model_not_found", "message": "No access."}, "No access."),
        (400, {"message": "Provider returned error", "metadata": {"raw": "bad signature"}}, "bad signature"),
    ],
)
def test_a_lasting_refusal_is_told_with_its_real_reason(status, details, words):
    fault = classify(status, {"error": details})
    assert fault.cause is Cause.REJECTED and words in str(fault)


def test_your_own_price_counts_the_extra_for_cache_writes():
    pricing = Pricing(Endpoint(PROVIDERS["anthropic"], "c", ""), {"c": Price(input=4, output=0)})
    assert pricing.cost(Usage(input_tokens=10**6, cache_write_tokens=10**6)) == 5


@pytest.mark.parametrize(
    ("memory", "cores", "best"), [(64, 16, "Coder-30B"), (16, 8, "Coder-7B"), (24, 2, "Coder-1.5B"), (2, 2, "SmolLM2")]
)
def test_the_embedded_model_is_the_best_that_the_machine_can_run(memory, cores, best):
    candidates = suited(memory * GB, cores)
    assert best in candidates[0].repo and "SmolLM2" in candidates[-1].repo
