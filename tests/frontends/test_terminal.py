"""Chat, follow-ups, and the parts of the command that need a terminal."""

import io
import os
import pty
import select
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from rich.console import Console
from support.replies import ONE, WHOLE, block, call, command, edit, plan, step, writing
from support.service import Reply

import cli_engineer
from cli_engineer.frontends.cli.dashboard import Dashboard


@pytest.fixture
def chats(user, monkeypatch):
    def chat(*lines, words=()):
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(lines)))
        return user.types("chat", *words)

    return chat


def test_a_follow_up_continues_the_project_with_the_conversation_even_after_a_restart(user, chats):
    user.script(planner=ONE, executor=[call("start_run", request="build an exporter"), WHOLE, "Built."])
    assert "Built." in chats("I need a CSV exporter").out
    model = user.script(
        planner=ONE, executor=[call("start_run", request="make it JSON"), edit("a.py", ("x = 1", "x = 2")), "Changed."]
    )
    out = chats("actually, make it JSON", "/diff", "/cost", "/undo", "/exit", "never read")
    assert all("I need a CSV exporter" in request.text for request in model.requests) and len(model.requests) == 5
    assert "+x = 2" in out.out and "5 calls" in out.out and "Put back a.py" in out.out
    assert [path.read_text() for path in user.cwd.glob("artifacts/*/files/*")] == ["x = 1\n"]


def test_chat_picks_up_the_latest_run_and_keeps_other_projects_apart(user, chats):
    user.script(planner=ONE, executor=WHOLE)
    built = user.builds()
    model = user.script(executor=[call("list_files"), "One file."])
    out = chats("what is there?", "/undo", "/undo")
    assert built.json["workspace"] in out.err and "Put back a.py.\nThe latest run has been undone" in out.out
    assert "build a small thing" in model.requests[0].text and model.requests[1].last.endswith("a.py")
    user.has({"other/b.py": ""})
    model = user.script(executor="Another.")
    assert "not started a run" in chats("and here?", "/diff", words=["-w", "other"]).out
    assert "what is there?" not in model.requests[0].text


def test_a_long_chat_is_compressed(user, chats):
    model = user.script(executor="Noted.", summary="They like teal.")
    chats(*(f"message {n} " + "word " * 200 for n in range(12)), words=["--context-window", "4000"])
    assert "They like teal." in model.requests[-1].text and "message 10" in model.requests[-1].text
    assert max(request.tokens for request in model.requests) < 3000


def test_continue_does_the_same_from_a_script(user):
    user.script(planner=ONE, executor=WHOLE)
    first = user.builds()
    model = user.script(planner=ONE, executor=edit("a.py", ("x = 1", "x = 2")))
    second = user.types("run", "--continue", first.run_dir.name, "make it two", "--json")
    assert second.file("a.py") == first.file("a.py") and first.file("a.py").read_text() == "x = 2\n"
    assert all("build a small thing" in request.text for request in model.requests)


@pytest.mark.parametrize("words", [["run", "--continue", "more", "--new"], ["chat", "--json"]])
def test_an_option_that_would_do_nothing_is_refused(user, words):
    out = user.types(*words)
    assert out.code == 2 and "--continue" in out.err


class Screen:
    def __init__(self, handle):
        self.handle, self.unread, self.all = handle, "", ""

    def shows(self, text):
        deadline = time.monotonic() + 60
        while text not in self.unread:
            assert time.monotonic() < deadline, self.all
            if select.select([self.handle], [], [], 0.2)[0]:
                chunk = os.read(self.handle, 65536).decode(errors="replace")
                self.unread, self.all = self.unread + chunk, self.all + chunk
        self.unread = self.unread.partition(text)[2]

    def answers(self, question, answer):
        self.shows(question)
        os.write(self.handle, answer.encode())


@contextmanager
def terminal(user, *words):
    user.sets(TERM="xterm", COLUMNS="80", LINES="24", PROMPT_TOOLKIT_NO_CPR="1")
    ours, theirs = pty.openpty()
    with user.spawns(*words, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            yield Screen(ours), process
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_plan_can_be_commented_on_edited_and_accepted_and_a_command_refused(user):
    user.has({"mine.txt": "x\n"}, git=True)
    user.sets(EDITOR="sed -i s/b.py/c.py/", NO_COLOR="1")
    model = user.script(planner=[ONE, writing("b.py")], executor=[command("git stash"), block("c.py", "")])
    with terminal(user, "fix it", "--confirm") as (screen, _):
        screen.answers("[r]efuse", "c\n")
        screen.answers("different?", "call it b\n")
        screen.answers("[r]efuse", "e\n")
        screen.answers("[r]efuse", "a\n")
        screen.answers("Run it?", "n\n")
        screen.shows("Ready, not tested")
    assert "call it b" in model.asked("planner")[1].text and "Write c.py" in model.asked("executor")[0].text
    assert "not approved" in model.asked("executor")[1].last and "\x1b[3" not in screen.all


def test_a_refused_plan_is_not_carried_out(user):
    model = user.script(planner=ONE)
    with terminal(user, "build a thing", "--confirm") as (screen, process):
        screen.answers("[r]efuse", "r\n")
        assert process.wait(30) == 1 and len(model.requests) == 1


def test_ctrl_c_stops_the_turn_and_not_the_chat(user):
    reached, over = threading.Event(), threading.Event()
    user.script(executor=[lambda r: (reached.set(), over.wait(60), "late")[-1], "Still here."])
    with terminal(user, "chat") as (screen, process):
        screen.answers(">", "hello\r")
        assert reached.wait(60)
        process.send_signal(2)
        screen.shows("Stopped.")
        screen.answers(">", "again\r")
        screen.shows("Still here.")
    over.set()


def test_the_dashboard_fits_a_small_screen_and_shows_text_as_text(user):
    console, frames = Console(file=io.StringIO(), width=60, height=14), []
    dashboard = Dashboard(console)

    def watch(event):
        dashboard.show(event)
        if event.type == "text_streamed":
            frames.append(["".join(part.text for part in line) for line in console.render_lines(dashboard.render())])

    steps = [step(str(n), f"{n}.py", description="[/] list[int] \x1b[2J " + "long " * 30) for n in range(12)]
    user.script(planner=plan(*steps), executor=Reply("NO CHANGE NEEDED", reasoning="pondering"))
    with dashboard:
        cli_engineer.run("build it", on_event=watch, jobs=1)
    everything = "\n".join(line for frame in frames for line in frame)
    assert max(map(len, frames)) < 14 and "\x1b" not in everything
    assert all(
        text in everything for text in ("Iteration 1 of 5", "[/] list[int]", "pondering", "✓", "tokens", "context")
    )


def test_shell_completion_offers_commands(user):
    user.sets(_CLI_ENGINEER_COMPLETE="complete_bash", COMP_WORDS="cli-engineer re", COMP_CWORD="1")
    assert set(user.types().out.split()) == {"refactor", "review", "report", "resume", "replay"}
