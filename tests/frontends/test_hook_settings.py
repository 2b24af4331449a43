"""`hook install` and `hook remove`."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest
from support.replies import BAD, GOOD

THEIRS = {"type": "command", "command": "say 'terminé' && cli-engineer verify --hook"}
SETTINGS = {"model": "x", "hooks": {"Stop": [{"hooks": [THEIRS]}], "PreToolUse": []}, "env": {"A": "1"}}
CLAUDE = ".claude/settings.local.json"


def stop_commands(text):
    return [handler["command"] for group in json.loads(text)["hooks"]["Stop"] for handler in group["hooks"]]


def test_it_is_added_once_and_its_removal_gives_the_file_back_as_it_was(user):
    before = json.dumps(SETTINGS, indent=4, ensure_ascii=False) + "\n"
    user.has({CLAUDE: before}, git=True)
    assert [user.types("hook", "install", "claude").code for _ in range(2)] == [0, 0]
    theirs, ours = stop_commands(user.reads(CLAUDE))
    assert theirs == THEIRS["command"] and ours.endswith("verify --hook")
    assert "Removed" in user.types("hook", "remove", "claude").out and user.reads(CLAUDE) == before
    assert "is not in" in user.types("hook", "remove", "claude").out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_keeps_its_line_ends_and_its_encoding(user, encoding):
    before = '{\r\n  "model": "x"\r\n}'.encode(encoding)
    user.has({CLAUDE: before}, git=True)
    assert user.types("hook", "install", "claude").code == user.types("hook", "remove", "claude").code == 0
    assert (user.cwd / CLAUDE).read_bytes() == before


def test_the_installed_command_works_with_its_options_and_without_our_path(user):
    user.has({"api/calc.py": GOOD, "cli_engineer.py": "raise SystemExit(2)\n"}, git=True)
    with contextlib.chdir("api"):
        assert (
            "/hooks"
            in user.types("hook", "install", "codex", "--check", "grep -c 'a + b' calc.py", "--hook-timeout=900").out
        )
    user.has({"api/calc.py": BAD})
    assert '"timeout": 960' in user.reads(".codex/hooks.json")
    (command,) = stop_commands(user.reads(".codex/hooks.json"))
    done = subprocess.run(["sh", "-c", command], input=b'{"hook_event_name": "Stop"}', capture_output=True)
    assert "$ grep -c 'a + b' calc.py\n0\n" in json.loads(done.stdout)["reason"]
    user.types("hook", "remove", "codex")
    assert not (user.cwd / ".codex/hooks.json").exists()


def test_a_users_linked_private_file_stays_so(user):
    user.has({"dotfiles/claude.json": '{"model": "x"}'})
    (user.cwd / "dotfiles/claude.json").chmod(0o600)
    (link := Path.home() / ".claude/settings.json").parent.mkdir()
    link.symlink_to(user.cwd / "dotfiles/claude.json")
    assert user.types("hook", "install", "claude", "--user", "--json").json == {"file": str(link), "installed": True}
    assert link.is_symlink() and link.stat().st_mode & 0o777 == 0o600 and stop_commands(link.read_text())


@pytest.mark.parametrize("text", ['{"model": "x",}', "[]", '{"hooks": {"Stop": {}}}', '{"hooks": {"Stop": [1]}}'])
def test_a_file_that_cannot_be_understood_is_left_alone(user, text):
    user.has({CLAUDE: text}, git=True)
    out = user.types("hook", "install", "claude")
    assert out.code == 2 and "not been changed" in out.err and user.reads(CLAUDE) == text


def test_outside_a_repository_it_says_what_to_do(user):
    out = user.types("hook", "install", "codex")
    assert out.code == 2 and "--user" in out.err
