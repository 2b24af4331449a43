"""Whatever happens to a run, nothing of the user's is lost and the run's own records stay whole."""

import random
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest
from support.replies import ONE, WHOLE, block, command, delete, edit, writing
from support.service import Reply
from support.user import journal, until

APP = {"a.py": "x = 0\n"}


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGHUP])
def test_undo_covers_a_command_that_was_cut_off(user, death, tmp_path):
    user.has(APP | {"notes.txt": "mine\n"})
    (temp := tmp_path / "tmp").mkdir()
    user.sets(TMPDIR=str(temp))
    user.script(planner=ONE, executor=command("rm notes.txt; echo broken > a.py; sleep 60"))
    with user.spawns("fix a.py", "-w", ".") as run:
        until(lambda: user.reads("a.py") == "broken\n")
        run.send_signal(death)
        run.communicate()
    user.spawns("undo").communicate()
    assert (user.reads("notes.txt"), user.reads("a.py")) == ("mine\n", "x = 0\n")
    assert not list(temp.glob("cli-engineer-*"))


def test_a_folder_in_use_or_of_someone_else_is_not_taken_for_an_abandoned_one(user, tmp_path, monkeypatch):
    from cli_engineer.workspace.copies import temporary_folder

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (theirs := tmp_path / "cli-engineer-notes").mkdir()
    with temporary_folder() as first, temporary_folder():
        assert first.exists() and theirs.exists()


def test_undo_covers_a_file_that_landed_before_its_event_and_clears_scratch_files(user):
    user.has(APP)
    user.script(planner=ONE, executor=edit("a.py", ("x = 0", "x = 1")))
    run_dir = user.asks("fix a.py").run_dir
    lines = (run_dir / "events.jsonl").read_text().splitlines(keepends=True)
    cut = [event["type"] for event in journal(run_dir)].index("artifact_updated")
    (run_dir / "events.jsonl").write_text("".join(lines[:cut]))
    user.has({".cli-engineer-0123abcd.tmp": "half"})
    assert user.types("undo").code == 0 and user.reads("a.py") == "x = 0\n"
    assert sorted(path.name for path in user.cwd.iterdir()) == ["a.py", "artifacts"]


def test_someone_elses_folder_is_no_run(user):
    theirs = {"artifacts/2999-resnet/events.jsonl": '{"loss": 0.3}\n', "artifacts/2999-resnet/objects/model.pt": "w"}
    user.has(APP | theirs)
    user.script(planner=ONE, executor=WHOLE)
    ours = user.asks("fix a.py").run_dir
    assert [run["name"] for run in user.types("runs", "--json").json] == [ours.name]
    assert user.types("prune", "--keep", "0").code == 0
    assert [path.name for path in user.cwd.glob("artifacts/*")] == ["2999-resnet"]


def test_only_their_owner_can_read_the_records_of_a_run_in_place(user):
    user.has(APP)
    user.script(planner=ONE, executor=edit("a.py", ("x = 0", "x = 1")))
    run_dir = user.asks("fix a.py").run_dir
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (run_dir, *run_dir.glob("objects/*"))} == {0}


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_undo_acts_on_the_project_that_the_run_now_lies_in(user, relocate, monkeypatch):
    user.has(APP)
    user.script(planner=ONE, executor=edit("a.py", ("x = 0", "x = 1")))
    user.asks("fix a.py")
    other = Path(relocate(user.cwd, user.cwd.with_name("other")))
    monkeypatch.chdir(other)
    assert user.types("undo").code == 0 and (other / "a.py").read_text() == "x = 0\n"
    assert relocate is shutil.move or user.reads("a.py") == "x = 1\n"


def test_a_commit_that_git_refuses_leaves_the_index_as_it_was(user):
    user.has(APP, git=True)
    user.git("config", "user.name", "")
    user.script(planner=ONE, executor=edit("a.py", ("x = 0", "x = 1")) + block("b.py", "y = 1\n"))
    assert "Not committed" in user.asks("fix a.py", "--commit").json["summary"]
    assert user.git("status", "--short") == " M a.py\n?? b.py\n"


class Story:
    """A random mix of what a model, a user and fate can do to one project."""

    NAMES = ("one.txt", "two.txt", "sub/three.txt")

    def __init__(self, user, seed):
        self.user, self.random = user, random.Random(seed)
        self.written = 0
        self.latest = {}
        """What the user last saved in each file. Earlier content they have overwritten themselves."""
        self.given_up = set()
        self.said = ""

    def user_saves(self, name=None):
        name = name or self.random.choice(self.NAMES)
        file = self.user.cwd / name
        if file.exists():
            self.given_up.add(file.read_text())
        self.written += 1
        self.latest[self.written] = f"the user's text number {self.written}\n"
        self.user.has({name: self.latest[self.written]})

    def model_acts(self, request):
        if self.random.random() < 0.4:
            self.user_saves()
        if request.turn > 3:
            return block(f"done-{self.random.random()}.txt", "done\n")
        name, other = self.random.sample(self.NAMES, 2)
        line = self.random.choice([f"rm {name}", f"echo model > {name}", f"mv {name} {other}", "mv sub moved", "true"])
        text = self.random.choice(["", delete(other), block(other, "a model's text\n")])
        return Reply(text, command(line).calls)

    def hears(self, outcome):
        self.said += outcome.out + outcome.err

    def tell(self):
        user = self.user
        for name in self.NAMES:
            self.user_saves(name)
        user.has({}, git=self.random.random() < 0.5)
        user.script(planner=writing(*self.NAMES), executor=self.model_acts)
        user.is_killed_at(self.random.randint(8, 50), "tidy up", "-w", ".", "--max-iterations", "1")
        for deed in self.random.choices(["save", "resume", "killed resume", "undo", "killed undo"], k=3):
            if deed == "save":
                self.user_saves()
            elif deed.startswith("killed"):
                user.is_killed_at(self.random.randint(1, 6), deed.split()[1])
            else:
                self.hears(user.types(deed))
        self.hears(user.types("undo", "--force"))


@pytest.mark.parametrize("seed", range(8))
def test_every_byte_of_the_users_is_in_the_project_or_in_a_place_that_was_named(user, seed):
    story = Story(user, seed)
    story.tell()
    places = [path for path in user.cwd.iterdir() if path.name not in (".git", "artifacts")]
    places += [folder for folder in user.cwd.glob("artifacts/*/set-aside") if str(folder) in story.said]
    found = {file.read_text() for place in places for file in (place, *place.rglob("*")) if file.is_file()}
    assert set(story.latest.values()) - story.given_up - found == set()
