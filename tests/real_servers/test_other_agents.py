"""The real Codex CLI and Claude Code, with a scripted model, are sent back by the installed hook."""

import subprocess
from pathlib import Path

import pytest
from support.replies import GOOD, TEST, call

pytestmark = pytest.mark.real_server

MUTANT, MEND = "sed -i 's/a + b/a - b/' calc.py && git commit -qam broken", "sed -i 's/a - b/a + b/' calc.py"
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


def breaks_a_test_and_mends_it_when_told(user, agent, shell_call, program):
    user.has({"calc.py": GOOD, "test_calc.py": TEST}, git=True)
    assert user.types("hook", "install", agent).code == 0
    user.has({"test_mine.py": "def test_unfinished():\n    assert False\n"})
    model = user.script(scripted=[shell_call(MUTANT), "Done.", shell_call(MEND), "Mended."])
    done = subprocess.run(program, input="Change add.", capture_output=True, text=True, timeout=180)
    assert done.returncode == 0 and "Mended." in done.stdout, done.stderr
    assert ["failed (test_calc.py::test_add)" in request.text for request in model.requests] == [0, 0, 1, 1]
    assert user.reads("calc.py") == GOOD


def test_codex(user):
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=user.service.url, project=user.cwd))
    program = ["codex", "exec", "--sandbox=danger-full-access", "--dangerously-bypass-hook-trust"]
    breaks_a_test_and_mends_it_when_told(user, "codex", lambda line: call("exec_command", cmd=line), program)


def test_claude_code(user):
    user.sets(ANTHROPIC_BASE_URL=user.service.root, ANTHROPIC_API_KEY="dummy", NO_PROXY="127.0.0.1")
    user.sets(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    program = ["claude", "--print", "--model=scripted", "--allowedTools=Bash"]
    breaks_a_test_and_mends_it_when_told(user, "claude", lambda line: call("Bash", command=line), program)
