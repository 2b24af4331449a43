"""Every test runner that we read, for real and in the sandbox."""

import json

import pytest
from support.projects import PROJECTS
from support.replies import block, writing

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import EventBus
from cli_engineer.proof.checks.discovery import project_checks
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.toolchains.registry import language_of
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.files import Workspace

pytestmark = [pytest.mark.end_to_end, pytest.mark.slow]


@pytest.fixture(params=PROJECTS)
def project(request, user, monkeypatch):
    PROJECTS[request.param].lay(user, monkeypatch)
    return PROJECTS[request.param]


def test_a_fix_is_shown_by_the_test_that_was_red(user, project):
    user.has(project.fixed)
    out = user.verifies()
    assert out.verdict == (0, True), out.json
    assert [finding["tests"] for finding in out.findings("witness")] == [[project.red_test]]
    assert len(out.json["checks"][0]["tests"]) == 2
    if language_of(project.source):
        assert not out.findings("reach") and [line["status"] for line in out.json["lines"]] == ["tested"]
        assert out.json["mutants"]["killed"] == out.json["mutants"]["total"] > 0


def test_each_failure_and_each_skip_is_reported(user, project, tmp_path):
    """What the probes make of these is the same for all runners, so it is tried below on only a few."""
    workspace = Workspace(user.cwd)
    [suite] = project_checks(workspace)
    runner = CheckRunner(Shell(workspace, Settings(), tmp_path), timeout=300)

    user.has({project.source: project.files[project.source].replace("a - b", "a * b")})
    broken = runner.run(EventBus().span(), suite, Place(user.cwd))
    [zero] = set(broken.red) - {project.red_test}
    assert (broken.outcome, len(broken.red), zero.lower()[-4:]) == ("failed", 2, "zero")
    if "::" in zero:
        [failure] = broken.failures[zero]
        assert "(2, 0)" in "".join(user.reads(zero.partition("::")[0]).splitlines()[failure.line - 2 : failure.line])
        assert (failure.kind, failure.in_set_up) == ("", False)

    path, old, new = project.skip
    user.has(project.fixed)
    user.has({path: user.reads(path).replace(old, new)})
    skipping = runner.run(EventBus().span(), suite, Place(user.cwd))
    assert (skipping.outcome, skipping.tests) == ("passed", {project.red_test: True})


@pytest.mark.parametrize("project", ["pytest", "cargo workspace"], indirect=True)
def test_a_new_failure_beside_an_old_one_is_named_alone(user, project):
    user.has({project.source: project.files[project.source].replace("a - b", "a * b")})
    out = user.verifies()
    assert out.code == 1, out.json
    [[broken]] = [finding["tests"] for finding in out.findings("regression")]
    assert broken.lower().endswith("zero")


@pytest.mark.parametrize("project", ["pytest", "cmake"], indirect=True)
def test_a_skipped_test_is_seen(user, project):
    path, old, new = project.skip
    user.has(project.fixed)
    user.has({path: user.reads(path).replace(old, new)})
    out = user.verifies()
    assert out.verdict == (0, False), out.json
    [[dropped]] = [finding["tests"] for finding in out.findings("test_dropped")]
    assert dropped.lower().endswith("zero")


@pytest.mark.parametrize("project", ["node:test"], indirect=True)
def test_a_suite_that_must_download_its_runner_is_not_taken_for_the_task(user, project):
    user.has({"package.json": json.dumps({"scripts": {"test": "npx --yes zz-absent-runner"}})})
    user.git("commit", "-qam", "Use another runner")
    user.script(planner=writing(project.source), executor=block(project.source, project.fixed[project.source]))
    out = user.asks("make add add", "--max-iterations", "1")
    assert out.json["status"] == "unknown" and "its package manager has something to download" in out.json["summary"]
