"""The parts of the command that need a terminal."""

import pytest
from support.replies import ONE, block, command, writing
from support.screen import terminal


@pytest.mark.parametrize("words", [["run", "--continue", "more", "--new"], ["chat", "--json"]])
def test_an_option_that_would_do_nothing_is_refused(user, words):
    out = user.types(*words)
    assert out.code == 2 and "--continue" in out.err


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
    assert "not approved" in model.asked("executor")[1].last and not screen.has_had_colour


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


def test_shell_completion_offers_commands(user):
    user.sets(_CLI_ENGINEER_COMPLETE="complete_bash", COMP_WORDS="cli-engineer re", COMP_CWORD="1")
    assert set(user.types().out.split()) == {"refactor", "review", "report", "resume", "replay"}
