"""Chats and runs in a real pseudo-terminal: typing while they work, stopping them, and what stays on the screen."""

import re
import time

import pytest
from support.replies import BAD, FIX, ONE, TEST, WHOLE, Held, call, command, plan, step
from support.screen import terminal
from support.service import Reply
from support.user import alive

pytestmark = pytest.mark.slow

ESCAPE, CONTROL_C, CONTROL_D, UP = "\x1b", "\x03", "\x04", "\x1b[A"


@pytest.fixture
def project(user):
    user.has({"calc.py": BAD, "test_calc.py": TEST}, git=True)
    return user


@pytest.mark.parametrize("kind", ["xterm", "dumb"])
def test_what_is_typed_during_a_turn_reaches_the_model_at_its_next(project, kind):
    held = Held(call("list_files"))
    model = project.script(executor=[held, "Both done."])
    with terminal(project, "chat", kind=kind) as (screen, _):
        screen.answers(">", "look around\r")
        screen.until(held.is_reached)
        screen.types("and count the lines\r")
        screen.until(lambda: "request_extended" in project.reads("artifacts/chat/events.jsonl"))
        held.release()
        screen.has("Both done.")
    assert "and count the lines" in model.requests[1].last and len(model.requests) == 2
    assert kind == "xterm" or ESCAPE not in screen.all


def test_a_run_from_the_command_line_can_be_steered(user):
    held = Held(ONE)
    model = user.script(planner=[held, ONE], executor=WHOLE)
    with terminal(user, "build a thing") as (screen, process):
        screen.has("type to steer")
        screen.until(held.is_reached)
        screen.types("in French\r")
        screen.has("1 message to go with the next turn")
        held.release()
        screen.has("Report:")
        assert process.wait(30) == 0
    assert all("in French" in request.text for request in model.requests[1:]) and len(model.requests) == 4
    assert not any("tokens · " in line for line in screen.lines)


@pytest.mark.parametrize("ahead", ["y\r", "y"])
@pytest.mark.parametrize("kind", ["xterm", "dumb"])
def test_text_that_was_typed_ahead_never_answers_an_approval(project, ahead, kind):
    project.has({"calc.py": "mine = 1\n"})
    held = Held(command("git stash"))
    model = project.script(executor=[held, "Left it."])
    with terminal(project, "chat", kind=kind) as (screen, _):
        screen.answers(">", "tidy up\r")
        screen.until(held.is_reached)
        screen.types(ahead)
        held.release()
        screen.answers("Run it?", "\r")
        time.sleep(0.5)
        assert len(model.requests) == 1
        screen.types("n\r")
        screen.has("Left it.")
    assert project.reads("calc.py") == "mine = 1\n" and "not approved" in model.requests[1].text


@pytest.mark.parametrize("words", [[], ["--no-dashboard"]])
def test_nor_does_it_in_a_run(project, words):
    project.has({"calc.py": "mine = 1\n"})
    held = Held(command("git stash"))
    model = project.script(planner=ONE, executor=[held, WHOLE])
    with terminal(project, "add a.py", "-w", ".", "--check", "true", *words) as (screen, _):
        screen.until(held.is_reached)
        screen.types("y\r")
        held.release()
        screen.shows("Run it?")
        time.sleep(0.5)
        assert len(model.asked("executor")) == 1
        screen.types("n\r")
        screen.has("Report:")
    assert project.reads("calc.py") == "mine = 1\n"


def test_always_allows_the_same_kind_of_command_and_no_other(project):
    commands = ["git commit --allow-empty -m one", "git commit --allow-empty -m two", "git reset --hard HEAD~2"]
    model = project.script(executor=[command(commands[0]), "One.", *map(command, commands[1:]), "Two."])
    with terminal(project, "chat") as (screen, _):
        screen.answers(">", "commit\r")
        screen.answers("allows `git commit` for this chat", "a\r")
        screen.has("One.")
        screen.is_idle()
        screen.types("again\r")
        screen.answers("allows `git reset` for this chat", "no, keep them\r")
        screen.has("Two.")
    assert project.git("log", "--format=%s").split() == ["two", "one", "start"]
    assert "no, keep them" in model.requests[-1].last


@pytest.mark.parametrize("kind, key", [("xterm", ESCAPE), ("xterm", CONTROL_C), ("dumb", CONTROL_C)])
def test_a_key_stops_the_turn_and_keeps_what_was_done(project, kind, key):
    model = project.script(executor=[Reply(FIX, [("run_command", {"command": "sleep 731.5"})]), "Still here."])
    with terminal(project, "chat", kind=kind) as (screen, process):
        screen.answers(">", "fix it\r")
        screen.until(lambda: alive("sleep.731.5"))
        screen.types(key)
        screen.has("Stopped. What was done is kept.")
        assert "a + b" in project.reads("calc.py") and not alive("sleep.731.5")
        screen.types("and now?\r")
        screen.has("Still here.")
        screen.types("/undo\r")
        screen.has("Put back calc.py")
        screen.types(CONTROL_D)
        screen.until(lambda: process.poll() == 0)
    assert project.reads("calc.py") == BAD and "The user stopped this" in model.requests[1].text


