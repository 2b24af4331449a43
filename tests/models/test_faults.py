"""A failing service and a limited budget."""

import socket
import time

import pytest
from support.replies import APPROVE, ONE, WHOLE, block, call, plan, step, writing
from support.service import Reply, error
from support.user import KEY
from support.wire import delta

HALF = block("a.py", "x = 'half'\n")

PRICES = "[cli-engineer.prices]\n" + "".join(
    f"{m} = {{input = 100, output = 200, cached = 10}}\n" for m in ("planner", "executor", "reviewer", "summary")
)


def keep_alive(line):
    def lines():
        for _ in range(100):
            time.sleep(0.05)
            yield line

    return lines


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (error(500), "HTTP 500"),
        (Reply(HALF, unfinished=True), "ended before"),
        (Reply(HALF, unfinished=True, then=b"data: {broken\n\n"), "broke off"),
        (Reply(HALF, unfinished=True, then=keep_alive(b": PROCESSING\n\n")), "nothing came"),
        (Reply(HALF, unfinished=True, then=keep_alive(b'data: {"choices": [{"delta": {}}]}\n\n')), "nothing came"),
        (Reply(events=[delta(content=HALF), {"error": {"code": 502, "message": "upstream"}}]), "upstream"),
        (Reply(body={"error": {"message": "busy"}}), "busy"),
        (Reply(""), "empty"),
    ],
)
def test_a_passing_fault_is_discarded_announced_and_retried(user, fault, reason):
    user.script(planner=ONE, executor=[fault, WHOLE])
    out = user.builds("--reply-timeout", "2")
    assert out.code == 0 and len(out.events("artifact_created")) == 1 and out.file("a.py").read_text() == "x = 1\n"
    assert reason in out.events("api_call_retried")[0]["reason"] and reason in out.err


def test_retry_after_is_obeyed(user):
    model = user.script(planner=[error(429, headers={"Retry-After": "1"}), ONE], executor=WHOLE)
    assert user.builds().events("api_call_retried")[0]["wait"] == 1
    assert model.requests[1].at - model.requests[0].at >= 1


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (error(401, f"Incorrect API key: {KEY}"), "Check OPENAI_API_KEY"),
        (error(429, type="insufficient_quota"), "Add credit"),
        (error(402), "Add credit"),
        (Reply(status=400, body=[{"error": {"message": "API key not valid."}}]), "Check OPENAI_API_KEY"),
    ],
)
def test_a_wrong_key_or_an_empty_account_fails_at_once(user, fault, told):
    model = user.script(planner=fault)
    out = user.builds()
    assert (out.code, out.json["status"], len(model.requests)) == (3, "failed", 1) and told in out.err
    assert KEY not in out.out + out.err + "".join(path.read_text() for path in out.run_dir.glob("*.*"))


def test_no_endpoint_answering_says_what_to_do_and_can_be_resumed(user):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        user.sets(CLI_ENGINEER_RETRIES="0")
        out = user.builds("--base-url", f"http://127.0.0.1:{unlistening.getsockname()[1]}/v1")
    assert out.code == 3 and "Start the server" in out.err
    user.script(planner=ONE, executor=WHOLE)
    assert user.types("resume", "--base-url", user.service.url).code == 0


def test_the_fallback_takes_over_when_a_provider_stays_down(user):
    user.sets(CLI_ENGINEER_RETRIES="1")
    model = user.script(planner=ONE, executor=error(503), spare=WHOLE)
    out = user.builds("--fallback-model", "spare")
    assert (out.code, len(model.asked("executor"))) == (0, 2) and "spare takes over" in out.err


def test_a_refused_parameter_is_dropped_and_remembered(user):
    model = user.script(planner=ONE, executor=[call("list_files"), WHOLE])
    model.rules = lambda r: (
        error(400, param="temperature") if r.body["model"] == "executor" and "temperature" in r.body else None
    )
    assert (user.builds().code, len(model.rejected)) == (0, 1)


