"""`verify --hook`, as another agent's host runs it."""

import io
import json
import shlex
import subprocess
import sys
import time

import pytest
from support.replies import BAD, GOOD, TEST
from support.user import alive

GREEN = {"calc.py": GOOD, "test_calc.py": TEST}
DOUBLE = f"{GOOD}\n\ndef double(a):\n    return 2 * a\n"


@pytest.fixture
def host(user, monkeypatch):
    """Sends an event, and returns the reason with which the agent is sent back. `told` is what the user has seen."""

    def send(name="Stop", *words, given=None, **fields):
        event = {"session_id": "s1", "cwd": str(user.cwd), "hook_event_name": name, **fields}
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given or json.dumps(event).encode())))
        out = user.types("verify", "--hook", *words)
        assert out.code == 0 and set(out.json) - {"systemMessage"} in (set(), {"decision", "reason"})
        send.told = out.json.get("systemMessage")
        return out.json.get("reason")

    return send


def test_the_agent_is_sent_back_with_the_test_that_broke_and_let_through_once_it_is_mended(user, host):
    user.has(GREEN, git=True)
    assert host("UserPromptSubmit") is None
    user.has({"calc.py": BAD})
    reason = host()
    assert "test_calc.py::test_add" in reason and "assert 0 == 4" in reason and len(reason) < 1500
    user.has({"calc.py": DOUBLE, "test_double.py": "import calc\n\n\ndef test():\n    assert calc.double(3) == 6\n"})
    assert host(stop_hook_active=True) is None
    assert user.git("status", "--porcelain", "--ignored") == " M calc.py\n?? test_double.py\n"


def test_a_new_complaint_of_the_linter_is_quoted(user, host):
    user.has(GREEN | {"ruff.toml": ""}, git=True)
    user.has({"calc.py": f"import os\n\n\n{GOOD}"})
    assert "calc.py:1:8: F401" in host()


@pytest.mark.parametrize("beginning", ["UserPromptSubmit", "SessionStart", "Stop"])
def test_what_the_agent_has_committed_is_judged(user, host, beginning):
    user.has(GREEN, git=True)
    host(beginning)
    user.has({"calc.py": BAD}, git=True)
    host("SessionStart", source="compact")
    assert "test_add" in host(cwd=str(user.cwd / "deeper"))


def test_the_users_own_work_is_not_the_agents_even_once_the_agent_commits_it(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD, "draft.py": "x = 1\n"})
    host("UserPromptSubmit")
    user.has({"README.md": "Hello\n"}, git=True)
    assert host() is None


def test_undoing_the_users_uncommitted_fix_is_a_change(user, host):
    user.has({"calc.py": BAD, "test_calc.py": TEST}, git=True)
    user.has({"calc.py": GOOD})
    host("UserPromptSubmit")
    user.git("checkout", ".")
    assert "test_add" in host()


def test_older_commits_that_the_agent_checks_out_are_not_its_work(user, host):
    user.has(GREEN, git=True)
    user.git("checkout", "-qb", "theirs")
    user.sets(GIT_COMMITTER_DATE="2020-01-01T00:00:00")
    user.has({"calc.py": BAD}, git=True)
    user.git("checkout", "-q", "-")
    host("UserPromptSubmit")
    user.git("checkout", "-q", "theirs")
    assert host() is None


def test_nothing_runs_if_nothing_changed(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD})
    host("UserPromptSubmit")
    event = json.dumps({"session_id": "s1", "cwd": str(user.cwd), "hook_event_name": "Stop"})
    program = [sys.executable, "-X", "importtime", "-m", "cli_engineer", "verify", "--hook"]
    done = subprocess.run(program, input=event, capture_output=True, text=True)
    assert (
        done.stdout == "{}\n"
        and "cli_engineer.proof.checks.executor" not in done.stderr
        and "openai" not in done.stderr
    )


