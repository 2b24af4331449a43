"""Every test runner that we read, for real and in the sandbox."""

import pytest
from support.projects import PROJECTS

from cli_engineer.toolchains.registry import language_of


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
        assert not out.findings("reach") and "noticed 0" not in out.findings("strength")[0]["message"]
        assert out.findings("strength")[0]["message"].startswith("tests noticed")


def test_a_skipped_test_is_seen(user, project):
    path, old, new = project.skip
    user.has(project.fixed)
    user.has({path: user.reads(path).replace(old, new)})
    out = user.verifies()
    assert out.verdict == (0, False), out.json
    [[dropped]] = [finding["tests"] for finding in out.findings("test_dropped")]
    assert dropped.lower().endswith("zero")


def test_a_new_failure_beside_an_old_one_is_named_alone(user, project):
    user.has({project.source: project.files[project.source].replace("a - b", "a * b")})
    out = user.verifies()
    assert out.code == 1, out.json
    [[broken]] = [finding["tests"] for finding in out.findings("regression")]
    assert broken.lower().endswith("zero")
