"""What is in no diff, as it is ignored or large, is either kept or read-only. So is an edit during a command."""

import shlex
import stat
from pathlib import Path

import pytest
from support.commands import told
from support.replies import GOOD, ONE, TEST, WHOLE, command
from support.user import until

pytestmark = pytest.mark.end_to_end

ROWS = "rows" * 100_000


@pytest.fixture(autouse=True)
def project(user, monkeypatch):
    """With room for a few small copies, and not for ROWS."""
    monkeypatch.setattr("cli_engineer.workspace.kept._ALLOWANCE", 400_000)
    user.has({"old.py": "", ".gitignore": "*.db\ndata\nout\ndist\nnode_modules\n"}, git=True)
    user.has({"dev.db": "customers", "data/rows.csv": ROWS})


def copies():
    kept = Path.home() / ".local/state/cli-engineer/kept"
    return {file.name: file.read_text() for file in kept.rglob("*") if file.is_file()}


@pytest.mark.parametrize("line", ["echo > {0}", "rm {0}", "echo > {0} && mv {0} {0}.db", "rm -r data; rm {0}"])
@pytest.mark.parametrize("path", ["dev.db", "data/rows.csv"])
def test_after_an_undo_it_is_as_it_was(user, sandbox, line, path):
    told(user, line.format(path))
    assert user.types("undo").code == 0
    assert (user.reads("dev.db"), user.reads("data/rows.csv")) == ("customers", ROWS)


@pytest.mark.parametrize(
    "lines",
    [
        ["mkdir dist; mv dev.db dist", "rm -r dist"],
        ["mv dev.db old.db", "echo new > dev.db; echo more >> old.db"],
        ["rm dev.db; mkdir dev.db; touch dev.db/a.db"],
        ["rm -r out; echo x > out"],
        ["rm -r out; ln -s data out"],
        ["chmod 755 dev.db; mkdir -p new/deep"],
    ],
)
def test_so_it_is_whatever_has_taken_its_place(user, lines):
    def tree():
        paths = [path for path in user.cwd.rglob("*") if not {".git", "artifacts"}.intersection(path.parts)]
        return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in paths}

    user.has({"out/a.csv": "a"})
    (user.cwd / "out/empty").mkdir()
    before = tree()
    user.script(planner=ONE, executor=[*map(command, lines), WHOLE])
    user.asks("fix a.py")
    undone = user.types("undo", "--json").json
    assert tree() == before and not undone["left_alone"] and not undone["not_covered"]
    assert not user.types("undo", "--json", "--force").json["files"] and tree() == before


def test_only_what_has_changed_stays_kept_privately_until_its_run_is_pruned(user):
    user.has({"other.db": "suppliers", "node_modules/a/index.js": "", "dist/app.js": "old"})
    user.script(planner=ONE, executor=[command("echo 1 | tee dev.db dist/app.js"), command("echo 2 > dev.db"), WHOLE])
    assert "not in the diff: dev.db. Copies are in" in user.asks("fix a.py").json["summary"]
    assert copies() == {"dev.db": "customers"} and user.reads("dist/app.js") == "1\n"
    assert stat.S_IMODE((Path.home() / ".local/state/cli-engineer/kept").stat().st_mode) == 0o700
    assert user.types("prune", "--keep", "0").code == 0 and copies() == {}


def test_what_is_too_much_to_copy_unasked_becomes_writable_once_a_command_has_tried(user, sandbox):
    model = user.script(planner=ONE, executor=[command("echo 1 > data/rows.csv"), command("rm data/rows.csv"), WHOLE])
    user.asks("fix a.py")
    assert ("It is no longer" in model.asked("executor")[1].last) == sandbox.protects_within
    assert not (user.cwd / "data/rows.csv").exists() and copies() == {"rows.csv": ROWS}
    assert user.types("undo").code == 0 and user.reads("data/rows.csv") == ROWS


def test_with_no_room_for_a_copy_it_stays_read_only(user, monkeypatch):
    monkeypatch.setattr("cli_engineer.workspace.kept.room_for_copies", lambda folder: 0)
    user.script(planner=ONE, executor=[command("rm dev.db"), command("rm dev.db"), WHOLE])
    assert user.asks("fix a.py").code == 0 and user.reads("dev.db") == "customers"


def test_a_check_can_write_its_output_in_a_crowded_folder_of_any_name(user, monkeypatch):
    monkeypatch.setattr("cli_engineer.workspace.survey._MOST_IGNORED_FILES", 25)
    user.has({f"out/{number}.html": "old" for number in range(40)})
    user.script(planner=ONE, executor=WHOLE)
    assert user.asks("fix a.py", "--check", "rm -r out && mkdir out && touch out/index.html").code == 0
    assert len(copies()) == 40


def test_a_test_can_write_a_large_database(user):
    script = (
        "import sqlite3; sqlite3.connect('large.db').executescript('create table {}(a); insert into {} values({})')"
    )
    exec(script.format("a", "a", "zeroblob(500000)"))
    user.script(planner=ONE, executor=WHOLE)
    check = f"python -c {shlex.quote(script.format('if not exists b', 'b', 1))}"
    assert user.asks("fix a.py", "--check", check).code == 0


def test_what_the_user_has_written_since_is_left_alone_or_kept(user):
    told(user, "echo spoilt > dev.db")
    user.has({"dev.db": "new customers"})
    assert user.types("undo", "--json").json["left_alone"] == ["dev.db"] and user.reads("dev.db") == "new customers"
    assert user.types("undo", "--force").code == 0 and user.reads("dev.db") == "customers"
    assert user.types("prune", "--keep", "0").code == 0
    assert "new customers" in [file.read_text() for file in Path.home().glob(".local/state/*/kept/*/*/dev.db")]


def test_it_comes_back_after_a_kill_in_the_middle_of_the_command(user):
    user.script(planner=ONE, executor=command("rm dev.db; sleep 60"))
    with user.spawns("fix a.py", "-w", ".") as process:
        until(lambda: not (user.cwd / "dev.db").exists())
        process.kill()
    assert user.types("undo").code == 0 and user.reads("dev.db") == "customers"


def test_an_edit_that_is_saved_during_a_command_and_overwritten_by_it_is_set_aside(user):
    waits = "touch started; until grep -q mine old.py; do sleep 0.05; done; sleep 1; echo theirs > old.py"
    user.script(planner=ONE, executor=[command(waits), WHOLE])
    with user.spawns("fix a.py", "-w", ".") as process:
        until((user.cwd / "started").exists)
        user.has({"old.py": "mine = 1\n"})
        summary, _ = process.communicate()
    assert [file.read_text() for file in user.cwd.glob("artifacts/*/set-aside/*/old.py")] == ["mine = 1\n"]
    assert "earlier content of old.py" in summary


def test_with_no_sandbox_a_check_cannot_write_through_a_scratch_copy(user, monkeypatch):
    user.has({"app/calc.py": GOOD, "app/test_calc.py": TEST, "app/pyproject.toml": ""}, git=True)
    user.has({"app/calc.py": f"{GOOD}x = 1\n", "app/.env": "A=1", "app/data/large.csv": ROWS * 30})
    monkeypatch.chdir(user.cwd / "app")
    files = ".env data/large.csv ../old.py ../data/rows.csv"
    assert user.verifies("--no-sandbox", "--check", f"ls {files} && echo spoilt | tee {files}").code == 0
    assert not any("spoilt" in user.reads(f"app/{name}") for name in files.split())
