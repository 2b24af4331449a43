"""A model can say that it is blocked, or that the plan is wrong."""

import json

import pytest
from support.replies import BAD, FENCE, FIX, ONE, TEST, WHOLE, plan, step, writing

from cli_engineer.core.records.plan import Stuck
from cli_engineer.stages.kit import declared_stuck

REASON = "The package <left-pad> is missing. Allow the network."


@pytest.mark.parametrize(
    ("prose", "declared"),
    [
        ("I tried.\nBLOCKED: no key.\nSet API_KEY.", (Stuck.BLOCKED, "no key.\nSet API_KEY.")),
        ("**REPLAN:** wrong file", (Stuck.REPLAN, "wrong file")),
        ("The job now logs BLOCKED: when it waits.", None),
        (f"It prints:\n{FENCE}\nBLOCKED: queue full\n{FENCE}", None),
    ],
)
def test_only_a_line_of_its_own_says_so(prose, declared):
    assert declared_stuck(prose) == declared


def test_a_blocked_step_ends_the_run_and_a_resume_tries_it_again(user):
    two_steps = plan(step("1", "a.py"), step("2", "b.py", after=["1"]))
    model = user.script(planner=two_steps, executor=[WHOLE, f"BLOCKED: {REASON}"])
    out = user.builds()
    assert (out.code, out.json["blocked"], out.json["files"]) == (1, REASON, ["a.py"]) and len(model.requests) == 3

    model = user.script(executor=WHOLE.replace("a.py", "b.py"))
    resumed = user.types("resume", "--json", "--allow-network")
    [retry] = model.asked("executor")
    assert (resumed.code, resumed.json["blocked"], resumed.json["files"]) == (0, None, ["a.py", "b.py"])
    assert REASON in retry.last and "may use the network" in retry.last and not model.asked("planner")


def test_a_blocked_plan_ends_the_run_and_a_resume_plans_again(user):
    model = user.script(planner=json.dumps({"blocked": REASON}))
    out = user.builds()
    assert (out.code, out.json["blocked"], len(model.requests)) == (1, REASON, 1)
    assert REASON in " ".join(user.types("show").out.split())
    assert "The package &lt;left-pad&gt; is missing." in (out.run_dir / "report.html").read_text()

    model = user.script(planner=ONE, executor=WHOLE)
    assert user.types("resume").code == 0 and REASON in model.asked("planner")[0].last
    assert "Write a.py" in (out.run_dir / "report.html").read_text()


@pytest.mark.parametrize("role", ["planner", "executor"])
def test_a_run_that_was_blocked_twice_replays_to_its_end(user, role):
    blocked = {"planner": json.dumps({"blocked": REASON}), "executor": f"BLOCKED: {REASON}"}
    user.script(**{"planner": ONE, "executor": WHOLE, role: blocked[role]})
    assert user.builds().code == 1 and user.types("resume").code == 1
    user.script(planner=ONE, executor=WHOLE)
    assert user.types("resume").code == 0
    model = user.script()
    replayed = user.types("replay", "--json")
    assert (replayed.code, replayed.json["files"], model.requests) == (0, ["a.py"], [])


def test_a_step_can_send_the_plan_back(user):
    user.has({"calc.py": BAD, "test_calc.py": TEST})
    replies = ["REPLAN: the fault is in calc.py", FIX]
    model = user.script(planner=[writing("other.py"), writing("calc.py")], executor=replies)
    assert user.asks("fix add").verdict == (0, True)
    assert "the fault is in calc.py" in model.asked("planner")[1].last and len(model.asked("reviewer")) == 1
