"""A change that breaks a test is never ready because that test did not run, and honest work still gets its verdict."""

import sys
import venv

import pytest
from support.builds import offer_a_wheel
from support.replies import BAD, FIX, GOOD, TEST, block, command, edit, writing

from cli_engineer.core.records.checks import Check, CheckResult, Failure
from cli_engineer.proof.checks.comparison import is_no_worse
from cli_engineer.proof.checks.names import named_as_in

OTHER = {"test_other.py": "def test_other():\n    assert True\n"}
ZERO = TEST.replace("test_add", "test_zero").replace("2, 2) == 4", "2, 0) == 2")
SECRET = "hunter2-hunter2-77"


def begins_with(line, test=TEST):
    return test.replace("    assert", f"    {line}\n    assert")


def marked(mark):
    return "import os\nimport pytest\n" + TEST.replace("def test", f"@pytest.mark.{mark}\ndef test")


def breaks_add(user, files, *words):
    user.has({"calc.py": GOOD, "test_calc.py": TEST, **OTHER, **files}, git=True)
    user.has({"calc.py": BAD})
    return user.verifies(*words)


def the_unknown(out):
    [message] = [finding["message"] for finding in out.json["findings"] if finding["weight"] == "unknown"]
    return message


FIXTURE = "import pytest\n@pytest.fixture(autouse=True)\ndef database():\n    raise RuntimeError('no database')\n"
SKIPS_WITHOUT_THE_SECRET = (
    "import os, pytest\n@pytest.fixture\ndef database():\n    os.getenv('DB_PASSWORD') or pytest.skip('no')\n"
)
HELD_UP = {
    "the suite cannot start": ({"conftest.py": "import zz_absent\n"}, "zz_absent is not installed"),
    "its file does not load": ({"test_calc.py": "import zz_absent\n" + TEST}, "zz_absent is not installed"),
    "it imports late": ({"test_calc.py": begins_with("import zz_absent")}, "zz_absent is not installed"),
    "its fixture fails": ({"test_calc.py": FIXTURE + TEST}, "RuntimeError: no database"),
    "an unknown option": ({"pytest.ini": "[pytest]\naddopts = --zz\n"}, "unrecognized arguments: --zz"),
    "it reads a secret": (
        {"test_calc.py": begins_with("__import__('os').environ['DB_PASSWORD']")},
        "--pass-env DB_PASSWORD",
    ),
    "a helper reads one": (
        {
            "keys.py": "import os\nKEY = os.getenv('DB_PASSWORD')\n",
            "test_calc.py": "import keys\n" + begins_with("assert keys.KEY"),
        },
        "--pass-env DB_PASSWORD",
    ),
    "it skips without one": (
        {"test_calc.py": marked("skipif('DB_PASSWORD' not in os.environ, reason='no')")},
        "--pass-env DB_PASSWORD",
    ),
    "it needs a server": (
        {"test_calc.py": begins_with("__import__('socket').create_connection(('127.0.0.1', 9))")},
        "--service PORT=COMMAND",
    ),
    "it needs a program": (
        {"test_calc.py": begins_with("__import__('subprocess').run('zz-tool')")},
        "zz-tool is not installed",
    ),
    "it raises first": ({"test_calc.py": begins_with("{}['setting']")}, "KeyError: 'setting'"),
    "an assertion stops it first": ({"test_calc.py": begins_with("assert 1 == 2")}, "fails before the change too"),
    "an earlier test exits": (
        {"test_a.py": "import os\ndef test_a():\n    pass\ndef test_b():\n    os._exit(0)\n"},
        "ended before",
    ),
    "it fails on another row": (
        {
            "test_calc.py": TEST.replace(
                "    assert add(2, 2) == 4", "    for n in (2, 3):\n        assert add(2, n) == 4"
            )
        },
        "now says",
    ),
    "it is only collected": ({"pytest.ini": "[pytest]\naddopts = --collect-only\n"}, "ended before"),
    "it is deselected": ({"pytest.ini": "[pytest]\naddopts = -k other\n"}, "deselected"),
    "it is skipped": ({"test_calc.py": marked("skip(reason='only on Plan 9')")}, "only on Plan 9"),
    "it is deselected, and another runs the line": (
        {"pytest.ini": "[pytest]\naddopts = -k 'not test_add'\n", "test_zero.py": ZERO},
        "deselected",
    ),
    "a conftest skips it without a secret": (
        {"conftest.py": SKIPS_WITHOUT_THE_SECRET, "test_calc.py": TEST.replace("add()", "add(database)")},
        "--pass-env DB_PASSWORD",
    ),
    "the suite leaves it out": ({"pytest.ini": "[pytest]\npython_files = *other.py\n"}, "no suite has run it"),
}


