"""What release 8662b64 stored still opens and carries on. Never change a fixture; add one when a format changes."""

import io
import json
import shutil
import sys

import pytest
from support.replies import GOOD, ONE, TEST, WHOLE, block, call, edit, own_step
from support.stored import FIXTURES, lay_out, rename_the_batch

from cli_engineer import events
from cli_engineer.runs.store.folder import RunFolder


@pytest.fixture
def stored(user):
    return lambda name: lay_out(f"format-1-in-progress/{name}", user)


@pytest.fixture
def finished_run(user):
    shutil.copytree(FIXTURES / "format-1", user.cwd / "artifacts")
    for file in user.cwd.glob("artifacts/*/files/*"):
        file.chmod(0o644)
    return next(user.cwd.glob("artifacts/2*"))


def test_a_finished_run_shows_diffs_reports_and_replays(user, finished_run):
    shown = user.types("show", "--json").json
    assert (shown["status"], shown["iterations"]) == ("ready", 2)
    assert set(shown["matches"].values()) == {True}
    assert "+++ b/" in user.types("diff").out
    assert user.types("report").code == 0
    assert "cli-engineer trust" in user.types("replay").err
    user.types("trust", finished_run.name)
    assert "replay matches" in user.types("replay", finished_run.name).out


def test_a_finished_run_is_undone_and_still_shows_its_diff(user, finished_run):
    before = user.types("diff").out
    assert user.types("undo").code == 0
    assert not list(finished_run.glob("files/*"))
    assert user.types("diff").out == before


@pytest.mark.parametrize("name", ["events.jsonl", "manifest.json"])
def test_a_newer_format_is_refused_clearly(user, finished_run, name):
    first, newline, rest = (finished_run / name).read_text().partition("\n" if name.endswith("l") else "\0")
    (finished_run / name).write_text(json.dumps({**json.loads(first), "version": 99}) + newline + rest)
    out = user.types("show")
    assert out.code == 2 and "Upgrade" in out.err


def test_a_killed_run_resumes_without_repeating_a_call_or_a_command(user, stored):
    stored("killed-run")
    assert user.types("runs", "--json").json[0]["status"] == "unfinished"
    model = user.script(executor=block("notes.md", "It adds.\n"))
    out = user.types("resume", "--json")
    assert (out.verdict, out.json["iterations"]) == ((0, True), 2)
    assert [request.body["model"] for request in model.requests] == ["executor", "reviewer"]
    assert (user.reads("calc.py"), user.reads("made.txt")) == (GOOD, "made\n")
    assert user.reads("check.log") == "ran\n" * 3


@pytest.mark.parametrize("resumed", [False, True])
def test_a_killed_run_is_undone(user, stored, resumed):
    stored("killed-run")
    if resumed:
        user.script(executor=block("notes.md", "It adds.\n"))
        assert user.types("resume").code == 0
    assert user.types("undo").code == 0
    left = {path.name: path.read_text() for path in user.cwd.iterdir() if path.is_file()}
    assert left.pop("check.log")  # it changed during a check, so it may be the user's
    assert left == {"calc.py": "def add(a, b):\n    return a - b\n", "old.txt": "old\n"}


def test_a_saved_plan_is_carried_out_without_a_planner(user, stored):
    stored("saved-plan")
    replies = {"code": block("calc.py", GOOD), "tests": block("test_calc.py", TEST)}
    model = user.script(executor=lambda request: replies[own_step(request)])
    out = user.types("run", "--plan", next(user.cwd.glob("artifacts/*/plan.json")), "--json")
    assert (out.verdict, out.json["files"]) == ((0, True), ["calc.py", "test_calc.py"])
    assert "build a calculator module" in model.requests[0].text


def test_a_chat_keeps_its_memory_and_its_project(user, stored, monkeypatch):
    stored("chat")
    follow_up = [call("start_run", request="make it two"), edit("a.py", ("x = 1", "x = 2")), "Changed."]
    model = user.script(planner=ONE, executor=follow_up)
    monkeypatch.setattr(sys, "stdin", io.StringIO("make it two\n"))
    assert "Changed." in user.types("chat").out
    assert "I like semicolons" in model.requests[0].text
    assert [path.read_text() for path in user.cwd.glob("artifacts/*/files/a.py")] == ["x = 2\n"]


def test_a_half_done_batch_does_only_what_is_left(user, stored):
    stored("batch")
    rename_the_batch(user)
    model = user.script(planner=ONE, executor=WHOLE)
    out = user.types("batch", "tasks.jsonl", "--json", "--workers", "1", "--max-tokens", "100000")
    assert [row["status"] for row in out.json["results"]] == ["ready"] * 3
    assert [request.body["model"] for request in model.requests] == ["reviewer", "planner", "executor", "reviewer"]
    assert out.json["usage"]["calls"] == 9


def test_runs_lists_the_files_of_a_run_that_was_killed(user, stored):
    stored("killed-run")
    assert user.types("runs", "--json").json[0]["files"] == ["calc.py", "check.log", "made.txt", "old.txt"]


def test_what_an_old_journal_has_only_in_its_spans_is_read_into_fields(user, stored):
    stored("killed-run")
    run = RunFolder.find(user.cwd / "artifacts", None)
    assert [event.iteration for event in run.events_of(events.PlanCreated)] == [1, 2]
    assert [event.phase for event in run.events_of(events.CheckCompleted)] == ["check", "rerun"]
    origins = {event.path: event.origin for event in run.events_of(events.ArtifactEvent)}
    assert origins == {"calc.py": "step", "old.txt": "step", "check.log": "check", "made.txt": "step"}


def test_an_old_journals_undo_is_told_from_the_runs_own_changes(user, finished_run):
    before = user.types("diff").out
    user.types("undo")
    lines = [json.loads(line) for line in (finished_run / "events.jsonl").read_text().splitlines()]
    as_it_was_written = [{name: value for name, value in line.items() if name != "origin"} for line in lines]
    (finished_run / "events.jsonl").write_text("".join(json.dumps(line) + "\n" for line in as_it_was_written))
    assert user.types("diff").out == before != ""


def test_fields_that_a_later_release_has_added_are_passed_over(user, finished_run):
    journal = finished_run / "events.jsonl"
    text = journal.read_text()
    later = text.replace('"ready_to_deploy":true', '"later":1,"ready_to_deploy":true').replace(
        '"why":', '"reads":[],"why":'
    )
    journal.write_text(later)
    assert later != text and user.types("show", "--json").json["status"] == "ready"
