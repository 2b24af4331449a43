"""The real Codex CLI and Claude Code, with a scripted model, are sent back by the installed hook."""

import subprocess
from pathlib import Path

import pytest
from support.replies import BAD, GOOD, TEST, call

pytestmark = pytest.mark.real_server

BREAK, MEND = "sed -i 's/a + b/a - b/' calc.py && git commit -qam broken", "sed -i 's/a - b/a + b/' calc.py"
SENT_BACK = "failed (test_calc.py::test_add)"
SPAWN = call("multi_agent_v1/spawn_agent", message="Review it.")
CODEX_SETTINGS = """
model = "scripted"
model_provider = "loopback"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false
features.apps = false
model_providers.loopback = {{ name = "loopback", base_url = "{url}", env_key = "OPENAI_API_KEY" }}
projects."{project}".trust_level = "trusted"
"""


class Agent:
    """One of them, installed with our hook in a project whose tests pass."""

    def __init__(self, user, name, program, shell):
        self._user, self._program, self.shell = user, program, shell
        user.has({"calc.py": GOOD, "test_calc.py": TEST, ".gitignore": ".claude\n.codex\nvendor\n"}, git=True)
        user.git("branch", "-M", "main")
        assert user.types("hook", "install", name).code == 0

    def follows(self, script):
        """Returns what the user is shown, and whether the model was told of the broken test."""
        model = self._user.script(scripted=script)
        done = subprocess.run(self._program, input="Change add.", capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr, any(SENT_BACK in request.text for request in model.requests)


@pytest.fixture
def codex(user):
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=user.service.url, project=user.cwd))
    program = ["codex", "exec", "--sandbox=danger-full-access", "--dangerously-bypass-hook-trust"]
    return Agent(user, "codex", program, lambda line: call("exec_command", cmd=line))


@pytest.fixture
def claude(user):
    user.sets(ANTHROPIC_BASE_URL=user.service.root, ANTHROPIC_API_KEY="dummy", NO_PROXY="127.0.0.1")
    user.sets(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    program = ["claude", "--print", "--model=scripted", "--allowedTools=Bash,EnterWorktree,ExitWorktree,Agent"]
    program += ["--output-format=stream-json", "--verbose"]
    return Agent(user, "claude", program, lambda line, **more: call("Bash", command=line, **more))


@pytest.fixture(params=["codex", "claude"])
def agent(request):
    return request.getfixturevalue(request.param)


def test_it_is_sent_back_for_its_own_break_and_not_for_the_users(user, agent):
    user.has({"test_mine.py": "def test_unfinished():\n    assert False\n"})
    shown, was_sent_back = agent.follows([agent.shell(BREAK), "Done.", agent.shell(MEND), "Mended."])
    assert was_sent_back and "Mended." in shown and user.reads("calc.py") == GOOD


def test_checking_out_main_is_no_change(user, agent):
    user.has({"calc.py": BAD}, git=True)
    user.git("checkout", "-qb", "topic")
    user.has({"calc.py": GOOD}, git=True)
    _, was_sent_back = agent.follows([agent.shell("git checkout -q main"), "Done."])
    assert not was_sent_back and user.reads("calc.py") == BAD


def test_it_is_followed_into_a_worktree_that_it_has_left_again(agent):
    in_a_worktree = f"git worktree add -qb topic ../topic && (cd ../topic && {BREAK})"
    assert agent.follows([agent.shell(in_a_worktree), "Done."])[1]


def test_claude_code_shows_the_user_the_verdict(user, claude):
    user.has({"calc.py": BAD}, git=True)
    shown, _ = claude.follows([claude.shell(MEND), "Mended."])
    assert "CLI Engineer: ready, verified. Tests hold the changed line. test_calc.py::test_add" in shown


def test_a_notice_of_claude_codes_does_not_begin_a_turn(claude):
    script = [claude.shell(BREAK), claude.shell("sleep 1", run_in_background=True), claude.shell("sleep 3"), "Done."]
    assert claude.follows(script)[1]


@pytest.mark.parametrize("moves", ["into a worktree", "into a nested repository"])
def test_claude_code_is_followed_as_it_moves(claude, moves):
    if moves == "into a worktree":
        script = [call("EnterWorktree", name="topic"), claude.shell(BREAK)]
    else:
        script = [claude.shell(BREAK), claude.shell("git init -q vendor/lib"), claude.shell("cd vendor/lib")]
    assert claude.follows([*script, "Done."])[1]


def test_a_subagent_of_codexs_does_not_begin_a_turn(user, codex):
    steps = iter([codex.shell(BREAK), SPAWN, codex.shell("sleep 3")])
    subagents_requests = []

    def reply(request):
        if "Change add." in request.text:
            return next(steps, "Done.")
        subagents_requests.append(request)
        return "It looks fine."

    assert codex.follows(reply)[1] and subagents_requests