def test_the_witness_is_asked_for_once(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": DOUBLE})
    assert "No test fails without this change" in host()
    user.has({"calc.py": DOUBLE.replace("2 * a", "a + a")})
    assert host() is None


def test_skipping_the_test_that_broke_is_questioned(user, host):
    user.has(GREEN | {"test_other.py": "def test():\n    pass\n"}, git=True)
    user.has({"calc.py": BAD})
    host()
    user.has({"test_calc.py": "import pytest\n" + TEST.replace("def test", "@pytest.mark.skip\ndef test")})
    assert "no longer run: test_calc.py::test_add" in host()


def test_it_never_loops_for_ever(user, host):
    user.has(GREEN, git=True)
    answers = []
    for attempt in range(4):
        user.has({"calc.py": BAD.replace("a - b", str(attempt))})
        answers.append(host("Stop", "--check", "grep -q 'a + b' calc.py"))
    assert [bool(answer) for answer in answers] == [True, True, True, False]
    assert "sent back 3 times. It is still not ready. `grep" in host.told


def test_an_agent_that_changes_nothing_more_may_stop_and_another_session_has_its_own_count(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD})
    assert [bool(host(session_id=name)) for name in ("../a", "../a", "b")] == [True, False, True]


def test_it_gives_up_within_its_time_and_leaves_nothing_running(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD})
    assert host("Stop", "--hook-timeout=2", "--check-timeout=600", "--check=sleep 91.25") is None
    assert not alive("91.25") and "judged nothing" in host.told


def test_a_change_that_makes_the_tests_hang_is_sent_back_in_time(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": "while True:\n    pass\n"})
    assert "timed out" in host("Stop", "--hook-timeout=40")


def test_a_fault_of_its_own_never_holds_the_agent_up(user, host):
    assert host() is None  # there is no repository
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD})
    assert host(given=b"not JSON") is None and "could not read the agent's event" in host.told
    assert host("Stop", "--no-such-flag") is None and "options are wrong" in host.told
    assert host("Stop", "--config", "missing.toml") is None and "missing.toml" in host.told
    assert host("Stop", "--check", "no-such-program", session_id="other") is None
    user.sets(XDG_CACHE_HOME=str(user.cwd / "calc.py"))
    assert host() is None
    user.sets(XDG_CACHE_HOME=None)
    assert host() is not None


@pytest.mark.parametrize(
    ("turn", "middle"),
    [
        ({"prompt_id": "p1"}, {"prompt_id": "p1", "prompt": "Go on."}),
        ({"prompt_id": "p1"}, {"prompt_id": "p2", "prompt": "<task-notification>sleep has ended</task-notification>"}),
        ({"turn_id": "t1"}, {"turn_id": "t2", "agent_id": "reviewer"}),
        ({"turn_id": "t1"}, {"turn_id": "t1"}),
    ],
    ids=["the same prompt", "a notice", "a subagent", "the same turn"],
)
def test_only_a_person_begins_a_turn(user, host, turn, middle):
    user.has(GREEN, git=True)
    host("UserPromptSubmit", **turn)
    user.has({"calc.py": BAD})
    host("UserPromptSubmit", **middle)
    assert "test_add" in host(**turn)


def test_a_new_prompt_does_begin_one(user, host):
    user.has(GREEN, git=True)
    host("UserPromptSubmit", prompt_id="p1")
    user.has({"calc.py": BAD})
    host("UserPromptSubmit", prompt_id="p2")
    assert (host(prompt_id="p2"), host.told) == (None, None)


def test_it_waits_for_a_subagent_and_not_for_a_shell(user, host):
    user.has(GREEN, git=True)
    host("UserPromptSubmit", prompt_id="p1")
    user.has({"calc.py": BAD})
    assert host(background_tasks=[{"id": "a", "type": "subagent", "status": "running"}]) is None
    host("UserPromptSubmit", prompt_id="p2", prompt="How is it going?")
    assert "test_add" in host(background_tasks=[{"id": "b", "type": "shell", "status": "running"}])


@pytest.mark.parametrize("stops_in", ["../topic", "."])
def test_it_follows_the_agent_into_a_worktree_and_back(user, host, stops_in):
    user.has(GREEN, git=True)
    host("UserPromptSubmit")
    user.git("worktree", "add", "-qb", "topic", "../topic")
    user.has({"../topic/calc.py": BAD})
    user.git("-C", "../topic", "commit", "-qam", "Break it")
    reason = host(cwd=str(user.cwd / stops_in))
    assert "test_add" in reason and ("topic" in reason) == (stops_in == ".")


