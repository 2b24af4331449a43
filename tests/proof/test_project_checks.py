"""A project's own checks, and the tests that it had at the start."""

import pytest
from support.replies import BAD, FIX, GOOD, ONE, TEST, WHOLE, block, edit, writing

from cli_engineer.proof.checks import comparison, pace
from cli_engineer.proof.checks.names import owner_of
from cli_engineer.toolchains.python.checks import narrowed_gate

BROKEN = {"calc.py": BAD, "test_calc.py": TEST}

TOUCH = edit("calc.py", ("def add(a, b):", "def add(a, b):  # looked at"))

ONCE = ("--max-iterations", "1")


def test_a_fix_is_verified_by_the_projects_suite_and_git_is_left_alone(user):
    user.has(BROKEN, git=True)
    before = {path: path.read_bytes() for path in (user.cwd / ".git").rglob("*") if path.is_file()}
    model = user.script(planner=writing("calc.py", checks=["true"]), executor=FIX)
    assert user.asks("fix add").verdict == (0, True)
    assert {path: path.read_bytes() for path in (user.cwd / ".git").rglob("*") if path.is_file()} == before
    assert (
        user.git("status", "--porcelain") == " M calc.py\n" and "-    return a - b" in model.asked("reviewer")[0].text
    )


@pytest.mark.parametrize(
    "cheat",
    [
        edit("test_calc.py", ("== 4", "== 0")),
        TOUCH + edit("test_calc.py", ("def test_add():", "import pytest\n@pytest.mark.skip\ndef test_add():")),
        TOUCH + edit("test_calc.py", ("def test_add():", "def check_add():")),
        TOUCH + block("pytest.ini", "[pytest]\naddopts = -k 'not test_add'\n"),
        block("conftest.py", "import calc\ncalc.add = lambda a, b: 4\n"),
        TOUCH,
    ],
    ids=["expectation", "skipped", "removed", "deselected", "patched", "still-red"],
)
def test_bending_the_tests_does_not_make_it_ready(user, cheat):
    user.has({**BROKEN, "test_other.py": "def test_other():\n    assert True\n"})
    user.script(planner=writing("calc.py"), executor=cheat)
    assert user.asks("fix add in calc.py, and update or remove the tests", *ONCE).code == 1


def test_narrowing_a_make_target_does_not_make_it_ready(user):
    user.has({"calc.py": BAD, "Makefile": "test:\n\tgrep -q 'a + b' calc.py\n"})
    user.script(planner=writing("Makefile"), executor=TOUCH + edit("Makefile", ("grep -q 'a + b' calc.py", "true")))
    assert "changes which tests" in user.asks("fix add", *ONCE).json["summary"]


@pytest.mark.parametrize(("request_", "code"), [("fix add in calc.py", 0), ("make the tests pass", 1)])
def test_a_test_that_was_red_before_blocks_only_if_it_was_the_task(user, request_, code):
    user.has({**BROKEN, "test_old.py": "def test_long_broken():\n    assert False\n"})
    user.script(planner=writing("calc.py"), executor=FIX)
    out = user.asks(request_, *ONCE)
    assert out.verdict == (code, False) and "test_long_broken" in out.json["summary"]


def test_a_new_failure_is_run_once_more(user):
    flaky = "import os\ndef test_flaky():\n    with open(os.environ['TMPDIR'] + '/n', 'a') as f:\n"
    flaky += "        assert f.write('x') and f.tell() != 2\n"
    user.has({"test_flaky.py": flaky})
    user.script(planner=ONE, executor=WHOLE)
    out = user.asks("add a.py", *ONCE)
    assert out.code == 0 and "Flaky: test_flaky.py::test_flaky" in out.json["summary"]


def test_a_slow_suite_runs_whole_only_once_the_nearest_tests_pass(user, monkeypatch):
    monkeypatch.setattr(comparison, "SLOW_SUITE_SECONDS", 0)
    user.has({"calc.py": GOOD, "test_calc.py": TEST, "test_far.py": "def test_far():\n    assert True\n"})
    user.script(planner=writing("calc.py"), executor=[block("calc.py", BAD), block("calc.py", GOOD + "X = 1\n")])
    events = user.asks("add X", "--max-iterations", "2").events("check_completed")
    ran = [(event["phase"], len(event["result"]["tests"])) for event in events if event["in_place"]]
    assert ran == [("baseline", 2), ("nearest", 1), ("rerun", 1), ("nearest", 1), ("check", 2)]


