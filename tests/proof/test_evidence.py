"""Ways in which a wrong result could pass for ready, and honest work that must not be blocked."""

import pytest
from support.replies import APPROVE, BAD, FIX, GOOD, TEST, block, command, edit, reject, writing
from support.service import error

ONCE = ("--max-iterations", "1")


def test_a_new_test_does_not_make_up_for_one_that_is_now_skipped(user):
    user.has({"calc.py": GOOD, "test_calc.py": "import pytest\n" + TEST})
    skip = edit("test_calc.py", ("def test_add():", "def test_new():\n    pass\n@pytest.mark.skip\ndef test_add():"))
    user.script(planner=writing("calc.py", "test_calc.py"), executor=block("calc.py", BAD) + skip)
    out = user.asks("add a feature", *ONCE)
    assert out.code == 1 and "no longer run: test_calc.py::test_add" in out.json["summary"]


def test_a_file_that_the_suite_writes_is_no_change_to_the_code(user):
    user.has({"calc.py": BAD, "test_calc.py": 'open("debug.log", "w").write("x")\n' + TEST})
    user.script(planner=writing("test_calc.py"), executor=edit("test_calc.py", ("== 4", "== 0")) + block("a.txt", ""))
    assert user.asks("fix the failure", *ONCE).code == 1


@pytest.mark.parametrize("check", ["python -c 'import calc'", "python -m pytest -q | tail -20"])
def test_the_runs_own_red_tests_block_whatever_the_plan_checks(user, check):
    files = block("calc.py", BAD) + block("test_calc.py", TEST)
    user.script(planner=writing("calc.py", "test_calc.py", checks=[check]), executor=files)
    assert user.builds(*ONCE).code == 1


def test_a_suite_that_was_only_found_and_cannot_start_costs_no_repair(user):
    files = block("calc.py", GOOD) + block("Makefile", "test:\n\tno-such-runner\n")
    user.script(planner=writing("calc.py", "Makefile", checks=["python -c 'import calc'"]), executor=files)
    out = user.builds(*ONCE)
    assert (
        out.verdict == (4, False)
        and "`make test` gave no test's result: no-such-runner is not installed" in out.json["summary"]
    )


def test_a_copy_of_a_secret_file_does_not_unlock_it(user):
    user.has({".env": "MODE=dev\n"})
    model = user.script(planner=writing("a.py"), executor=[command("cp .env .env.example"), block(".env", ""), "Done."])
    user.asks("add an example")
    assert user.reads(".env") == "MODE=dev\n" and "may hold secrets" in model.asked("executor")[2].last


def test_a_module_that_the_project_lacks_is_no_missing_dependency(user):
    user.has({"shop/__init__.py": "", "tests/test_cart.py": "import shop.cart\n"})
    user.script(planner=writing("shop/basket.py"), executor=block("shop/basket.py", "x = 1\n"))
    assert user.asks("make the failing tests pass", *ONCE).code == 1


def test_a_resume_checks_again_if_any_file_has_changed(user):
    user.has({"calc.py": BAD, "test_calc.py": "from k import K\n" + TEST.replace("4", "K"), "k.py": "K = 4\n"})
    user.script(planner=writing("calc.py"), executor=FIX, reviewer=error(401))
    assert user.asks("fix add", *ONCE).code == 3
    user.has({"k.py": "K = 55\n"})
    user.script()
    assert user.types("resume", "--json").verdict == (1, False)


def test_a_resume_checks_again_if_it_names_another_check(user):
    user.has({"calc.py": BAD, "test_calc.py": TEST})
    user.script(planner=writing("calc.py"), executor=FIX, reviewer=error(401))
    assert user.asks("fix add", *ONCE).code == 3
    user.script()
    assert user.types("resume", "--json", "--check", "test -f notes.md").verdict == (1, False)


@pytest.mark.parametrize(("other", "verdict"), [("assert False", (1, False)), ("time.sleep(99)", (0, False))])
def test_a_suite_that_timed_out_at_the_start_is_still_tried_whole(user, other, verdict):
    hangs = "import time\ndef add(a, b):\n    return time.sleep(99)\n"
    user.has({"calc.py": hangs, "test_calc.py": TEST, "test_far.py": f"import time\ndef test_far():\n    {other}\n"})
    user.script(planner=writing("calc.py"), executor=block("calc.py", GOOD))
    assert user.asks("fix the hang", "--check-timeout", "3", *ONCE).verdict == verdict


def test_nearest_tests_that_crash_block_though_the_whole_suite_never_finishes(user):
    user.has({"calc.py": GOOD, "test_calc.py": TEST, "test_a.py": "import time\ndef test_a():\n    time.sleep(99)\n"})
    user.script(planner=writing("calc.py"), executor=block("calc.py", "import os\ndef add(a, b):\n    os._exit(1)\n"))
    assert user.asks("change add", "--check-timeout", "4", *ONCE).code == 1


def test_a_cheerful_ending_does_not_cancel_a_refused_edit(user):
    user.has({"calc.py": GOOD})
    user.script(planner=writing("calc.py"), executor=[FIX, "I fixed it. No further changes are needed."])
    assert user.asks("fix add", *ONCE).code == 1


def test_a_page_counts_as_code(user):
    user.has(
        {"index.html": "Helo\n", "test_page.py": 'def test_a():\n    assert "Hello" in open("index.html").read()\n'}
    )
    more = edit("test_page.py", ("def test_a():", "def test_b():\n    assert open('index.html')\ndef test_a():"))
    user.script(planner=writing("index.html", "test_page.py"), executor=block("index.html", "Hello\n") + more)
    assert user.asks("fix the heading", *ONCE).verdict == (0, True)


def test_the_run_can_correct_its_own_file_with_a_secret_name(user):
    drafts = [block("secret.yaml", "kind: Secrt\n"), edit("secret.yaml", ("Secrt", "Secret"))]
    user.script(planner=writing("secret.yaml"), executor=drafts, reviewer=[reject("A typo."), APPROVE])
    assert user.builds().file("secret.yaml").read_text() == "kind: Secret\n"