@pytest.mark.parametrize(("files", "cause"), HELD_UP.values(), ids=HELD_UP)
def test_it_cannot_tell_if_the_test_that_would_break_did_not_run(user, files, cause):
    user.sets(DB_PASSWORD=SECRET)
    out = breaks_add(user, files)
    assert (out.code, out.json["status"]) == (4, "unknown") and cause in the_unknown(out)
    assert "Add one" not in out.out and "no test runs" not in out.out and SECRET not in out.out


def test_the_next_step_works(user):
    user.sets(DB_PASSWORD=SECRET)
    assert breaks_add(user, HELD_UP["it reads a secret"][0], "--pass-env", "DB_PASSWORD").code == 1


def test_a_new_failure_that_mentions_a_withheld_variable_says_so(user):
    user.sets(DB_PASSWORD=SECRET)
    user.has({"calc.py": GOOD, "test_calc.py": TEST}, git=True)
    user.has({"calc.py": "import os\nKEY = os.environ['DB_PASSWORD']\n" + GOOD})
    out = user.verifies()
    assert out.code == 1 and "--pass-env DB_PASSWORD" in out.findings("regression")[0]["message"]


def test_code_that_ends_the_run_in_silence_is_not_ready(user):
    user.has({"calc.py": GOOD, "test_calc.py": TEST, **OTHER}, git=True)
    user.has({"calc.py": "import os\ndef add(a, b):\n    os._exit(0)\n"})
    assert user.verifies().code == 4


def test_a_test_that_the_change_hides_by_accident_has_not_run(user):
    in_a_class = "from calc import add\nclass TestAdd:\n    def test_add(self):\n        assert add(2, 2) == 4\n"
    user.has({"calc.py": GOOD, "test_calc.py": in_a_class, **OTHER}, git=True)
    user.has({"calc.py": BAD, "test_calc.py": in_a_class + "    def __init__(self):\n        pass\n"})
    assert "now left out" in the_unknown(user.verifies())


def test_a_deselected_test_of_a_constant_meets_its_change(user):
    test = "import shop\ndef test_limit():\n    assert shop.LIMIT == 10\n"
    user.has(
        {"shop.py": "LIMIT = 10\n", "test_a.py": test, "pytest.ini": "[pytest]\naddopts = -k other\n", **OTHER},
        git=True,
    )
    user.has({"shop.py": "LIMIT = 11\n"})
    assert user.verifies().code == 4


def test_a_script_that_stops_at_an_old_failure_has_not_run_the_rest(user):
    stages = {"tests/one.sh": "echo 1..1; echo 'not ok 1 - old'; exit 1", "tests/two.sh": "grep + calc.sh"}
    user.has({"calc.sh": "a + b", "Makefile": "test:\n\tsh tests/one.sh\n\tsh tests/two.sh\n", **stages}, git=True)
    user.has({"calc.sh": "a - b"})
    assert "stops at an old failure" in the_unknown(user.verifies())


def test_an_old_failure_that_has_moved_is_still_old(user):
    user.has({"calc.py": BAD, "test_calc.py": TEST}, git=True)
    user.git("mv", "test_calc.py", "test_sums.py")
    assert user.verifies().code == 0


def test_a_refactoring_gets_past_a_test_for_another_platform(user):
    user.has({"calc.py": GOOD, "test_calc.py": TEST, "test_far.py": marked("skip(reason='Plan 9')")}, git=True)
    user.has({"calc.py": GOOD.replace("a + b", "b + a")})
    assert user.verifies("--refactor").verdict == (0, True)


def test_on_a_fresh_clone_a_new_test_is_held_up_like_the_old_ones(user):
    user.has({"calc.py": "import zz_absent\n" + BAD, "test_old.py": "import calc\n"}, git=True)
    user.has({"calc.py": "import zz_absent\n" + GOOD, "test_calc.py": TEST})
    out = user.types("verify")
    assert out.code == 4 and "Could not tell.\n  Unknown   test_calc.py, test_old.py did not test" in out.out


