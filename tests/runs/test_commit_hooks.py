"""`--commit` and `--branch` heed the project's git hooks, which run in the sandbox."""

import pytest
from support.replies import ONE, block, edit

pytestmark = pytest.mark.end_to_end

SCANNER = "if git diff --cached | grep -q \"$(git config scanner.word)\"; then echo 'found a password'; exit 1; fi"


@pytest.fixture(params=[["--commit"], ["--branch", "fix"]], ids=["commit", "branch"])
def commits(request, user):
    user.has({"old.py": "", ".gitignore": "artifacts\n"}, git=True)
    user.git("branch", "-M", "main")
    user.git("config", "scanner.word", "hunter")

    def commits(hooks, content="x = 1\n"):
        for path, script in hooks.items():
            user.has({path: f"#!/bin/sh\n{script}\n"})
            (user.cwd / path).chmod(0o755)
        user.script(planner=ONE, executor=block("a.py", content))
        out = user.asks("add a.py", *request.param)
        return out, user.git("log", "--all", "--format=%B", "--", "a.py")

    return commits


def test_after_a_refusal_nothing_is_committed_and_the_work_is_kept(user, commits):
    out, log = commits({".git/hooks/pre-commit": SCANNER}, "x = 'hunter'\n")
    assert not log and "the pre-commit hook refused (found a password)" in out.json["summary"]
    assert "+x = 'hunter'" in user.types("diff").out and not user.git("diff", "--cached")


def test_a_hook_sees_only_the_runs_files_and_its_branch_and_may_add_to_the_message(user, commits):
    user.has({"old.py": "y = 'hunter'\n"})
    user.git("add", "old.py")
    adds = 'echo "On: $(git branch --show-current) $(git diff --cached --name-only)" >> "$1"'
    out, log = commits({".git/hooks/pre-commit": SCANNER, ".git/hooks/commit-msg": adds})
    assert f"On: {out.json['branch'] or 'main'} a.py" in log


def test_the_projects_own_folder_of_hooks_counts_and_they_are_confined(user, commits):
    user.git("config", "core.hooksPath", ".hooks")
    escapes = f"touch ~/stray '{user.cwd}/stray'; echo 'x = 2' > a.py; git add a.py"
    out, log = commits({".hooks/pre-commit": escapes})
    assert log and "not as a hook has rewritten it" in out.err and not list(user.cwd.parent.rglob("stray"))
    assert user.git("show", f"{out.json['branch'] or 'main'}:a.py") == "x = 1\n"


def test_one_that_cannot_start_is_named(commits):
    out, log = commits({".git/hooks/pre-commit": "exec no-such-scanner"})
    assert not log and "the pre-commit hook cannot start in the sandbox" in out.json["summary"]


def test_a_file_that_git_would_check_out_with_other_line_ends_is_not_taken_for_the_users_work(user):
    user.has({"a.py": "x = 0\n", ".gitattributes": "*.py text eol=crlf\n"}, git=True)
    user.script(planner=ONE, executor=edit("a.py", ("x = 0", "x = 1")))
    assert "Committed the run's files." in user.asks("fix a.py", "--commit").json["summary"]
