"""A small model's drafts are tried on the checks, and only the one that does best reaches the project."""

import pytest
from support.replies import APPROVE, BAD, TEST, writing
from support.service import Reply, error

from cli_engineer.stages.small.function_draft import suspects

STUB = 'Write calc.py:\n```python\ndef add(a, b):\n    """add(1, 2) == 3"""\n```'
PLUS, MINUS, TIMES = "    return a + b", "    return a - b", "    return a * b * 2"
BEFORE, AFTER = "import os  # stays\n\n\n", '\n\ndef keep():\n    return os.sep\n\n\n"""Notes at the end."""\n'
FIX = "A test fails. Fix the bug in calc.py."


@pytest.fixture
def broken(user):
    user.has({"calc.py": BEFORE + BAD + AFTER, "test_calc.py": TEST}, git=True)
    return user


def test_a_draft_that_misses_the_examples_never_lands(user, llama):
    model = llama(MINUS, " Add them.", PLUS, "    return b + a", APPROVE)
    out = user.types(STUB, "--json")
    first, _, second, *_ = model.requests
    assert (out.verdict, out.json["iterations"], out.events("artifact_updated")) == ((0, True), 1, [])
    assert (
        first.body["temperature"] < second.body["temperature"] and "1. Add them.\n\n```python\ndef add" in second.last
    )


def test_a_fix_changes_only_the_function_that_the_failing_test_points_at(broken, llama):
    model = llama(f"{PLUS}\n\nprint(add(1, 2))", APPROVE)
    assert broken.asks(FIX).verdict == (0, True)
    assert broken.reads("calc.py") == f"{BEFORE}def add(a, b):\n{PLUS}\n{AFTER}"
    assert "assert add(2, 2) == 4" in model.requests[0].text and model.requests[0].last.endswith("def add(a, b):\n")


def test_each_draft_of_a_fix_takes_another_approach(broken, llama):
    model = llama(TIMES, "return a - b`. It should add.", MINUS, " a + b", APPROVE)
    out = broken.asks(FIX)
    _, pointing, correcting, afresh, _ = model.requests
    assert (out.verdict, len(out.events("artifact_updated"))) == ((0, True), 1)
    assert pointing.last.endswith("The wrong line is `") and "It should add.\n\n```python" in correcting.last
    assert "a - b" not in afresh.text


def test_drafts_that_are_all_worse_leave_the_users_file_alone(broken, llama):
    broken.has({"test_calc.py": f"{TEST}\n\ndef test_zero():\n    assert add(1, 0) == 1\n"})
    llama(lambda request: "def add(a, b):\n    return 0" if request.last.endswith("python\n") else "    return 0")
    out = broken.asks(FIX, "--max-iterations", "1")
    assert (out.code, out.json["files"], broken.reads("calc.py")) == (1, [], BEFORE + BAD + AFTER)
    assert "No draft of calc.py does better" in out.json["summary"]


def test_the_best_of_the_failing_drafts_lands(user, llama):
    llama("def top(xs):\n    return 0", "Go.", "def top(xs):\n    return 5", "def top(xs):\n    return 1")
    out = user.types("build top.py; top([5]) returns 5, and top([9]) returns 9", "--json", "--max-iterations", "1")
    assert (out.code, out.file("top.py").read_text()) == (1, "def top(xs):\n    return 5\n")


def test_an_old_failure_elsewhere_does_not_keep_a_change_out(broken, llama):
    with_more = f"{BEFORE}{BAD}\n\ndef negate(a):\n    return -a\n{AFTER}"
    llama(lambda request: with_more if request.last.endswith("python\n") else APPROVE)
    broken.asks("add negate(a) to calc.py", "--max-iterations", "1")
    assert broken.reads("calc.py") == with_more


def test_a_method_keeps_its_place_and_its_line_ends(user, llama):
    code = (
        'class Till:\r\n    def add(self, a, b):\r\n        """Sum."""\r\n        return a - b\r\n\r\n    limit = 3\r\n'
    )
    test = "from calc import Till\n\n\ndef test_sum():\n    assert Till().add(2, 2) == 4\n"
    user.has({"calc.py": code.encode(), "test_calc.py": test})
    llama(f"    {PLUS}\n\n    def extra(self):\n        pass", APPROVE)
    assert user.asks(FIX).verdict == (0, True)
    assert (user.cwd / "calc.py").read_bytes() == code.replace("a - b", "a + b").encode()


def test_a_reply_that_is_cut_off_is_no_draft(broken, llama):
    llama(Reply(PLUS, at_limit=True), "x`", "    return b + a", APPROVE)
    assert broken.asks(FIX).verdict == (0, True) and "b + a" in broken.reads("calc.py")


def test_a_resumed_step_pays_for_no_draft_again_and_can_be_replayed(broken, llama):
    llama(TIMES, error(400, "Gone."))
    assert broken.asks(FIX).code == 3
    model = llama("x`", PLUS, APPROVE)
    out = broken.types("resume", "--json")
    drafts = [event for event in out.events("check_completed") if event["phase"] == "draft"]
    assert (out.verdict, len(model.requests), len(drafts)) == ((0, True), 3, 2)
    assert "The replay matches" in broken.types("replay", "--json").json["summary"]


@pytest.mark.parametrize(
    ("path", "text", "output", "names"),
    [
        ("a.py", "def rate():\n    return 1\ndef pay():\n    return rate()\ndef x():\n    pass\n", "pay()", "pay rate"),
        ("a.go", "package a\nfunc Pay() int {\n\treturn 1\n}\n", "--- FAIL: TestPay (0.00s)", "Pay"),
        ("a.js", "export const pay = () => {\n  return 1\n}\nconst paying = () => 2\n", "not ok - pay", "pay"),
        ("a.py", "def pay():\n    return 1\n", "test_payment failed", ""),
    ],
)
def test_suspects_are_what_the_output_names_and_what_that_calls(path, text, output, names):
    assert [function.name for function in suspects(path, text, "fix it", output)] == names.split()


@pytest.mark.parametrize("name", ["../outside.py", "{root}/../outside.py"])
def test_no_draft_is_asked_for_or_tried_outside_the_project(broken, llama, name):
    broken.has({"plan.json": writing(name.format(root=broken.cwd))})
    model = llama("x = 1")
    assert broken.types("run", "--plan", "plan.json", "-w", ".", "--max-iterations", "1").code in (1, 2)
    assert not model.requests and not (broken.cwd.parent / "outside.py").exists()


def test_a_long_file_is_neither_shown_whole_nor_written_whole(broken, llama):
    filler = "".join(f"LIMIT_{number} = {number}\n" for number in range(400))
    broken.has({"calc.py": f"{filler}\n\n{BAD}"})
    model = llama("    return 0")
    broken.asks(FIX, "--max-iterations", "1")
    assert len(model.requests) == 8 and not any("LIMIT_" in request.text for request in model.requests)
