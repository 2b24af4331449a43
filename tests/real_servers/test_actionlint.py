"""The documented workflow, the action that it uses and our own CI, as actionlint and ShellCheck see them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.real_server

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def complaints_about(user, *workflows):
    user.has({f".github/workflows/{number}.yml": text for number, text in enumerate(workflows)}, git=True)
    assert shutil.which("shellcheck")
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert bool(done.returncode) == bool(done.stdout), done.stderr
    return done.stdout


def test_the_workflows_are_sound_and_a_misspelled_input_would_be_noticed(user):
    (documented,) = re.findall(r"```yaml verify.yml\n(.*?)```", (ROOT / "docs/verify.md").read_text(), re.S)
    local = documented.replace("OWNER/cli-engineer@main", "./")
    user.has({"action.yml": (ROOT / "action.yml").read_text()})
    assert complaints_about(user, documented, local, (ROOT / ".github/workflows/ci.yml").read_text()) == ""
    assert '"bsae" is not defined' in complaints_about(user, f"{local}        with: {{bsae: main}}\n")


def test_the_actions_own_steps_are_sound(user):
    """actionlint reads only the steps of a workflow, so they are put into one that has the same inputs."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    assert complaints_about(user, yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}})) == ""
