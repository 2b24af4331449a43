"""What release 80e73a3 stored still opens and carries on. Never change a fixture; add one when a format changes."""

import io
import sys

import pytest
from support.replies import BAD, GOOD, block, writing
from support.stored import AUDITS, FIXES, WHERE_IT_WAS_WRITTEN, lay_out, rename_the_batch
from support.user import journal

from cli_engineer.config import trust

pytestmark = pytest.mark.end_to_end

MAKES_THE_FIX = ["finished-run", "killed-between-iterations", "killed-in-the-proof", "attempts"]


@pytest.fixture
def stored(user):
    return lambda name: lay_out(f"format-1-additions/{name}", user)


@pytest.fixture
def resumed(user, stored):
    """Gives the outcome, the roles that were asked, and the phases of the checks that were run."""

    def resume(name, script=FIXES):
        stored(name)
        [run_dir] = user.cwd.glob("artifacts/2*")
        on_record = len(journal(run_dir))
        model = user.script(**script)
        out = user.types("resume", "--json")
        phases = [event["phase"] for event in out.events()[on_record:] if event["type"] == "check_started"]
        return out, [request.model for request in model.requests], phases

    return resume


def test_a_finished_run_shows_diffs_reports_and_replays(user, stored):
    stored("finished-run")
    shown = user.types("show", "--json").json
    assert (shown["status"], shown["verified"], shown["iterations"]) == ("ready", True, 2)
    assert "-    return a - b\n+    return a + b\n" in user.types("diff").out
    assert user.types("report").code == 0
    assert "test_calc.py::test_add fails before" in next(user.cwd.glob("artifacts/*/report.html")).read_text()
    assert "The replay matches" in user.types("replay").out


@pytest.mark.parametrize("name", MAKES_THE_FIX)
def test_a_run_is_undone_as_it_was_left(user, stored, name):
    stored(name)
    assert user.types("undo").code == 0
    assert user.git("status", "--porcelain") == "" and user.reads("calc.py") == BAD


def test_a_run_killed_between_iterations_repeats_no_step(user, resumed):
    out, roles, phases = resumed("killed-between-iterations")
    assert (out.verdict, roles) == ((0, True), ["executor", "reviewer"]) and "baseline" not in phases
    assert user.service.asked("executor")[0].turn == 1  # a conversation holds only while the model's tools are the same
    assert (user.reads("calc.py"), user.reads("made.txt")) == (GOOD, "made\n")


def test_a_run_killed_in_the_proof_repeats_no_check_and_is_then_undone_and_replayed(user, resumed):
    out, roles, phases = resumed("killed-in-the-proof")
    assert (out.verdict, roles) == ((0, True), ["reviewer"]) and set(phases) <= {"break"}
    assert [event["span"].rpartition("/")[2] for event in out.events("check_started")].count("break:1") == 1
    assert user.types("undo").code == 0 and user.git("status", "--porcelain") == ""
    assert "The replay matches" in user.types("replay").out and user.reads("calc.py") == GOOD


def test_the_review_of_an_outside_edit_is_not_paid_for_again(resumed):
    out, roles, phases = resumed("killed-after-an-outside-edit")
    assert (out.code, roles, phases) == (0, [], [])


def test_an_audit_neither_proves_nor_reproduces_again(user, resumed):
    out, roles, phases = resumed("killed-audit", AUDITS)
    assert (out.code, roles, phases) == (0, ["reviewer"], [])
    assert "calc.py:2: Reproduced" in user.reads("code_review.md")


def test_a_verified_attempt_is_applied_with_its_verdict(user, resumed):
    out, roles, phases = resumed("attempts")
    assert (out.verdict, roles, phases) == ((0, True), [], []) and user.reads("calc.py") == GOOD
    assert user.types("undo").code == 0 and user.reads("calc.py") == BAD
    assert "The replay matches" in user.types("replay").out


def test_a_batch_keeps_its_branch_and_makes_the_other(user, stored):
    stored("batch")
    rename_the_batch(user)
    first_commit = user.git("rev-parse", "night/a")
    model = user.script(**FIXES)
    out = user.types("batch", "tasks.jsonl", "--json")
    assert [(row["branch"], row["verified"]) for row in out.json["results"]] == [("night/a", True), ("night/b", True)]
    assert [request.model for request in model.requests] == ["executor"] * 3 + ["reviewer"]
    assert (user.git("rev-parse", "night/a"), user.git("show", "night/b:calc.py")) == (first_commit, GOOD)
    assert user.types("undo", out.json["results"][0]["run_dir"]).code == 0 and "night/a" not in user.git("branch")


def test_a_chat_keeps_its_memory_and_undoes_its_edit_and_its_run(user, stored, monkeypatch):
    stored("chat")
    model = user.script(executor="You like semicolons.")
    monkeypatch.setattr(sys, "stdin", io.StringIO("What do I like?\n/undo\n"))
    user.types("chat")
    assert "I like semicolons" in model.requests[0].text and user.reads("calc.py") == GOOD
    monkeypatch.setattr(sys, "stdin", io.StringIO("/undo\n"))
    user.types("chat")
    assert user.git("status", "--porcelain") == ""


def test_a_follow_up_works_on_the_export(user, stored):
    stored("export")
    [run_dir] = user.cwd.glob("artifacts/2*")
    place = f"export of {run_dir.name}"
    assert not trust.withheld(place, {"workspace": str(WHERE_IT_WAS_WRITTEN / "mine")})
    trust.grant(place, {"workspace": str(user.cwd / "mine")})  # since the fixture has been moved
    user.script(planner=writing("NOTES.md"), executor=block("NOTES.md", "It adds.\n"))
    assert user.types("run", "--continue", "add notes").code == 0
    assert user.reads("mine/NOTES.md") == "It adds.\n" and not (run_dir / "files/NOTES.md").exists()
