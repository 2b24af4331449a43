"""Signals, kills and the user's own git work, around branches, batches and exports."""

import json
import signal
import subprocess

import pytest
from support.replies import APPROVE, ONE, WHOLE, Held, block, command, edit, writing
from support.user import until

from cli_engineer.workspace.copies import ProjectCopy


@pytest.fixture
def on_a_branch(user):
    user.has({"a.py": "x = 0\n"}, git=True)
    user.git("branch", "-M", "main")
    user.script(planner=ONE, executor=edit("a.py", ("x = 0", "x = 1")))
    assert user.asks("fix a.py", "--branch", "fix").code == 0


def test_undo_spares_a_branch_that_is_being_rebased(user, on_a_branch):
    user.has({"a.py": "x = 5\n"}, git=True)
    with pytest.raises(subprocess.CalledProcessError):
        user.git("rebase", "main", "fix")
    assert "is checked out" in user.types("undo").err and user.git("branch", "--list", "fix")


@pytest.mark.parametrize(
    ("commands", "told"),
    [
        (["branch other", "merge fix", "checkout other"], "merged into main"),
        (["branch -m fix better"], "now in better"),
    ],
)
def test_undo_declines_while_another_branch_has_the_commit(user, on_a_branch, commands, told):
    for line in commands:
        user.git(*line.split())
    out = user.types("undo")
    assert out.code == 1 and told in out.err and user.types("runs", "--json").json[0]["status"] == "ready"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_batch_that_is_stopped_reports_what_it_has_spent(user, number):
    review = Held(APPROVE)
    user.script(planner=ONE, executor=WHOLE, reviewer=review)
    user.has({"tasks.jsonl": '{"id": "a", "request": "build it"}\n'})
    with user.spawns("batch", "tasks.jsonl", "--json") as process:
        until(review.is_reached)
        process.send_signal(number)
        outcome = json.loads(process.communicate(timeout=60)[0])
    review.release()
    assert process.returncode == 130 and outcome["usage"]["calls"] >= 2


def test_under_nohup_a_run_outlasts_its_terminal(user):
    user.script(planner=ONE, executor=[command("touch started; sleep 1"), WHOLE])
    with user.spawns("build it", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as process:
        until(lambda: any(user.cwd.rglob("started")))
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=60)
    assert process.returncode == 0


@pytest.mark.parametrize("is_there", [False, True])
def test_an_export_that_is_stopped_can_be_given_again(user, monkeypatch, is_there):
    user.script(planner=ONE, executor=WHOLE)
    user.builds()
    if is_there:
        (user.cwd / "mine").mkdir()
    copy = ProjectCopy._copy_only
    with monkeypatch.context() as stopped:
        stopped.setattr(ProjectCopy, "_copy_only", lambda *given: [copy(*given), signal.raise_signal(signal.SIGINT)])
        assert user.types("export", "mine").code == 130
    assert user.types("export", "mine").code == 0 and user.reads("mine/a.py") == "x = 1\n"
    assert not list(user.cwd.rglob(".cli-engineer*"))


@pytest.mark.parametrize("by", ["a block", "a command"])
def test_undo_leaves_the_empty_folders_that_were_there_and_no_others(user, by):
    user.has({"old.py": ""}, git=True)
    for name in ("uploads/new", "cache"):
        (user.cwd / name).mkdir(mode=0o700, parents=True)
    files = ["uploads/new/deep/a.txt", "made/b.txt"]
    commands = [command("rmdir cache; mkdir -p made uploads/new/deep"), command(f"touch {' '.join(files)}"), "Done."]
    user.script(
        planner=writing(*files), executor=commands if by == "a command" else "".join(block(f, "x\n") for f in files)
    )
    assert user.asks("add two files").code == user.types("undo").code == 0
    folders = {
        str(path.relative_to(user.cwd)) for top in ("uploads", "cache", "made") for path in user.cwd.glob(f"{top}/**")
    }
    assert folders == {"uploads", "uploads/new", "cache"} and (user.cwd / "uploads/new").stat().st_mode & 0o777 == 0o700
