"""The parts of the command that need a terminal."""

import io
import os
import pty
import select
import threading
import time
from contextlib import contextmanager

import pytest
from rich.console import Console
from support.replies import ONE, block, command, plan, step, writing
from support.service import Reply

import cli_engineer
from cli_engineer.frontends.cli.dashboard import Dashboard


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


def test_diff_has_colour_and_counts_in_a_terminal_and_text_stays_text(user):
    user.script(planner=writing("a.txt"), executor=block("a.txt", "[bold]x[/] \x1b[2J\n"))
    user.builds()
    with terminal(user, "diff") as (screen, _):
        screen.shows("1 file changed")
    assert "\x1b[32m+[bold]x[/]" in screen.all and "\x1b[2J" not in screen.all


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