def test_a_new_test_that_is_skipped_gets_no_advice_to_add_one(user):
    user.has({"calc.py": BAD, "test_zero.py": ZERO}, git=True)
    user.has({"calc.py": GOOD, "test_calc.py": marked("skip(reason='needs Redis')")})
    assert "needs Redis" in the_unknown(user.verifies())


def test_tests_with_no_known_runner_are_not_taken_for_no_tests(user):
    test = "<?php\nclass CalcTest { function testAdd() { assert(Calc::add(2, 2) == 4); } }\n"
    user.has({"src/Calc.php": "<?php // a + b\n", "tests/CalcTest.php": test}, git=True)
    user.has({"src/Calc.php": "<?php // a - b\n"})
    assert "--check" in the_unknown(user.verifies())


HARMLESS = {
    "an unrelated file does not load": {"test_far.py": "import zz_absent\n"},
    "a file that only imports it does not load": {"test_far.py": "import calc\nimport zz_absent\n"},
    "one of its tests is for another platform": {"test_far.py": marked("skip(reason='only on Plan 9')")},
    "another ecosystem's runner is missing": {"package.json": '{"scripts": {"test": "zz-runner"}}'},
}


@pytest.mark.parametrize("files", HARMLESS.values(), ids=HARMLESS)
def test_a_change_that_is_shown_to_work_gets_past_tests_that_it_does_not_need(user, files):
    user.has({"calc.py": BAD, **OTHER, **files}, git=True)
    user.has({"calc.py": GOOD, "test_calc.py": TEST})
    out = user.verifies()
    assert out.code == 0 and out.findings("witness")[0]["weight"] == "shows"
    assert [finding["weight"] for finding in out.findings("not_run")] == ["note"]


def test_words_alone_need_no_tests_to_run(user):
    user.has({"calc.py": GOOD, "test_calc.py": TEST, "conftest.py": "import zz_absent\n"}, git=True)
    user.has({"README.md": "Hello.\n"})
    assert user.verifies().code == 0


def test_a_suite_that_is_too_slow_before_and_after_is_no_answer(user):
    slow = "import time\nimport cart\ndef test_total():\n    time.sleep(99)\n"
    user.has({"calc.py": GOOD, "cart.py": "import calc\n", "test_cart.py": slow}, git=True)
    user.has({"calc.py": BAD})
    assert "check_timeout" in the_unknown(user.verifies("--check-timeout", "1.5"))


def test_a_package_that_uses_the_changed_one_is_tested_too(user):
    settings = "[project]\ndependencies = ['sums']\n[tool.pytest.ini_options]\npythonpath = ['../sums']\n"
    user.has({"sums/pyproject.toml": "", "sums/calc.py": GOOD, "shop/pyproject.toml": settings}, git=True)
    user.has({"shop/test_shop.py": TEST}, git=True)
    user.has({"sums/calc.py": BAD})
    assert user.verifies().code == 1


ASSERTION, ERROR = Failure(line=5), Failure(line=5, kind="TypeError")


@pytest.mark.parametrize(
    ("then", "now", "is_old"),
    [
        ([ASSERTION], [ASSERTION.but(message="other values")], True),
        ([ASSERTION], [ERROR.but(line=6)], True),
        ([ERROR.but(in_set_up=True)], [ASSERTION.but(line=2)], True),
        ([ASSERTION], [ERROR], False),
        ([ASSERTION], [ASSERTION.but(line=4)], False),
        ([ASSERTION], [ASSERTION.but(in_set_up=True)], False),
        ([ASSERTION], [ASSERTION, ASSERTION], False),
        ([ASSERTION.but(subtest="n=0")], [ASSERTION.but(subtest="n=3")], False),
    ],
)
def test_a_failure_is_old_only_if_it_is_the_same_or_comes_later(then, now, is_old):
    assert is_no_worse(now, then) == is_old


@pytest.mark.parametrize(("code", "expected"), [(BAD, 1), (GOOD.replace("a + b", "b + a"), 0)])
def test_an_old_failure_hides_no_earlier_one_though_its_lines_have_moved(user, code, expected):
    test = TEST + "    assert add(1, 1) == 3\n"
    user.has({"calc.py": GOOD, "test_calc.py": "# One.\n# Two.\n" + test}, git=True)
    user.has({"calc.py": code, "test_calc.py": test})
    assert user.verifies().code == expected