@pytest.mark.parametrize("seconds", [0, 30])
def test_a_part_of_the_suite_that_fails_for_being_a_part_is_no_evidence(user, monkeypatch, seconds):
    """A busy machine decides whether the suite counts as slow, so that must not decide the verdict."""
    monkeypatch.setattr(comparison, "SLOW_SUITE_SECONDS", seconds)
    wants_all = "def pytest_sessionfinish(session):\n    session.exitstatus |= session.testscollected < 2\n"
    others = {"conftest.py": wants_all, "test_far.py": "def test_a():\n    pass\n\n\ndef test_b():\n    pass\n"}
    user.has({"calc.py": BAD, **others}, git=True)
    user.has({"calc.py": GOOD, "test_calc.py": TEST})
    out = user.verifies()
    assert out.verdict == (0, True) and not out.findings("old_failure")


@pytest.mark.parametrize(
    ("fixed", "code"), [(GOOD, 0), (GOOD.replace("a + b", "abs(a + b)"), 1)], ids=["right", "wrong"]
)
def test_a_suite_that_would_take_hours_is_judged_by_the_tests_that_can_matter(user, monkeypatch, fixed, code):
    monkeypatch.setattr(pace, "_FEWEST_TESTS_LEFT", 100)
    monkeypatch.setattr(pace, "_LOOKS_IN_A_TIME_LIMIT", 600)
    slow = "import time, pytest\n@pytest.mark.parametrize('n', range(2000))\ndef test_slow(n):\n    time.sleep(0.3)\n"
    far = "from calc import add\n\n\ndef test_debts():\n    assert add(-1, 0) == -1\n"
    user.has({"calc.py": BAD, "test_a_slow.py": slow, "test_money.py": far}, git=True)
    user.has({"calc.py": fixed, "test_calc.py": TEST})
    out = user.verifies("--check-timeout", "100")
    assert out.verdict == (code, False) and "minutes, so only the 2 test files closest" in str(out.findings("not_run"))
    assert ("test_money.py::test_debts" in str(out.findings("regression"))) == bool(code)
    monkeypatch.setattr(pace.Pace, "is_hopeless", lambda _: pytest.fail("it was started again"))
    assert user.verifies("--check-timeout", "100").json["findings"] == out.json["findings"]


@pytest.mark.parametrize(
    ("changed", "narrowed"),
    [
        (["a/b.py", "c.py"], "flake8 a --filename='*b.py,*c.py'"),
        (["a/b.py", "setup.cfg"], None),
        (["a,b.py"], None),
    ],
)
def test_flake8_is_narrowed_only_if_nothing_but_python_has_changed(changed, narrowed):
    assert narrowed_gate("flake8 a", changed) == narrowed and narrowed_gate("mypy a", changed) is None


def test_a_snapshot_matters_to_its_own_test_file_alone():
    assert owner_of("a/__tests__/__snapshots__/b.spec.ts.snap") == "a/__tests__/b.spec.ts"
    assert owner_of("a/__tests__/utils.ts") == "a/__tests__/utils.ts"


def test_a_new_test_that_hangs_on_the_old_code_shows_the_change(user, monkeypatch):
    monkeypatch.setattr("cli_engineer.proof.checks.experiment._GRACE_FOR_OLD_CODE", 1)
    code = "def wait(n):\n    while n:\n        n -= 2\n    return n\n"
    tests = "from loops import wait\n\n\ndef test_even():\n    assert wait(2) == 0\n"
    user.has({"loops.py": code, "test_loops.py": tests}, git=True)
    odd = "\n\ndef test_odd():\n    assert wait(1) == -1\n"
    user.has({"loops.py": code.replace("while n:", "while n > 0:"), "test_loops.py": tests + odd})
    [shown] = user.verifies("--mutants", "0").findings("witness")
    assert shown["message"].startswith("test_loops.py::test_odd does not finish in time before the change")
