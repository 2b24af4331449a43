"""The main job, through the command and over HTTP."""

import json
import subprocess
import threading
import time

import pytest
from support.replies import (
    ADDS,
    APPROVE,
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
    reject,
    step,
    writing,
)
from support.service import Reply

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


def test_a_failing_check_goes_back_to_the_planner_without_a_review(user):
    model = user.script(planner=CALC, executor=lambda r: block("calc.py", GOOD if "sum_is_wrong" in r.text else BAD))
    out = user.builds("--check", ADDS)
    assert (out.verdict, out.json["iterations"], len(model.asked("reviewer"))) == ((0, True), 2, 1)
    assert "sum_is_wrong" in model.asked("planner")[1].text
    assert all(event["parent"] == (event["span"].rpartition("/")[0] or None) for event in out.events())


def test_nothing_approves_a_failing_check(user):
    user.script(planner=CALC, executor=block("calc.py", BAD), reviewer=APPROVE)
    out = user.builds("--check", ADDS, "--max-iterations", "1")
    assert (out.verdict, out.json["status"]) == ((1, False), "not_ready")


def test_the_reviewer_reads_the_real_file_and_its_issues_reach_the_next_round(user):
    model = user.script(
        planner=CALC,
        executor=[block("calc.py", BAD) + "It adds.", block("calc.py", GOOD)],
        reviewer=[reject("it subtracts"), APPROVE],
    )
    out = user.builds()
    assert out.verdict == (0, False) and "not tested" in out.json["summary"]
    assert "return a - b" in model.asked("reviewer")[0].text
    assert all("it subtracts" in model.asked(role)[1].text for role in ("planner", "executor"))


def test_an_unreadable_review_is_no_approval(user):
    user.script(planner=ONE, executor=WHOLE, reviewer="Looks great!")
    assert user.builds("--max-iterations", "1").code == 1


@pytest.mark.parametrize("check", ["true", PYTEST])
def test_a_check_that_passes_without_the_code_is_no_evidence(user, check):
    own_subject = TEST.replace("from calc import add", GOOD)
    user.script(
        planner=writing("calc.py", checks=[check]), executor=block("calc.py", BAD) + block("test_calc.py", own_subject)
    )
    out = user.builds()
    assert (out.verdict, out.json["checks"][0]["outcome"]) == ((0, False), "proves_nothing")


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


def test_the_requests_own_examples_are_checked(user):
    model = user.script(planner=CALC, executor=[block("calc.py", BAD), block("calc.py", GOOD)])
    out = user.types("build add, where add(2, 3) returns 5", "--json")
    assert out.verdict == (0, True) and "add(2, 3) gave -1, but should give 5" in model.asked("planner")[1].text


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
    assert ["different approach" in r.text for r in model.asked("planner")] == [False, False, False, True]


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
    assert user.builds("--max-iterations", "1").code == code


def test_a_refused_edit_that_is_never_made_good_fails_the_step_and_is_named(user):
    user.has({"a.py": "x = 0\n", "b.py": "y = 0\n"})
    user.script(planner=writing("a.py", "b.py"), executor=[WHOLE + edit("b.py", ("absent", "y")), "All done."])
    out = user.asks("fix both", "--max-iterations", "1")
    assert out.code == 1 and "b.py was not written" in out.json["summary"]


def test_an_invalid_plan_goes_back_a_bounded_number_of_times(user):
    cyclic = plan(step("1", "a.py", after=["1"]))
    model = user.script(planner=cyclic, executor=WHOLE)
    assert user.builds().code == 1 and len(model.requests) == 4 and "cycle" in model.requests[1].last
    user.script(planner=ONE, executor=WHOLE)
    assert user.types("resume").code == 0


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


def test_a_plan_can_be_printed_edited_and_run(user):
    model = user.script(planner=ONE, executor=block("b.py", ""))
    assert "why: Needed." in user.types("plan", "build a module").out
    [path] = user.cwd.glob("artifacts/*/plan.json")
    saved = path.read_text()
    path.write_text(saved.replace('"files"', '"fils"'))
    refused = user.types("run", "--plan", path)
    assert refused.code == 2 and "steps[0].fils" in refused.err
    path.write_bytes(saved.replace("a.py", "b.py").replace("\n", "\r\n").encode("utf-16"))
    assert user.types("run", "--plan", path, "--json").json["files"] == ["b.py"] and len(model.asked("planner")) == 1


def test_a_goal_with_no_code_gives_each_steps_text(user):
    steps = (
        step("1", category="analysis", description="Copy"),
        step("2", category="analysis", description="Switch", after=["1"]),
    )
    user.script(planner=plan(*steps), executor=["Write to both.", "Flip the flag."])
    out = user.types("plan a move to PostgreSQL without downtime")
    assert out.code == 0 and "1. Copy\nWrite to both.\n\n2. Switch\nFlip the flag." in out.out


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["  "], "request is empty"),
        (["resum"], "Did you mean `resume`?"),
        (["build", "a", "thing"], "in quotes"),
        (["build a thing", "-c", "absent.toml"], "Cannot read absent.toml"),
        (["build a thing", "--artifacts", "/dev/null/x"], "--artifacts"),
        (["build a thing", "-w", "absent"], "not a folder"),
        (["build a thing", "--jobs", "0"], "jobs"),
        (["build a thing", "--confirm"], "needs a terminal"),
        (["build " + "x" * 200_000], "over 200,000 characters"),
        (["review"], "no project here"),
        (["resume"], "no runs"),
    ],
)
def test_bad_input_gets_one_line_and_costs_nothing(user, words, told):
    out = user.types(*words)
    assert (out.code, out.err.count("\n"), user.service.requests, list(user.cwd.iterdir())) == (2, 1, [], [])
    assert told in out.err
