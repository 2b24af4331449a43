"""What is remembered of a large project never changes a result."""

import os
import random
import time
from pathlib import Path

import pytest
from support.replies import WHOLE, command, writing

from cli_engineer.artifacts.snapshots import Scanner
from cli_engineer.workspace import files, index, survey
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.survey import Stamp

PROJECT = {"m.py": "x = 1\n", "src/n.py": "", "src/deep/o.py": "", "data/p.txt": "", ".gitignore": "*.log\n"}
CHANGES = [
    "touch src/new.py",
    "touch src/run.log",
    "rm -f src/n.py",
    "mkdir -p src/empty/er",
    "rm -rf src/deep",
    "echo data >> .gitignore",
    "echo '*.py' > src/.gitignore",
    "echo > src/.gitignore",
    "echo loose.txt >> .git/info/exclude",
    "mkdir -p ~/.config/git && echo '*.txt' >> ~/.config/git/ignore",
    "echo new.py > ~/more && git config core.excludesFile ~/more",
    "touch loose.txt data/more.txt",
    "git add -A",
    "git rm -rq --cached --ignore-unmatch -f data",
    "mv src was && mv data src && mv was data",
    "rm -f m.py && ln -s nowhere m.py",
    "mkdir -p env && touch env/pyvenv.cfg env/lib.py",
    "rm -f env/pyvenv.cfg",
    "echo 1 > scratch && mv scratch m.py",
    "mkdir -p artifacts/one/objects && touch artifacts/one/events.jsonl",
    "mkdir -p artifacts/two/objects && touch artifacts/two/events.jsonl && echo '*' > artifacts/two/.gitignore",
    "mkdir -p artifacts && touch artifacts/notes.md",
    "rm -f artifacts/one/events.jsonl",
]


@pytest.fixture(autouse=True)
def every_project_is_large(monkeypatch):
    monkeypatch.setattr(index, "LARGE_PROJECT", 1)


def settle():
    time.sleep(survey._CLOCK_SLACK + 0.01)


@pytest.mark.parametrize("seed", range(3))
def test_after_any_change_it_says_what_a_fresh_look_does(user, seed):
    user.has(PROJECT, git=True)
    indexed = Workspace(user.cwd)
    for change in random.Random(seed).sample(CHANGES, len(CHANGES)):
        settle()
        indexed.survey(), indexed.listing()
        assert os.system(change) == 0
        fresh = Workspace(user.cwd)
        assert (indexed.listing(), indexed.survey()) == (fresh.listing(), fresh.survey()), change


def test_a_project_whose_files_are_only_edited_is_not_looked_through_again(user, monkeypatch):
    user.has(PROJECT, git=True)
    settle()
    workspace = Workspace(user.cwd)
    first = workspace.survey()
    monkeypatch.setattr(files, "survey", None)
    os.system("echo 2 > src/scratch && mv src/scratch src/n.py")
    assert workspace.survey() is first


def test_a_run_that_makes_its_folder_costs_no_second_look(user, monkeypatch):
    user.has(PROJECT, git=True)
    settle()
    workspace = Workspace(user.cwd)
    workspace.survey()
    monkeypatch.setattr(files, "survey", None)
    for run in ("artifacts/one", "artifacts/two"):
        user.has({f"{run}/events.jsonl": "", f"{run}/objects/a": "", f"{run}/.gitignore": "*\n"})
        assert run in workspace.survey().run_folders


def test_a_time_in_whole_seconds_is_racy_for_longer():
    assert Stamp(0, 0, 10_000_000_001, 0, 0).is_older_than(11) and not Stamp(0, 0, 10**10, 0, 0).is_older_than(11)


def runs_a_command(user, line):
    user.script(planner=writing("a.py"), executor=[command(line), WHOLE])
    assert user.asks("add a.py", "--check", "test -f a.py").code == 0
    assert user.types("undo").code == 0


def test_a_second_run_reads_no_file_that_is_as_it_was(user, monkeypatch):
    user.has(PROJECT, git=True)
    settle()
    runs_a_command(user, "true")
    monkeypatch.setattr(Scanner, "_bytes_of", None)
    runs_a_command(user, "true")


@pytest.mark.parametrize("is_damaged", [False, True], ids=["stale", "damaged"])
def test_an_edit_with_the_same_size_and_time_is_not_lost(user, is_damaged):
    user.has(PROJECT, git=True)
    settle()
    runs_a_command(user, "true")
    [stored] = (Path.home() / ".cache/cli-engineer/indexes").iterdir()
    if is_damaged:
        stored.write_bytes(stored.read_bytes().replace(b"false", b"true"))
    before = os.stat("m.py")
    user.has({"m.py": "x = 2\n"})
    os.utime("m.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    runs_a_command(user, "rm m.py .gitignore")
    assert (user.cwd / ".gitignore").read_bytes() == b"*.log\n" and user.reads("m.py") == "x = 2\n"
