"""A conversation that outgrows its window."""

import pytest
from support.replies import APPROVE, ONE, WHOLE, block, call, plan, reject, step
from support.service import error


@pytest.mark.parametrize("window_is_known", [True, False])
def test_compression_keeps_the_request_rules_plan_and_issues(user, window_is_known):
    notes = {f"n{i}.txt": f"note {i} in plain words\n" * 200 for i in range(12)}
    user.has({"AGENTS.md": "Never guess.\n", **notes})
    reads = [call("read_file", path=name) for name in notes]
    model = user.script(
        planner=[ONE, plan(step("1", "b.py"), step("2", "c.py", after=["1"]))],
        executor=[WHOLE, block("b.py", ""), *reads, block("c.py", "")],
        reviewer=[reject("it lacks c"), APPROVE],
    )
    model.rules = lambda r: error(400, "maximum context length is 8000 tokens") if r.tokens > 8000 else None
    out = user.asks("fix it; keep the name parse_row", *["--context-window", "8000"] * window_is_known)
    overflows = [request for request in model.rejected if request.body["model"] == "executor"]
    assert out.code == 0 and out.events("context_compressed") and len(overflows) == (not window_is_known)
    kept = [
        "fix it; keep the name parse_row",
        "Never guess.",
        "1. [done] Write b.py",
        "it lacks c",
        "a.py, b.py",
        "note 11 in",
    ]
    assert [words for words in kept if words not in model.asked("executor")[-1].text] == []
    assert user.types("replay").code == 0


def test_a_huge_output_is_clipped_and_keeps_its_end(user):
    check = "grep -q 1 a.py || { head -c 9000000 /dev/zero | tr '\\0' y; echo the cause | tr ' ' -; exit 1; }"
    model = user.script(planner=ONE, executor=lambda r: block("a.py", f"x = {int('the-cause' in r.text)}\n"))
    out = user.builds("--check", check, "--context-window", "8000")
    assert (
        out.code == 0
        and max(r.tokens for r in model.requests) < 6000
        and (out.run_dir / "events.jsonl").stat().st_size < 200_000
    )