def test_a_reply_cut_at_the_limit_keeps_its_whole_blocks_and_goes_on(user):
    cut = Reply(WHOLE + '<artifact filename="b.py">\ny = ', at_limit=True)
    model = user.script(planner=writing("a.py", "b.py"), executor=[cut, block("b.py", "y = 2\n")])
    assert user.builds().json["files"] == ["a.py", "b.py"] and "output limit" in model.asked("executor")[1].last
    user.script(planner=ONE, executor=Reply('<artifact filename="a.py">\nx = 1\n', at_limit=True))
    out = user.builds("--max-iterations", "1")
    assert (out.code, out.json["files"]) == (1, []) and "output limit" in out.json["summary"]


def test_a_server_that_silently_reads_less_is_found_out(user):
    user.has({"a.py": "".join(f"value_{n} = {n}\n" for n in range(700))})
    model = user.script(
        planner=ONE, executor=lambda r: Reply(block("b.py", ""), usage={"prompt_tokens": min(r.tokens, 2048)})
    )
    out = user.asks("fix a.py")
    assert out.code == 0 and "read only 2,048" in out.err and model.asked("executor")[-1].tokens < 2048


def test_cost_follows_reported_usage_and_an_unknown_price_is_not_zero(user):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 600}}
    user.script(planner=ONE, executor=Reply(WHOLE, usage=usage))
    assert user.builds().json["usage"]["cost"] is None
    refused = user.builds("--max-cost", "1")
    assert refused.code == 2 and "needs a price" in refused.err
    user.has({"prices.toml": PRICES})
    spent = user.builds("-c", "prices.toml").json["usage_by_role"]["executor"]
    assert (spent["cached_tokens"], spent["cost"]) == (600, pytest.approx(0.066))


@pytest.mark.parametrize(
    ("flag", "limit", "field"), [("--max-tokens", 6000, "total_tokens"), ("--max-cost", 0.6, "cost")]
)
def test_a_budget_stops_before_it_is_passed_and_can_be_raised(user, flag, limit, field):
    user.has({"prices.toml": PRICES})
    names = [f"f{n}.py" for n in range(10)]
    model = user.script(
        planner=plan(*(step(n, n) for n in names)), executor=lambda r: block(r.last.rpartition(" ")[2], "")
    )
    out = user.builds("-c", "prices.toml", flag, limit)
    assert out.code == 1 and limit / 2 < out.json["usage"][field] <= limit and flag in out.json["summary"]
    assert user.types("resume", "--json", flag, limit * 10).json["files"] == names and len(model.requests) == 12


@pytest.mark.parametrize(("status", "should_retry", "code", "calls"), [(500, "false", 3, 1), (400, "true", 0, 2)])
def test_a_service_may_say_whether_to_try_again(user, status, should_retry, code, calls):
    model = user.script(planner=[error(status, headers={"x-should-retry": should_retry}), ONE], executor=WHOLE)
    assert (user.builds().code, len(model.asked("planner"))) == (code, calls)


@pytest.mark.parametrize(
    ("code", "calls"),
    [("image_too_large", 1), ("image_parse_error", 1), ("unsupported_image_media_type", 1), ("server_error", 2)],
)
def test_a_failure_in_a_stream_is_retried_only_if_it_may_pass(user, run_on, code, calls):
    user.sets(CLI_ENGINEER_RETRIES="1")
    failure = {"type": "response.failed", "response": {"error": {"code": code, "message": "It failed."}}}
    run_on("openai:gpt-4.1", script=[Reply(events=[failure])], code=3)
    assert len(user.service.requests) == calls


def test_a_reply_that_the_service_ends_is_not_blamed_on_its_length(user, run_on):
    ending = {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "steered"}}}
    run_on("openai:gpt-5", script=[ONE, Reply(events=[ending]), WHOLE, APPROVE])
    told = user.service.requests[2].last
    assert told.endswith("Your reply was ended early by the service (steered). Go on from the first unfinished block.")
