"""A run that is stopped anywhere carries on to the same files, and pays for nothing twice."""

import random
import resource
import signal
import threading
from collections import Counter

import pytest
from support.replies import APPROVE, ONE, WHOLE, block, command, delete, edit, own_step, plan, reject, step
from support.service import Reply, error
from support.user import journal

from cli_engineer.runs.store.journal import Journal

FILES = {"a.txt": "one\ntwo\nthree\n", "b.txt": "b\n", "c.txt": "c\n", "made.txt": "made\n"}
CALLS = 7
CHECK = "grep -q three a.txt"
MAKE = "test -e made.txt || echo made >> made.txt"


def planner(request):
    return plan(step("a", "a.txt", "old.txt"), step("b", "b.txt"), step("c", "c.txt", after=["a", "b"]))


def executor(request):
    """Depends on the request alone, as a real model does. Its edits would miss or double if they landed twice."""
    if "The checks found" in request.last:
        return edit("a.txt", ("two", "two\nthree"))
    match own_step(request):
        case "a":
            return edit("a.txt", ("one", "one\ntwo")) + delete("old.txt")
        case "b":
            return block("b.txt", "b\n") if "exit code 0" in request.last else command(MAKE)
    return block("c.txt", "c\n")


class Crash(BaseException):
    pass


@pytest.fixture
def project(user):
    user.has({"a.txt": "one\n", "old.txt": "old\n"})
    return user.script(planner=planner, executor=executor)


def finishes_the_same(user):
    [run_dir] = user.cwd.glob("artifacts/*")
    paid = sum(event["type"] == "api_call_completed" for event in journal(run_dir))
    model = user.script(planner=planner, executor=executor)
    out = user.types("resume", "--json")
    assert out.verdict == (0, True), out.err
    assert {path.name: path.read_text() for path in user.cwd.glob("*.txt")} == FILES
    assert out.json["files"] == sorted([*FILES, "old.txt"])
    cut_off = sum("was cut off" in event["output"] for event in out.events("tool_completed"))
    spans = Counter(
        (e["type"], e["span"]) for e in out.events() if e["type"] == "api_call_completed" or "/tool:" in e["span"]
    )
    assert set(spans.values()) == {1} and len(out.events("api_call_completed")) == CALLS + cut_off
    assert len(model.requests) <= CALLS + cut_off - paid + 1  # a request that was on its way may arrive late
    assert user.types("undo").code == 0
    assert {path.name: path.read_text() for path in user.cwd.glob("*.txt")} == {"a.txt": "one\n", "old.txt": "old\n"}


POSITIONS = 67


def test_the_positions_cover_the_whole_journal(user, project):
    assert len(user.asks("fix it", "--check", CHECK).events()) == POSITIONS


@pytest.mark.parametrize("position", range(1, POSITIONS))
def test_stopped_at_any_position(user, project, monkeypatch, position):
    """The process is taken to die just before it writes the next line, whatever it has done since the last."""
    append, written = Journal.append, []

    def dying(log, event):
        if len(written) == position:
            raise Crash
        written.append(append(log, event))

    with monkeypatch.context() as patched, pytest.raises(Crash):
        patched.setattr(Journal, "append", dying)
        user.asks("fix it", "--check", CHECK)
    finishes_the_same(user)


@pytest.mark.parametrize("position", random.Random(5).sample(range(3, POSITIONS), 6))
def test_really_killed_with_a_torn_last_line(user, project, position):
    assert user.is_killed_at(position, "fix it", "-w", ".", "--check", CHECK) == -signal.SIGKILL
    with next(user.cwd.glob("artifacts/*/events.jsonl")).open("a") as log:
        log.write('{"type": "api_call_comp')
    assert user.types("runs", "--json").json[0]["status"] == "unfinished"
    finishes_the_same(user)


def test_edits_made_while_it_was_stopped_are_noticed_and_checked_again(user):
    user.script(planner=ONE, executor=WHOLE, reviewer=error(401))
    first = user.builds("--check", "grep -q 'x = 1' a.py", "--max-iterations", "1")
    first.file("a.py").write_text("x = 'mine'\n")
    user.script()
    out = user.types("resume", "--json")
    assert out.verdict == (1, False) and "Changed by someone else" in out.err and "mine" in out.file("a.py").read_text()


def test_more_iterations_carry_on_from_the_last_one_not_the_best(user):
    replies = [WHOLE, block("a.py", "x = 2\n"), edit("a.py", ("x = 2", "x = 1  # at last"))]
    user.script(planner=ONE, executor=replies, reviewer=[reject("no"), APPROVE])
    assert user.builds("--check", "grep -q 'x = 1' a.py", "--max-iterations", "2").file("a.py").read_text() == "x = 1\n"
    out = user.types("resume", "--json", "--max-iterations", "3")
    assert out.code == 0 and "at last" in out.file("a.py").read_text()


def test_two_processes_cannot_drive_one_run_or_one_workspace(user):
    reached, release = threading.Event(), threading.Event()
    user.script(planner=ONE, executor=lambda r: (reached.set(), release.wait(60), WHOLE)[-1])
    with user.spawns("fix a.py", "-w", ".") as process:
        assert reached.wait(60)
        others = [user.types("resume"), user.asks("fix more"), user.types("undo")]
        status = user.types("runs", "--json").json[0]["status"]
        release.set()
        assert process.wait(60) == 0
    assert status == "running" and all(out.code == 2 and "Another" in out.err for out in others)


def test_a_full_disk_stops_the_run_clearly_with_every_file_whole(user):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    user.has({"a.py": "x = 0\n"})
    user.script(planner=ONE, executor=Reply(block("a.py", "x = 1\n" * 9000), piece=5000))
    with user.spawns("fix a.py", preexec_fn=small_disk) as process:
        err = process.communicate(timeout=60)[1]
    assert (
        process.returncode == 3 and "Cannot write" in err and "Traceback" not in err and user.reads("a.py") == "x = 0\n"
    )
    assert user.types("resume").code == 0
