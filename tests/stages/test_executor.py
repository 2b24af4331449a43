"""Steps: what they write, when they fail, and how they run side by side."""

import threading
import time

import pytest
from support.replies import (
    BAD,
    FENCE,
    GOOD,
    ONE,
    TEST,
    WHOLE,
    block,
    call,
    command,
    edit,
    own_step,
    plan,
    step,
    writing,
)
from support.service import Reply

BROKEN = {"calc.py": BAD, "test_calc.py": TEST}


def test_a_question_is_answered_without_a_change_or_a_check(user):
    user.has(BROKEN)
    user.script(planner=plan(step("1", "calc.py", category="analysis")), executor="It subtracts.")
    out = user.types("what does calc.py do?", "--json")
    assert (out.code, out.json["files"], out.json["checks"]) == (0, [], []) and "It subtracts." in out.json["summary"]


def test_docs_writes_only_documentation(user):
    user.has({"a.py": "x = 0\n"})
    by_a_command = call("run_command", command="echo 'x = 2' > a.py; cat a.py")
    replies = [by_a_command, WHOLE + block("README.md", "Hi\n"), "Done."]
    model = user.script(planner=writing("README.md", "a.py"), executor=replies)
    assert user.types("docs", "--json").json["files"] == ["README.md"]
    assert "x = 2" in model.asked("executor")[1].last and user.reads("a.py") == "x = 0\n"


def test_repeated_tool_calls_stop_a_step_but_reruns_after_changes_do_not(user):
    model = user.script(planner=ONE, executor=call("list_files"))
    assert "No progress" in user.builds("--max-iterations", "1").json["summary"] and len(model.asked("executor")) == 5
    user.script(
        planner=ONE, executor=lambda r: Reply(block("a.py", f"x = {r.turn}\n"), call("list_files").calls * (r.turn < 9))
    )
    assert user.builds().code == 0


@pytest.mark.parametrize(
    ("reply", "code"),
    [("I wrote it.", 1), ("NO CHANGE NEEDED: it is there.", 0), (f"{FENCE}python\nx = 1\n{FENCE}", 0)],
)
def test_a_step_that_writes_nothing_fails_unless_it_says_so(user, reply, code):
    user.script(planner=ONE, executor=reply)
    assert user.builds("--max-iterations", "1", "--check", "true").code == code


def test_a_refused_edit_that_is_never_made_good_fails_the_step_and_is_named(user):
    user.has({"a.py": "x = 0\n", "b.py": "y = 0\n"})
    user.script(planner=writing("a.py", "b.py"), executor=[WHOLE + edit("b.py", ("absent", "y")), "All done."])
    out = user.asks("fix both", "--max-iterations", "1")
    assert out.code == 1 and "b.py was not written" in out.json["summary"]


def test_dependants_get_files_and_findings_and_a_failed_step_skips_only_them(user):
    steps = [
        step("name", category="research", description="Pick a name"),
        step("calc", "calc.py", after=["name"]),
        step("use", "use.py", after=["calc"]),
    ]
    steps += [step("bad", "bad.py"), step("later", "later.py", after=["bad"])]
    replies = {"name": "Call it quux.", "calc": block("calc.py", GOOD), "use": block("use.py", ""), "bad": "No."}
    model = user.script(planner=plan(*steps), executor=lambda r: replies[own_step(r)])
    out = user.builds("--max-iterations", "1")
    prompts = {own_step(request): request.text for request in model.asked("executor")}
    assert "Call it quux." in prompts["calc"] and GOOD in prompts["use"] and "later" not in prompts
    assert (out.code, out.json["files"]) == (1, ["calc.py", "use.py"])


def test_independent_steps_fly_together_but_never_share_a_file(user):
    together, flying, clashes = threading.Barrier(3, timeout=20), set(), []

    def write(request):
        name = own_step(request)
        clashes.extend(flying & {"a"} if name == "a2" else ())
        flying.add(name)
        if name != "a2":
            together.wait()
        flying.discard(name)
        return block(f"{name[0]}.py", f"x = '{name}'\n")

    user.script(
        planner=plan(step("a", "a.py"), step("a2", "a.py"), step("b", "b.py"), step("c", "c.py")), executor=write
    )
    assert user.builds().file("a.py").read_text() == "x = 'a2'\n" and not clashes


def test_a_command_waits_while_another_step_has_half_landed_work(user):
    half = threading.Event()

    def act(request):
        match own_step(request), request.turn:
            case "pair", 1:
                return Reply(block("one.txt", "1\n"), call("list_files").calls)
            case "pair", 2:
                half.set()
                time.sleep(0.5)
                return block("two.txt", "2\n")
            case "look", 1:
                half.wait(20)
                return command("ls")
        return block("seen.txt", request.last)

    user.script(planner=plan(step("pair", "one.txt", "two.txt"), step("look", "seen.txt")), executor=act)
    assert "one.txt\ntwo.txt" in user.builds().file("seen.txt").read_text()
