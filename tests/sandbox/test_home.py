"""The user's home is hidden from commands and tools, but for the toolchains in it and for what the user opens."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import told
from support.replies import BAD, GOOD, ONE, TEST, WHOLE, call

from cli_engineer.sandbox.policy import Access, Policy, Rule

pytestmark = pytest.mark.end_to_end

PRIVATE = "the lease ends in March"


@pytest.fixture
def home(user, monkeypatch):
    """The project lies in it, beside another."""
    user.cwd = Path.home() / "code/shop"
    user.has({"old.py": "", "../client/notes.txt": PRIVATE, "../../My Documents/diary.txt": PRIVATE})
    monkeypatch.chdir(user.cwd)
    return Path.home()


def program(file, script):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


def test_a_later_rule_overrides_an_earlier_one():
    hidden, shown, covered = Rule(Access.HIDDEN, Path("/h")), Rule(Access.READ, Path("/h/a")), Path("/h/a/key")
    policy = Policy(Path("/"), Path("/"), (hidden, Rule(Access.HIDDEN, covered), shown, Rule(Access.READ, Path("/u"))))
    assert policy.in_force == [hidden, shown] and policy.access_to(covered) is Access.READ


def test_a_command_reads_nothing_else_there_and_is_told_why(user, home, sandbox):
    (user.cwd / "link").symlink_to(home / "code/client")
    output = told(user, "cat ../client/notes.txt link/notes.txt ~/'My Documents'/diary.txt; touch ok && echo wrote")
    assert PRIVATE not in output and "wrote" in output
    assert "The sandbox hides ~/code/client/notes.txt, ~/My Documents/diary.txt." in output


def test_a_file_that_is_not_there_is_not_said_to_be_hidden(user, home):
    assert "hides" not in told(user, "cat ../client/missing.txt ~/missing.txt missing.txt")


def test_what_the_user_opens_is_shown_but_not_the_credentials_in_it(user, home, sandbox):
    user.has({"../../.config/gh/hosts.yml": "PRIVATE-PART"})
    output = told(user, "cat ../client/notes.txt ~/.config/gh/hosts.yml; touch ../client/new", "--readable", "~")
    assert PRIVATE in output and "PRIVATE-PART" not in output and not (home / "code/client/new").exists()


@pytest.mark.parametrize(
    ("opened", "is_read"), [("/nowhere", False), ("~/code/client", True), ("../client/notes.txt", True), ("~", True)]
)
def test_the_tools_see_what_a_command_does(user, home, opened, is_read):
    user.has({"../../.config/gh/hosts.yml": "PRIVATE-PART"})
    calls = [call("read_file", path="~/code/client/notes.txt"), call("read_file", path="~/.config/gh/hosts.yml")]
    model = user.script(planner=ONE, executor=[*calls, call("search", pattern="PRIVATE", path="~/.config"), WHOLE])
    assert user.asks("fix a.py", "--readable", opened).code == 0
    heard = model.asked("executor")[-1].text
    assert (PRIVATE in heard) == is_read and "PRIVATE-PART" not in heard


def test_programs_on_the_path_work_with_their_libraries_and_links(user, home, sandbox):
    program(home / "sdk/tool-1.2/bin/tool", 'cat "$(dirname "$(readlink -f "$0")")/../VERSION"')
    user.has({"../../sdk/tool-1.2/lib/part": "", "../../sdk/tool-1.2/VERSION": "one two"})
    (home / "sdk/tool").symlink_to("tool-1.2")
    program(home / "My Documents/bin/mine", "echo mine")
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/tool").symlink_to(home / "sdk/tool/bin/tool")
    user.has({"../../.local/share/mail/inbox": PRIVATE, "../../.local/lib/library": ""})
    user.sets(PATH=f"{home}/.local/bin:{home}/My Documents/bin:{os.environ['PATH']}", OLDPWD=str(home / "code/client"))
    output = told(user, "tool; mine; cat ~/.local/share/mail/inbox ~/My*/diary.txt ../client/notes.txt")
    assert "one twomine" in output and PRIVATE not in output


def test_git_has_its_settings_and_the_repository_of_a_worktree(user, home, sandbox, monkeypatch):
    user.has({"../../dotfiles/more": "[a]\nb = included\n", "../../dotfiles/diary": PRIVATE}, git=True)
    user.git("config", "--global", "include.path", "~/dotfiles/more")
    user.git("worktree", "add", "-q", "../side")
    monkeypatch.chdir(home / "code/side")
    output = told(user, "git config --get a.b; git log --format=%s; cat ~/dotfiles/diary")
    assert "included\nstart" in output and PRIVATE not in output


def test_a_password_in_a_tools_settings_is_masked(user, home):
    user.has({"../../.m2/settings.xml": "<server><password>Zx81-of-the-registry</password></server>"})
    assert "<password>[secret:" in told(user, "cat ~/.m2/settings.xml")


@pytest.mark.slow
def test_a_change_is_proved_with_an_environment_and_an_editable_neighbour_there(user, home, sandbox):
    environment = home / "envs/shop"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (next(environment.glob("lib/*/site-packages")) / "money.pth").write_text(f"{home}/code/money\n")
    user.sets(VIRTUAL_ENV=str(environment))
    user.has({"../money/money.py": "", "calc.py": BAD, "test_calc.py": f"import money\n{TEST}"}, git=True)
    user.has({"calc.py": GOOD})
    assert user.verifies().verdict == (0, True)


def test_a_test_that_needs_a_hidden_file_gives_no_verdict_until_that_is_shown(user, home, sandbox):
    reads = (
        f"import calc\n\n\ndef test_it():\n    assert open('{home}/code/client/notes.txt') and calc.add(1, 1) == 2\n"
    )
    user.has({"calc.py": GOOD, "test_calc.py": reads}, git=True)
    user.has({"calc.py": BAD})
    out = user.verifies()
    assert out.code == 4 and "--readable ~/code/client/notes.txt" in out.out
    assert user.verifies("--readable", "~/code/client").code == 1


def test_secret_files_next_door_do_not_reach_the_model(user, home, monkeypatch):
    user.has({"app/pyproject.toml": "", "api/a.py": "", ".gitignore": ".env\n"}, git=True)
    user.has({".env": "API_TOKEN=Zq81-top", "api/.env": "REGION=Zq81-api", "../client/.env": "A_KEY=Zq81-client"})
    monkeypatch.chdir(user.cwd / "app")
    output = told(
        user, "cat ../.env; grep -r Zq ../api ../../client; cat ../../client/*", "--readable", "~/code/client"
    )
    assert "Zq81" not in output and PRIVATE in output
