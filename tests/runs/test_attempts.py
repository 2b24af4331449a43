"""`--attempts`."""

import json
import threading

import pytest
from support.replies import BAD, FIX, GOOD, ONE, TEST, WHOLE, block, edit, writing
from support.service import error
from support.user import journal

RED = {"calc.py": BAD, "test_calc.py": TEST}
REQUEST = "fix add in calc.py"
CALC = writing("calc.py")
WRONG = edit("calc.py", ("    return a - b", "    return a + b + 1")) + block("junk.py", "# Junk.\n")
IN_TURN = ("--jobs", "1", "--max-iterations", "1")


def tries(user, number, *words):
    return user.asks(REQUEST, "--attempts", number, *words)


def verdicts(out):
    return [(attempt["verdict"], attempt["chosen"]) for attempt in out.json["attempts"]]


def test_the_first_verified_one_lands_and_is_a_run_like_any_other(user):
    user.has(RED, git=True)
    user.has({"notes.txt": "uncommitted\n"})
    model = user.script(planner=CALC, executor=[WRONG, FIX])
    out = tries(user, 5, *IN_TURN)
    assert out.verdict == (0, True) and verdicts(out) == [("not ready", False), ("ready, verified", True)]
    assert user.git("status", "--porcelain") == " M calc.py\n?? notes.txt\n"
    assert "notes.txt" in model.asked("planner")[1].text and "junk" not in model.asked("executor")[1].text
    assert out.json["usage"]["calls"] == len(model.requests) == 5
    assert json.loads((out.run_dir / "proof.json").read_text())["verified"] and (out.run_dir / "plan.json").exists()
    page = (out.run_dir / "report.html").read_text()
    assert "attempts/1/report.html" in page and "test_calc.py::test_add" in page and "+    return a + b" in page
    assert len(user.types("runs", "--json").json) == 1 and user.types("show", "--json").json["plan"]["steps"]
    assert "junk.py" in user.types("diff", out.json["attempts"][0]["run_dir"]).out
    assert "only one attempt" in user.types("undo", out.json["attempts"][1]["run_dir"]).err

    assert user.types("undo").code == 0 and user.git("status", "--porcelain") == "?? notes.txt\n"
    assert "The replay matches" in user.types("replay").out and user.reads("calc.py") == GOOD


def test_they_go_side_by_side_and_the_rest_stop(user):
    user.has(RED)
    all_are_working = threading.Barrier(3, timeout=60)
    it_is_over = threading.Event()

    def one_answers(request):
        if all_are_working.wait():
            it_is_over.wait(120)
        return FIX

    model = user.script(planner=CALC, executor=one_answers)
    out = tries(user, 3)
    it_is_over.set()
    assert sorted(verdicts(out)) == [("ready, verified", True), ("stopped", False), ("stopped", False)]
    assert (user.reads("calc.py"), len(model.asked("reviewer"))) == (GOOD, 1)


def test_without_a_verified_one_the_best_lands_and_a_resume_can_replace_it(user):
    user.has(RED | {"test_zero.py": TEST.replace("add(2, 2) == 4", "add(2, 0) == 2")}, git=True)
    half_right = edit("calc.py", ("    return a - b", "    return max(a, b)")) + block("half.py", "h = 1\n")
    mended = edit("calc.py", ("    return a + b + 1", "    return a + b"))
    model = user.script(planner=writing("calc.py", must_pass=["test_add"]), executor=[WRONG, half_right, mended])
    out = tries(user, 2, *IN_TURN)
    assert (out.code, verdicts(out)) == (1, [("not ready", False), ("not ready", True)])
    assert user.git("status", "--porcelain") == " M calc.py\n?? half.py\n"

    out = user.types("resume", "--json", "--max-iterations", "2")
    assert out.verdict == (0, True) and user.git("status", "--porcelain") == " M calc.py\n?? junk.py\n"
    assert out.json["usage"]["calls"] == len(model.requests) == 6
    assert user.types("undo").code == 0 and user.git("status", "--porcelain") == ""


def test_one_budget_holds_for_all_and_for_their_resume(user):
    user.has(RED)
    model = user.script(planner=CALC, executor=WRONG)
    out = tries(user, 9, "--max-iterations", "1", "--max-tokens", "9000")
    assert out.code == 1 and out.json["budget_spent"] and 4000 < out.json["usage"]["total_tokens"] <= 9000
    calls = len(model.requests)
    assert user.types("resume").code == 1 and len(model.requests) == calls


