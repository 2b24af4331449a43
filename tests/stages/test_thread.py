"""One model's work is one conversation, and a stage that starts afresh is handed what is known."""

import pytest
from support.replies import APPROVE, BAD, FIX, GOOD, TEST, block, call, command, edit, own_step, plan, step, writing

PROJECT = {"calc.py": BAD, "test_calc.py": TEST.replace("2, 2", "1, 3"), "notes.txt": "Sums are in cents.\n"}
TIMES = edit("calc.py", ("    return a - b", "    return a * b"))
PLUS = edit("calc.py", ("    return a * b", "    return a + b"))


def carries_on(later, earlier):
    """Whether a provider's cache would hold all of the earlier request."""
    before = earlier.body["messages"]
    return later.body["tools"] == earlier.body["tools"] and later.body["messages"][: len(before)] == before


@pytest.fixture
def one_model(user):
    user.sets(CLI_ENGINEER_PLANNER_MODEL=None)
    return user


def test_the_planner_sees_why_the_suite_is_red_and_its_commands_leave_no_trace(user):
    user.has(PROJECT)
    tries = [command("echo scribble > notes.txt"), command("cat notes.txt")]
    model = user.script(planner=[*tries, writing("calc.py")], executor=FIX)
    out = user.asks("fix add")
    first, _, third = model.asked("planner")
    assert "test_calc.py::test_add" in first.text and "assert -2 == 4" in first.text
    assert "scribble" in third.last and user.reads("notes.txt") == PROJECT["notes.txt"]
    assert (out.verdict, out.json["files"]) == ((0, True), ["calc.py"])


def test_another_model_is_handed_what_the_planner_read_and_found(user):
    user.has(PROJECT)
    looks = [call("read_file", path="notes.txt"), command("echo six-by-seven | tr - _")]
    model = user.script(planner=[*looks, writing("calc.py")], executor=FIX)
    user.asks("fix add")
    told = model.asked("executor")[0].text
    assert [text for text in ("Sums are in cents.", "six_by_seven", "assert -2 == 4", BAD) if text not in told] == []


def test_from_a_long_file_a_step_gets_the_places_that_matter_and_a_map(user):
    filler = [f"def other_{n}(x):\n    total = x + {n}\n    return total\n\n\n" for n in range(900)]
    user.has({"calc.py": "".join([*filler[:600], BAD, "\n\n", *filler[600:]]), "test_calc.py": PROJECT["test_calc.py"]})
    model = user.script(planner=plan(step("1", "calc.py", description="Correct add()")), executor=FIX)
    assert user.asks("fix add").verdict == (0, True)
    told = model.asked("executor")[0].text
    assert "3002|     return a - b" in told and "other_0" in told and "x + 300" not in told


def test_a_step_that_moves_files_is_shown_only_what_it_asks_for(user):
    user.has(PROJECT)
    moving = step("1", "notes.txt", "NOTES.md", category="file_operation") | {"reads": ["calc.py"]}
    model = user.script(planner=plan(moving), executor=command("mv notes.txt NOTES.md"))
    user.asks("rename the notes", "--max-iterations", "1")
    assert BAD in model.asked("executor")[0].text and "Sums are in cents." not in model.asked("executor")[0].text


def test_plan_step_and_repair_are_one_conversation(one_model):
    one_model.has(PROJECT)
    model = one_model.script(executor=[call("read_file", path="calc.py"), writing("calc.py"), TIMES, PLUS])
    out = one_model.asks("fix add")
    requests = model.asked("executor")
    assert out.verdict == (0, True) and len(requests) == 4
    assert all(map(carries_on, requests[1:], requests))
    assert "assert 3 == 4" in requests[-1].last and requests[-1].text.count("# Request") == 1
    assert "return a - b" not in requests[2].last, "it has read that file already"
    assert model.asked("reviewer")[0].turn == 1


def test_a_resumed_run_carries_on_the_same_conversation(one_model):
    one_model.has(PROJECT)
    script = [call("read_file", path="calc.py"), writing("calc.py"), TIMES, PLUS]
    model = one_model.script(executor=lambda request: script[request.turn - 1])
    assert one_model.asks("fix add", "--max-iterations", "1").code == 1
    assert one_model.types("resume", "--json", "--max-iterations", "2").verdict == (0, True)
    *_, before, after = model.asked("executor")
    assert len(model.asked("executor")) == 4 and carries_on(after, before)


def test_a_failure_goes_back_to_the_step_that_caused_it(user):
    user.has(PROJECT)

    def executor(request):
        if own_step(request) == "docs":
            return block("README.md", "It adds.\n")
        return PLUS if request.turn > 1 else TIMES

    model = user.script(planner=plan(step("code", "calc.py"), step("docs", "README.md")), executor=executor)
    out = user.asks("fix add")
    assert out.verdict == (0, True) and len(model.asked("planner")) == 1
    assert sorted((own_step(request), request.turn) for request in model.asked("executor")) == [
        ("code", 1),
        ("code", 2),
        ("docs", 1),
    ]


def test_the_planner_is_asked_again_when_a_repair_stalls(user):
    user.has(PROJECT)
    still_wrong = edit("calc.py", ("    return a * b", "    return b * a"))
    model = user.script(planner=writing("calc.py"), executor=[TIMES, still_wrong, block("calc.py", GOOD)])
    assert user.asks("fix add").verdict == (0, True)
    order = [request.body["model"] for request in model.requests]
    assert order == ["planner", "executor", "executor", "planner", "executor", "reviewer"]


def test_the_reviewer_can_try_the_change_but_not_alter_it(user):
    user.has(PROJECT)
    tries = [command("cat calc.py; echo broken > calc.py"), call("write_file", path="calc.py", content="")]
    model = user.script(planner=writing("calc.py"), executor=FIX, reviewer=[*tries, APPROVE])
    assert user.asks("fix add").verdict == (0, True) and user.reads("calc.py") == GOOD
    _, second, third = model.asked("reviewer")
    assert "return a + b" in second.last and "no tool write_file" in third.last


def test_a_gate_is_named_to_the_model_only_if_it_is_installed(user):
    user.has(PROJECT | {"ruff.toml": "line-length = 100\n", ".flake8": "[flake8]\n"})
    model = user.script(planner=writing("calc.py"), executor=FIX)
    user.asks("fix add")
    told = model.asked("planner")[0].text
    assert "$ ruff check" in told and "$ flake8" not in told