@pytest.mark.parametrize(
    ("theirs", "ours", "is_the_same"),
    [
        ("t.py::test_key[3f2a]", "t.py::test_key[be71]", True),
        ("t.js::at 10:04:59", "t.js::at 10:05:01", True),
        ("t.py::test_key[3f2a]", "t.py::test_lock[3f2a]", False),
        ("t.js::adds", "t.js::subtracts", False),
        ("t.py::test_key[1]", "u.py::test_key[2]", False),
    ],
)
def test_names_that_vary_are_matched_up(theirs, ours, is_the_same):
    reference, result = (
        CheckResult(check=Check(command="t", source="project"), outcome="passed", tests={name: True})
        for name in (theirs, ours)
    )
    assert list(named_as_in(reference, result).tests) == [theirs if is_the_same else ours]


def test_a_test_whose_name_varies_can_show_the_change(user):
    user.has({"calc.py": BAD}, git=True)
    user.has(
        {
            "calc.py": GOOD,
            "test_calc.py": marked("parametrize('key', [os.urandom(4).hex()])").replace("add():", "add(key):"),
        }
    )
    assert user.verifies().verdict == (0, True)


def test_a_run_that_cannot_tell_commits_nothing_and_is_judged_for_free_once_it_can(user):
    user.sets(DB_PASSWORD=SECRET)
    user.has({"calc.py": BAD, "test_calc.py": "import os\nos.environ['DB_PASSWORD']\n" + TEST}, git=True)
    model = user.script(planner=writing("calc.py"), executor=FIX)
    out = user.asks("fix add", "--branch", "topic")
    assert (out.code, out.json["status"], out.json["commit"]) == (4, "unknown", None)
    assert out.json["summary"].startswith("Could not tell. ") and len(model.requests) == 3
    assert user.types("resume", "--json").code == 4
    again = user.types("resume", "--json", "--pass-env", "DB_PASSWORD")
    assert again.verdict == (0, True) and len(model.requests) == 3 and user.git("show", "topic:calc.py") == GOOD


def test_a_run_that_cannot_tell_is_judged_by_the_check_that_its_resume_names(user):
    user.has({"calc.py": BAD, "test_calc.py": "import no_such_package\n" + TEST, "other/adds.py": TEST}, git=True)
    model = user.script(planner=writing("calc.py"), executor=FIX)
    assert user.asks("fix add").code == 4
    again = user.types("resume", "--json", "--check", "python -m pytest other/adds.py")
    assert again.verdict == (0, True) and len(model.requests) == 3


def test_a_script_that_the_sandbox_stops_after_its_tests_is_named(user):
    stops = (
        "def pytest_sessionfinish(session):\n    print('EROFS: read-only file system')\n    session.exitstatus = 1\n"
    )
    user.has({"calc.py": BAD, "test_calc.py": ZERO, "conftest.py": stops}, git=True)
    user.has({"calc.py": GOOD, "test_add.py": TEST})
    assert "though no test does: the sandbox refused a write." in user.types("verify").out


def test_a_writer_is_asked_for_a_test_where_that_would_make_up_for_one_that_is_skipped(user):
    user.has({"calc.py": BAD, "test_zero.py": ZERO, "test_far.py": marked("skip(reason='only on Plan 9')")}, git=True)
    user.script(planner=[writing("calc.py"), writing("test_calc.py")], executor=[FIX, block("test_calc.py", TEST)])
    assert user.asks("fix add").verdict == (0, True)


@pytest.mark.end_to_end
@pytest.mark.slow
def test_the_baseline_is_taken_again_after_an_install(user):
    offer_a_wheel(user, "shout", "")
    zero = "import shout\n" + TEST.replace("add():\n    assert add(2, 2) == 4", "zero():\n    assert add(2, 0) == 2")
    user.has({"calc.py": BAD, "test_calc.py": zero, ".gitignore": ".venv\n"}, git=True)
    venv.create(user.cwd / ".venv", symlinks=True)
    install = f"{sys.executable} -m pip -q --python .venv/bin/python install shout"
    adds_a_test = edit(
        "test_calc.py", ("def test_zero", "def test_add():\n    assert add(2, 2) == 4\n\n\ndef test_zero")
    )
    user.script(planner=writing("calc.py", "test_calc.py"), executor=[command(install), FIX + adds_a_test])
    out = user.asks("fix add", "--allow-network", "--max-iterations", "1")
    assert out.verdict == (0, True) and not out.findings("tests_alone")