def test_a_key_stops_a_turn_that_is_waiting_for_an_approval(project):
    project.script(executor=command("git stash"))
    with terminal(project, "chat") as (screen, _):
        screen.answers(">", "tidy up\r")
        screen.answers("Run it?", ESCAPE)
        screen.has("Stopped.")
        screen.is_idle()


def test_ctrl_d_refuses_an_approval_and_leaves(project):
    model = project.script(executor=[command("git stash"), "Left it."])
    with terminal(project, "chat") as (screen, process):
        screen.answers(">", "tidy up\r")
        screen.answers("Run it?", CONTROL_D)
        screen.has("Left it.")
        assert process.wait(30) == 0
    assert "not approved" in model.requests[1].text


def test_ctrl_c_ends_a_run_with_130(user):
    held = Held(ONE)
    user.script(planner=held)
    with terminal(user, "build a thing") as (screen, process):
        screen.has("planner: planner")
        screen.types(CONTROL_C)
        screen.has("`cli-engineer resume` carries on")
        assert process.wait(30) == 130
    held.release()


def test_paste_new_lines_completion_and_history(project):
    model = project.script(executor="Seen.")
    with terminal(project, "chat") as (screen, _):
        screen.is_idle()
        screen.types("\x1b[200~one\n\ttwo\n\x1b[201~three\\\rfour\x1b\rin @test_c")
        screen.has("test_calc.py")
        screen.types("\t\r\r")
        screen.has("Seen.")
    assert (
        model.requests[0].last.endswith("one\n\ttwo\nthree\nfour\nin @test_calc.py") and TEST in model.requests[0].last
    )
    with terminal(project, "chat") as (screen, _):
        screen.is_idle()
        screen.types(UP)
        screen.has("in @test_calc.py")


def test_the_scrollback_holds_the_conversation_and_nothing_else(project):
    answer = "It **subtracts**, see <b>:\n\n```python\nreturn a - b\n```\n- [red]x[/] \x1b[2J\n"
    project.script(executor=[command("echo one; exit 3"), answer + FIX + "Mended."])
    with terminal(project, "chat") as (screen, process):
        screen.answers(">", "why?\r")
        screen.has("Not verified")
        screen.is_idle()
        assert re.fullmatch(r"  executor · context [1-9]% · cost unknown · /help", screen.lines[-1])
        screen.types(CONTROL_D)
        screen.until(lambda: process.poll() == 0 and "/help" not in screen.lines[-1])
    assert screen.lines[screen.lines.index("") :] == [
        "",
        "> why?",
        "  $ echo one; exit 3",
        "    one",
        "    [exit code 3]",
        "It subtracts, see <b>:",
        "",
        "  return a - b",
        " • [red]x[/]",
        "",
        "Mended.",
        "  updated calc.py",
        "  @@ -1,2 +1,2 @@",
        "   def add(a, b):",
        "  -    return a - b",
        "  +    return a + b",
        "Changed calc.py. Not verified: /verify proves it, and /undo takes it back.",
    ]
    assert screen.has_had_colour and "\x1b[94mreturn" in screen.all and "\x1b[2J" not in screen.all


@pytest.mark.parametrize("columns, rows", [(80, 24), (40, 8)])
def test_the_dashboard_fits_times_what_is_running_and_survives_a_resize(user, columns, rows):
    user.sets(NO_COLOR="1")
    steps = [step(str(n), f"{n}.py", description="[/] list[int] \x1b[2J " + "long " * 30) for n in range(30)]
    waits = command("until [ -e go ]; do sleep 0.1; done")
    user.script(planner=plan(*steps), executor=[waits, "NO CHANGE NEEDED"])
    with terminal(user, "build it", "--jobs", "1", columns=columns, rows=rows) as (screen, process):
        screen.has("0:01 run_command until [ -e go ]")
        panel = screen.lines[screen.lines.index(">") + 1 :]
        assert len(panel) <= rows // 2 and "step 0: [/] list[int]" in panel[0] and "Iteration 1 of 5" in panel[-1]
        screen.resize(columns + 40, rows + 6)
        screen.has("0:02 run_command")
        (next(user.cwd.glob("artifacts/*/files")) / "go").touch()
        screen.has("Report:")
        process.wait(30)
    assert not any(line == ">" or "tokens · " in line for line in screen.lines)
    assert not screen.has_had_colour and "\x1b[2J" not in screen.all
