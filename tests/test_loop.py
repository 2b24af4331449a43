"""The main job, through the command and over HTTP."""

import json
import subprocess

import pytest
from support.replies import ADDS, APPROVE, BAD, GOOD, ONE, TEST, WHOLE, block, plan, reject, step, writing

CALC, PYTEST = writing("calc.py"), "python -m pytest -q"


def test_the_real_command_builds_checks_and_reports_with_stdin_left_open(user):
    name = "app/[id].tsx"
    model = user.script(
        planner=plan(
            step("1", "calc.py", "test_calc.py", name, description="split on [/] \x1b[2J\x07"), checks=[PYTEST]
        ),
        executor=block("calc.py", GOOD) + block("test_calc.py", TEST) + block(name, ""),
    )
    with user.spawns("build a calculator", "-v", stdin=subprocess.PIPE) as process:
        code, out, err = process.wait(60), process.stdout.read(), process.stderr.read()
    [run_dir] = user.cwd.glob("artifacts/*")
    assert code == 0 and out.startswith(f"New project in {run_dir}/files\n") and "Ready, verified." in out
    assert name in out and "split on [/]" in out and not {"\x1b", "\x07"} & set(out + err)
    assert "api_call_completed" in err and "api_call_completed" in (run_dir / "run.log").read_text()
    assert [(r.body["model"], r.body["temperature"]) for r in model.requests] == [
        ("planner", 0.3),
        ("executor", 0.2),
        ("reviewer", 0),
    ]
    assert json.loads((run_dir / "review.json").read_text())["ready_to_deploy"] is True


def test_a_failing_check_goes_back_to_its_step_without_a_plan_or_a_review(user):
    model = user.script(planner=CALC, executor=lambda r: block("calc.py", GOOD if "sum_is_wrong" in r.text else BAD))
    out = user.builds("--check", ADDS)
    assert (out.verdict, out.json["iterations"], len(model.asked("reviewer"))) == ((0, True), 2, 1)
    assert len(model.asked("planner")) == 1
    assert all(event["parent"] == (event["span"].rpartition("/")[0] or None) for event in out.events())


def test_nothing_approves_a_failing_check(user):
    user.script(planner=CALC, executor=block("calc.py", BAD), reviewer=APPROVE)
    out = user.builds("--check", ADDS, "--max-iterations", "1")
    assert (out.verdict, out.json["status"]) == ((1, False), "not_ready")


@pytest.mark.parametrize("check", ["true", PYTEST])
def test_a_check_that_passes_without_the_code_is_no_evidence(user, check):
    own_subject = TEST.replace("from calc import add", GOOD)
    user.script(
        planner=writing("calc.py", checks=[check]), executor=block("calc.py", BAD) + block("test_calc.py", own_subject)
    )
    out = user.builds()
    outcomes = {result["check"]["command"]: result["outcome"] for result in out.json["checks"]}
    assert (out.verdict, outcomes[check]) == ((0, False), "proves_nothing")


@pytest.mark.parametrize("check", [PYTEST, "python -m unittest"])
def test_no_tests_means_not_verified(user, check):
    user.script(planner=writing("a.py", checks=[check]), executor=WHOLE)
    assert user.builds().verdict == (0, False)


@pytest.mark.parametrize(("first", "code"), [(ADDS, 1), ("no-such-program", 0)])
def test_only_a_check_that_cannot_start_may_be_replaced(user, first, code):
    user.script(
        planner=[writing("calc.py", checks=[first]), writing("calc.py", checks=["test -f calc.py"])],
        executor=block("calc.py", BAD),
    )
    assert user.builds("--max-iterations", "2").code == code


def test_the_best_iteration_is_kept(user):
    worse = block("calc.py", BAD) + block("extra/junk.py", "")
    user.script(planner=CALC, executor=[block("calc.py", GOOD), worse], reviewer=reject("no docs"))
    out = user.builds("--check", ADDS, "--max-iterations", "2")
    assert (out.code, out.json["files"], out.file("calc.py").read_text()) == (1, ["calc.py"], GOOD)
    assert "no docs" in out.json["summary"] and not out.file("extra").exists()


def test_a_repeated_state_gets_one_new_approach_and_then_stops(user):
    model = user.script(planner=ONE, executor=lambda r: block("a.py", f"x = {len(model.asked('executor')) % 2}\n"))
    out = user.builds("--check", "false", "--max-iterations", "50")
    assert (out.code, out.json["iterations"]) == (1, 4) and "No progress" in out.json["summary"]
    assert ["different approach" in r.text for r in model.asked("planner")] == [False, False, True]


def test_a_goal_with_no_code_gives_each_steps_text(user):
    steps = (
        step("1", category="analysis", description="Copy"),
        step("2", category="analysis", description="Switch", after=["1"]),
    )
    user.script(planner=plan(*steps), executor=["Write to both.", "Flip the flag."])
    out = user.types("plan a move to PostgreSQL without downtime")
    assert out.code == 0 and "1. Copy\nWrite to both.\n\n2. Switch\nFlip the flag." in out.out
