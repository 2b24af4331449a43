"""Which change `verify` judges, in the states that a repository can be in."""

import json
import sys

import pytest
from support.replies import BAD, GOOD, TEST

GREEN = {"calc.py": GOOD, "test_calc.py": TEST}


@pytest.mark.parametrize("fresh", ["refs/remotes/upstream/main", "refs/remotes/origin/main", "refs/heads/main"])
def test_the_nearest_fork_point_is_taken_and_printed(user, fresh):
    user.has({"calc.py": BAD}, git=True)
    user.git("checkout", "-qb", "topic")
    for stale in ("refs/remotes/upstream/main", "refs/remotes/origin/main", "refs/heads/main"):
        user.git("update-ref", stale, "HEAD")
    user.has(GREEN, git=True)
    user.git("update-ref", fresh, "HEAD")
    fork_point = user.git("rev-parse", "HEAD")[:10]
    user.has({"extra.py": "def triple(n):\n    return n * 4\n"}, git=True)
    out = user.verifies()
    name = fresh.split("/", 2)[2]
    assert (out.verdict, out.json["files"], out.json["base"]) == ((0, False), ["extra.py"], name)
    assert f"against {name} ({fork_point})" in out.err


def test_a_stray_file_does_not_take_the_place_of_a_branchs_commits(user):
    user.has(GREEN, git=True)
    user.git("branch", "-M", "main")
    user.git("checkout", "-qb", "topic")
    user.has({"calc.py": BAD}, git=True)
    user.has({"uv.lock": "touched\n", "draft.py": "x = 1\n"})
    assert user.verifies().code == 1
    user.git("add", "draft.py")
    assert "For the 1 commit too, give --base main" in user.verifies().out


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_code_that_git_is_told_to_overlook_is_part_of_the_change(user, flag):
    user.has(GREEN, git=True)
    user.git("update-index", flag, "calc.py")
    user.has({"calc.py": BAD, "other.py": "x = 1\n"})
    assert user.verifies().code == 1


@pytest.mark.parametrize(("test", "code"), [(TEST, 4), ("def test_far():\n    pass\n", 0)], ids=["bears", "does not"])
def test_tests_outside_a_sparse_checkout_have_not_run(user, test, code):
    user.has({"calc.py": GOOD, "far/test_far.py": test}, git=True)
    user.git("sparse-checkout", "set", "--cone", "near")
    user.has({"calc.py": BAD})
    out = user.verifies()
    assert (out.code, out.json["files"]) == (code, ["calc.py"]) and "sparse checkout" in out.out


def test_code_that_has_changed_outside_a_sparse_checkout_is_neither_deleted_nor_passed(user):
    user.has({"far/calc.py": GOOD, "near.py": ""}, git=True)
    user.has({"far/calc.py": BAD, "near.py": "x = 1\n"}, git=True)
    user.git("sparse-checkout", "set", "--cone", "near")
    out = user.verifies("--base", "HEAD~1")
    assert (out.code, out.json["files"]) == (4, ["near.py"]) and "far/calc.py is not in this checkout" in out.out


@pytest.mark.parametrize("how", ["edited", "committed", "not checked out"])
def test_a_change_in_a_submodule_is_part_of_the_change(user, how):
    user.has({"../sums/calc.py": GOOD})
    for words in ("init -q", "add -A", "commit -qm start"):
        user.git("-C", "../sums", *words.split())
    user.git("init", "-q")
    user.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../sums", "sums")
    user.has({"test_calc.py": TEST.replace("from calc", "from sums.calc")}, git=True)
    user.git("tag", "start")
    user.has({"sums/calc.py": BAD})
    if how != "edited":
        user.git("-C", "sums", "commit", "-qam", "Break it")
        user.git("commit", "-qam", "Move on")
    if how == "not checked out":
        user.git("submodule", "deinit", "-f", "sums")
    assert user.verifies("--base", "start").code == (4 if how == "not checked out" else 1)


def test_as_a_pre_commit_hook_it_keeps_gits_variables_from_the_tests(user, tmp_path):
    commits = "git init -q && touch note && git add note && git -c user.name=Own commit -qm x && git log --format=%an"
    own_repository = (
        f"import subprocess\n{TEST.replace('test_add()', 'test_add(tmp_path)')}"
        f"    assert subprocess.check_output({commits!r}, shell=True, cwd=tmp_path) == b'Own\\n'\n"
    )
    user.has({"calc.py": BAD, "test_calc.py": own_repository}, git=True)
    hook = f"#!/bin/sh\n{sys.executable} -m cli_engineer verify --json > {tmp_path}/verdict.json\n"
    user.has({"calc.py": GOOD, ".git/hooks/pre-commit": hook})
    (user.cwd / ".git/hooks/pre-commit").chmod(0o755)
    user.git("commit", "-qam", "Add")
    assert json.loads((tmp_path / "verdict.json").read_text())["verified"]
    assert user.git("show", "--name-only", "--format=").split() == ["calc.py"]