def test_a_worktree_that_another_agent_has_made_is_not_this_ones(user, host, tmp_path):
    user.has(GREEN, git=True)
    (transcript := tmp_path / "transcript.jsonl").write_text('{"cwd": "elsewhere"}\n')
    host("UserPromptSubmit")
    user.git("worktree", "add", "-qb", "theirs", "../theirs")
    user.has({"../theirs/calc.py": BAD})
    assert host(transcript_path=str(transcript)) is None


def test_it_does_not_lose_sight_of_the_project_in_a_nested_repository(user, host):
    user.has(GREEN | {".gitignore": "vendor\n", "vendor/lib/theirs.py": "x = 1\n"}, git=True)
    user.git("-C", "vendor/lib", "init", "-q")
    host("UserPromptSubmit")
    user.has({"calc.py": BAD})
    assert "test_add" in host(cwd=str(user.cwd / "vendor/lib"))


@pytest.mark.parametrize(("words", "is_a_change"), [("checkout -q main", False), ("reset -q --hard main", True)])
def test_checking_out_main_is_no_change_but_dropping_the_users_commits_is(user, host, words, is_a_change):
    user.has({"calc.py": BAD, "test_calc.py": TEST}, git=True)
    user.git("branch", "-M", "main")
    user.git("checkout", "-qb", "topic")
    user.has({"calc.py": GOOD}, git=True)
    host("UserPromptSubmit")
    user.git(*words.split())
    assert (bool(host()), bool(host.told)) == (is_a_change, is_a_change)


def test_each_ending_reaches_the_user_in_one_line(user, host):
    user.has({"calc.py": BAD, "test_calc.py": TEST}, git=True)
    user.has({"calc.py": GOOD})
    host()
    assert host.told.startswith(
        "CLI Engineer: ready, verified. Tests hold the changed line. test_calc.py::test_add fails"
    )
    user.has({"calc.py": BAD})
    host()
    assert host.told.startswith(
        "CLI Engineer: sent the agent back. Its work is not ready. `python -m pytest -q` failed"
    )
    host()
    assert host.told.startswith("CLI Engineer: the agent stands by its work. It is still not ready.")
    assert host("AfterAgent") is None and "unknown event `AfterAgent`" in host.told


def test_where_it_cannot_tell_the_agent_stops_and_the_user_is_told(user, host):
    user.has(GREEN | {"conftest.py": "import zz_absent\n"}, git=True)
    user.has({"calc.py": BAD})
    assert host() is None and "could not tell" in host.told and "zz_absent is not installed" in host.told


def test_work_from_before_the_hook_was_installed_is_the_users(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD})
    time.sleep(0.02)  # the file system's clock has to move on
    user.types("hook", "install", "claude")
    (user.cwd / ".claude/settings.local.json").unlink()
    assert (host(), host.told) == (None, None)


def test_the_checks_of_a_settings_file_run_in_the_folder_where_it_was_given(user, host, monkeypatch):
    settings = "[cli-engineer]\ncheck = [\"grep -q 'a + b' calc.py\"]\n"
    user.has({"api/calc.py": GOOD, "api/mine.toml": settings}, git=True)
    monkeypatch.chdir("api")
    user.types("hook", "install", "claude", "--config", "mine.toml")
    [handler] = json.loads(user.reads(".claude/settings.local.json"))["hooks"]["Stop"][0]["hooks"]
    words = shlex.split(handler["command"])[6:]
    user.has({"api/calc.py": DOUBLE})
    assert "not ready" not in (host("Stop", *words) or "") and handler["statusMessage"]
    user.has({"api/calc.py": BAD})
    assert "not ready" in host("Stop", *words)


def test_the_user_is_given_whole_commands_where_the_dependencies_are_missing(user, host):
    user.has({**GREEN, "requirements.txt": "no-such-package\n", "conftest.py": "import no_such_package\n"}, git=True)
    host("UserPromptSubmit")
    user.has({"calc.py": DOUBLE})
    assert host() is None and "`cli-engineer verify --install` sets up" in host.told
