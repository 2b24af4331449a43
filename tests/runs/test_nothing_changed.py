"""Work that was meant to change something, and did not."""

import pytest
from support.replies import BAD, FIX, GOOD, TEST, command, plan, step, writing

CLAIM = "NO CHANGE NEEDED. I have fixed the sum."


@pytest.mark.parametrize("planned", [writing("calc.py"), plan(step("1", category="analysis", description="Look."))])
def test_it_is_not_ready_and_the_models_claim_is_not_repeated(user, planned):
    user.has({"calc.py": GOOD, "test_calc.py": TEST})
    model = user.script(planner=planned, executor=CLAIM)
    out = user.asks("fix the sum", "--max-iterations", "1")
    assert out.code == 1 and out.json["summary"].startswith("Not ready. No file was changed.")
    assert "I have fixed" not in out.json["summary"] and not model.asked("reviewer")


@pytest.mark.parametrize(("intent", "words"), [({"must_pass": ["test_calc.py"]}, ()), ({}, ("--check", "pytest -q"))])
def test_a_check_or_the_named_tests_can_show_that_there_was_nothing_to_do(user, intent, words):
    user.has({"calc.py": GOOD, "test_calc.py": TEST})
    user.script(planner=writing("calc.py", **intent), executor=CLAIM)
    assert user.asks("fix the sum", *words).verdict == (0, False)


def test_a_wish_that_needs_no_change_is_met_without_one(user):
    user.has({"calc.py": GOOD, "test_calc.py": TEST})
    user.script(planner=plan(step("1", category="testing", description="Run.")), executor=[command("true"), "Passed."])
    assert user.asks("run the tests").code == 0


def test_a_passing_remark_does_not_end_the_step(user):
    user.has({"calc.py": BAD, "test_calc.py": TEST})
    user.script(planner=writing("calc.py"), executor=["No API changes are needed, so I will now edit calc.py.", FIX])
    out = user.asks("fix the sum")
    assert (out.verdict, out.json["iterations"]) == ((0, True), 1)


@pytest.mark.parametrize(("planned", "code"), [("calc.py", 1), ("local.cfg", 0)])
def test_a_change_to_an_ignored_file_counts_only_if_it_was_the_plan(user, planned, code):
    user.has({"calc.py": BAD, ".gitignore": "local.cfg\n", "local.cfg": ""}, git=True)
    user.script(planner=writing(planned), executor=[command("echo x >> local.cfg"), CLAIM])
    out = user.asks("fix it", "--max-iterations", "1")
    assert out.code == code and "No file of the project's own was changed." in out.json["summary"]