def test_nothing_lands_over_the_users_edit(user):
    user.has(RED, git=True)
    user.script(
        planner=CALC, executor=lambda r: user.has({"calc.py": "mine = 1\n"}) or FIX + block("new.py", "n = 1\n")
    )
    out = tries(user, 2, *IN_TURN)
    assert out.verdict == (1, False) and user.git("status", "--porcelain") == " M calc.py\n"
    assert user.reads("calc.py") == "mine = 1\n" and "attempts/1/changes.patch" in out.json["summary"]
    user.git("checkout", ".")
    model = user.script()
    assert user.types("resume").code == 0 and (user.reads("calc.py"), model.requests) == (GOOD, [])


@pytest.mark.parametrize(("edited", "verified"), [("other.py", False), ("notes.txt", True)])
def test_code_that_is_edited_meanwhile_costs_the_verified(user, edited, verified):
    user.has(RED, git=True)
    user.script(planner=CALC, executor=lambda request: user.has({edited: "mine = 1\n"}) or FIX)
    out = tries(user, 2, *IN_TURN)
    assert out.verdict == (0, verified) and user.reads("calc.py") == GOOD
    assert out.json["summary"].startswith("Ready, verified." if verified else "Ready, not verified.")


def test_a_dead_service_lands_nothing_and_can_be_resumed(user):
    user.has(RED)
    model = user.script(planner=CALC, executor=[WRONG, error(401), FIX])
    assert tries(user, 2, *IN_TURN).code == 3 and user.reads("calc.py") == BAD
    assert user.types("resume", "--json").verdict == (0, True) and len(model.asked("planner")) == 2


@pytest.mark.parametrize("after", ["plan_created:2", "attempt_completed:2", "blocks_checked:3", "artifact_updated:3"])
def test_a_kill_while_it_works_or_lands_costs_no_call(user, after):
    user.has(RED, git=True)
    model = user.script(planner=CALC, executor=[WRONG, FIX])
    user.is_killed_at(after, REQUEST, "--attempts", "2", *IN_TURN)
    assert journal(next(user.cwd.glob("artifacts/2*")))[-1]["type"] != "task_completed"
    assert user.types("resume", "--json").verdict == (0, True)
    assert (len(model.requests), user.git("status", "--porcelain")) == (5, " M calc.py\n")


def test_the_chosen_one_can_end_in_a_branch(user):
    user.has(RED, git=True)
    user.has({"calc.py": "half written (\n"})
    user.script(planner=CALC, executor=[WRONG, FIX])
    assert tries(user, 2, "--branch", "b", *IN_TURN).verdict == (0, True)
    assert user.git("diff", "--name-only", "HEAD", "b") == "calc.py\n" and user.reads("calc.py") == "half written (\n"


def test_a_new_project_lands_in_the_runs_own_folder_and_the_stream_follows_each_attempt(user):
    user.script(planner=ONE, executor=WHOLE)
    events = list(map(json.loads, user.types("build it", "--new", "--attempts=2", "--stream-json").out.splitlines()))
    result = events[-1]["result"]
    plans = [e["number"] for e in events if e["type"] == "attempt_progressed" and e["event"].get("plan")]
    assert sorted(plans) == [1, 2] and [event["type"] for event in events].count("task_completed") == 1
    assert result["workspace"] == f"{result['run_dir']}/files" and f"is in {result['workspace']}\n" in result["summary"]
    assert user.types("export", "out").code == 0 and user.reads("out/a.py") == "x = 1\n"


def test_a_run_of_one_attempt_cannot_become_one_of_several(user):
    user.script(planner=[error(401), ONE], executor=WHOLE)
    user.builds()
    out = user.types("resume", "--attempts", "2", "--json")
    assert (out.code, out.json["attempts"]) == (0, []) and "began with one attempt" in out.err


def test_code_that_is_removed_meanwhile_costs_the_verified(user):
    user.has(RED | {"other.py": ""}, git=True)
    user.script(planner=CALC, executor=lambda request: (user.cwd / "other.py").unlink() or FIX)
    out = tries(user, 2, *IN_TURN)
    assert out.verdict == (0, False) and not json.loads((out.run_dir / "proof.json").read_text())["verified"]


def test_code_that_is_edited_between_the_proof_and_a_resume_costs_the_verified(user):
    user.has(RED | {"other.py": ""}, git=True)
    user.script(planner=CALC, executor=FIX)
    user.is_killed_at("iteration_completed:1", REQUEST, "--attempts", "2", *IN_TURN)
    user.has({"other.py": "mine = 1\n"})
    assert user.types("resume", "--json").verdict == (0, False) and user.reads("calc.py") == GOOD


def test_prune_spares_a_build_whose_files_are_only_in_an_attempt(user):
    user.script(planner=ONE, executor=WHOLE, reviewer=error(400, "Gone."))
    out = user.builds("--attempts", "2", "--jobs", "1")
    assert out.code == 3 and user.types("prune", "--keep", "0", "--json").json["spared"] == [out.run_dir.name]
