"""The `verify` command and `cli_engineer.verify()`."""

import subprocess
import sys

import pytest
from support.replies import BAD, GOOD, TEST

import cli_engineer

pytestmark = pytest.mark.end_to_end

ZERO = TEST.replace("add(2, 2) == 4", "add(2, 0) == 2")
START = {"calc.py": BAD, "test_zero.py": ZERO}
FIX = {"calc.py": GOOD, "test_calc.py": TEST}


def everything_in(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_it_needs_no_key_loads_no_model_and_changes_nothing(user):
    user.has(START | {"test_writes.py": "open('made.txt', 'w')\n"}, git=True)
    user.has(FIX)
    user.sets(OPENAI_API_KEY=None, OPENAI_BASE_URL=None)
    before = everything_in(user.cwd)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cli_engineer", "verify"], capture_output=True, text=True
    )
    assert (
        done.returncode == 0 and "Ready, verified. Tests hold the changed line.\n  Shown     test_calc" in done.stdout
    )
    assert "Judging 2 changed files against HEAD" in done.stderr
    assert "openai" not in done.stderr and "cli_engineer.models" not in done.stderr
    assert everything_in(user.cwd) == before


def test_a_branch_is_judged_from_where_it_left_the_default_one(user):
    user.has(START, git=True)
    user.git("branch", "-M", "main")
    user.git("branch", "topic")
    user.has({"later.py": "x = 1\n"}, git=True)
    user.git("checkout", "-q", "topic")
    user.has(FIX, git=True)
    for words in ([], ["--base", "main"]):
        out = user.verifies(*words)
        assert (out.verdict, out.json["status"], out.json["files"]) == ((0, True), "ready", ["calc.py", "test_calc.py"])


def test_a_repository_without_commits_is_all_new(user):
    user.git("init", "-q")
    user.has(FIX)
    assert user.verifies().verdict == (0, True)


def test_one_package_of_a_repository_can_be_judged_alone(user):
    user.has({"shared.txt": "4", **{f"api/{path}": text for path, text in START.items()}}, git=True)
    reads_above = TEST.replace("== 4", "== int(open('../shared.txt').read())")
    user.has({"api/calc.py": GOOD, "api/test_calc.py": reads_above, "other.py": ""})
    out = user.verifies("-w", "api")
    assert (out.verdict, out.json["files"]) == ((0, True), ["calc.py", "test_calc.py"])


def test_files_that_git_checks_out_with_other_line_ends_have_not_changed(user):
    user.has(
        {
            ".gitattributes": "*.py text eol=crlf\n",
            **{path: text.replace("\n", "\r\n") for path, text in START.items()},
        },
        git=True,
    )
    (user.cwd / "test_zero.py").touch()
    user.has({path: text.replace("\n", "\r\n") for path, text in FIX.items()})
    out = user.verifies()
    assert (out.verdict, out.json["files"]) == ((0, True), ["calc.py", "test_calc.py"])


def test_what_broke_is_shown_with_its_output(user):
    user.has(FIX, git=True)
    user.has({"calc.py": BAD})
    out = user.types("verify")
    assert out.code == 1 and "assert 0 == 4" in out.out
    assert out.out.endswith("Not ready.\n  Blocks    `python -m pytest -q` failed (test_calc.py::test_add)\n")


def test_verified_can_be_required(user):
    user.has(START, git=True)
    user.has({"calc.py": GOOD})
    assert [user.verifies(*words).code for words in ([], ["--require-verified"])] == [0, 1]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ([], "--base HEAD~1"),
        (["--base", "nowhere"], "does not know `nowhere`"),
        (["--base=--output=x"], "does not know"),
        (["-w", "missing"], "is not a folder"),
    ],
)
def test_with_nothing_to_judge_it_says_what_to_do(user, words, advice):
    user.has(START, git=True)
    user.git("branch", "-M", "main")
    out = user.types("verify", *words)
    assert out.code == 2 and advice in out.err


def test_outside_a_repository_and_in_a_shallow_clone_it_says_what_to_do(user):
    assert "not in a git repository" in user.types("verify").err
    user.has(START, git=True)
    user.has(FIX, git=True)
    user.git("clone", "-q", "--depth", "1", user.cwd.as_uri(), "../shallow")
    out = user.types("verify", "-w", "../shallow", "--base", "HEAD~1")
    assert out.code == 2 and "git fetch --unshallow" in out.err


def test_the_verdict_is_withdrawn_if_the_code_changes_meanwhile(user):
    user.has(START, git=True)
    user.has(FIX)

    def take_the_fix_back(event):
        if event.type == "check_completed":
            user.has({"calc.py": BAD})

    assert cli_engineer.verify().verified
    proof = cli_engineer.verify(on_event=take_the_fix_back)
    assert not proof.verified and "calc.py changed while this ran" in proof.findings[-1].message


def test_a_secret_that_a_test_prints_is_masked(user):
    user.has({**FIX, ".gitignore": ".env\n", ".env": "API_TOKEN=tok-93f8a1c27be04d55\n"}, git=True)
    user.has({"test_leak.py": "def test_leak():\n    assert not open('.env').read()\n"})
    out = user.verifies()
    assert out.code == 1 and "test_leak" in out.out and "93f8a1c27be04d55" not in out.out + out.err


@pytest.mark.parametrize(("code", "verdict"), [(GOOD.replace("a + b", "b + a"), (0, True)), (BAD, (1, False))])
def test_a_package_whose_tests_load_only_in_its_own_folder_is_judged_there(user, code, verdict):
    settings = "[tool.pytest.ini_options]\npythonpath = ['src']\n"
    user.has({"api/pyproject.toml": settings, "api/src/calc.py": GOOD, "api/tests/test_calc.py": TEST}, git=True)
    user.has({"api/src/calc.py": code})
    assert user.verifies("--refactor").verdict == verdict
