"""The real `acpx` client drives `acp`, as an editor would."""

import shlex
import subprocess

import pytest
from support.chatgpt import MODEL
from support.replies import BAD, FIX, GOOD, command
from support.user import PROGRAM, alive, until

pytestmark = pytest.mark.real_server


def test_acpx_has_a_file_edited_with_a_permission_and_cancels_a_turn(user):
    def acpx(*words):
        return [
            "acpx",
            "--agent",
            shlex.join([*PROGRAM, "acp"]),
            "--approve-all",
            "--format",
            "json",
            "--ttl",
            "1",
            *words,
        ]

    def output_of(*words):
        return subprocess.run(acpx(*words), capture_output=True, text=True, check=True, timeout=120).stdout

    user.has({"calc.py": BAD}, git=True)
    model = user.script(executor=[command("git switch -c fix"), f"Fixed.\n{FIX}", command("sleep 733.5")])
    output_of("sessions", "new")
    shown = output_of("prompt", "fix add on a new branch")
    assert user.reads("calc.py") == GOOD and user.git("branch", "--show-current") == "fix\n"
    assert "session/request_permission" in shown and "end_turn" in shown

    with subprocess.Popen(acpx("prompt", "now wait"), stdout=subprocess.PIPE, text=True) as waiting:
        until(lambda: alive("sleep.733.5"))
        output_of("cancel")
        assert "cancelled" in waiting.communicate(timeout=60)[0]
    output_of("sessions", "close")
    assert not alive("sleep.733.5") and "fix add on a new branch" in model.requests[-1].text


def test_acpx_starts_the_sign_in(user, openai):
    user.sets(ACPX_AUTH_CHATGPT="1")
    user.script(**{MODEL: "Hello from the plan."})
    words = ["acpx", "--agent", shlex.join([*PROGRAM, "acp"]), "exec", "hello"]
    shown = subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "Hello from the plan." in shown and len(openai.authorisations) == 1
