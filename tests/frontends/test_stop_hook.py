"""`verify --hook`, as another agent's host runs it."""

import io
import json
import subprocess
import sys

import pytest
from support.replies import BAD, GOOD, TEST
from support.user import alive

GREEN = {"calc.py": GOOD, "test_calc.py": TEST}
DOUBLE = f"{GOOD}\n\ndef double(a):\n    return 2 * a\n"


@pytest.fixture
def host(user, monkeypatch):
    """Sends an event, and returns the reason with which the agent is sent back, if it is."""

    def send(name="Stop", *words, given=None, **fields):
        event = {"session_id": "s1", "cwd": str(user.cwd), "hook_event_name": name, **fields}
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given or json.dumps(event).encode())))
        out = user.types("verify", "--hook", *words)
        assert out.code == 0 and set(out.json) in (set(), {"decision", "reason"})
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


def test_an_agent_that_changes_nothing_more_may_stop_and_another_session_has_its_own_count(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD})
    assert [bool(host(session_id=name)) for name in ("../a", "../a", "b")] == [True, False, True]


def test_it_gives_up_within_its_time_and_leaves_nothing_running(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD})
    assert host("Stop", "--hook-timeout=2", "--check-timeout=600", "--check=sleep 91.25") is None
    assert not alive("91.25")


def test_a_change_that_makes_the_tests_hang_is_sent_back_in_time(user, host):
    user.has(GREEN, git=True)
    user.has({"calc.py": "while True:\n    pass\n"})
    assert "timed out" in host("Stop", "--hook-timeout=40")


def test_a_fault_of_its_own_never_holds_the_agent_up(user, host):
    assert host() is None  # there is no repository
    user.has(GREEN, git=True)
    user.has({"calc.py": BAD})
    assert host(given=b"not JSON") is None
    assert host("Stop", "--no-such-flag") is None
    assert host("Stop", "--config", "missing.toml") is None
    assert host("Stop", "--check", "no-such-program", session_id="other") is None
    user.sets(XDG_CACHE_HOME=str(user.cwd / "calc.py"))
    assert host() is None
    user.sets(XDG_CACHE_HOME=None)
    assert host() is not None
