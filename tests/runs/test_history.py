"""diff, undo, replay, runs, show and prune, and run folders from earlier releases."""

import os
import time

import pytest
from support.replies import ONE, WHOLE, block, call, command, delete, edit, plan, reject, step, writing
from support.service import Reply

MESS = (
    "echo lost > clean.txt; echo lost > dirty.txt; rm untracked.txt; chmod +x mode.sh; printf '\\0\\1' > b.bin; "
    "mkdir -p new/deep; echo n > 'new/deep/é x.txt'; ln -s clean.txt link; "
    ": > .gitignore; mkdir __pycache__; touch __pycache__/c"
)


def state(root):
    paths = [
        path for path in root.rglob("*") if not {".git", "artifacts", "__pycache__"} & set(path.relative_to(root).parts)
    ]
    return {p: (p.lstat().st_mode, os.readlink(p) if p.is_symlink() else p.is_file() and p.read_bytes()) for p in paths}


@pytest.fixture(params=["git", "no-git"])
def messy(user, request):
    """Returns the project's state before a run that changed it in every way."""
    files = {
        "a.py": b"# caf\xe9\r\nx = 0",
        "clean.txt": "c\n",
        "dirty.txt": "d\n",
        "mode.sh": "m\n",
        "b.bin": b"\0",
        "gone.txt": "",
    }
    user.has({**files, ".gitignore": "data/\n"}, git=request.param == "git")
    user.has({"dirty.txt": "my work\n", "untracked.txt": "u\n", "data/precious": "p\n"})
    before = state(user.cwd)
    user.script(
        planner=ONE, executor=[command(MESS), edit("a.py", ("x = 0", "x = 1")) + delete("gone.txt"), delete("gone.txt")]
    )
    assert "data/precious" not in user.asks("fix a.py").json["files"]
    return before


def test_undo_puts_back_all_that_the_run_changed_and_nothing_else(user, messy):
    user.has({"notes.txt": "mine\n"})
    assert user.types("undo").code == 0
    (user.cwd / "notes.txt").unlink()
    assert state(user.cwd) == messy
    assert "nothing to put back" in user.types("undo").out and user.types("resume").code == 2


def test_the_diff_is_a_patch_that_git_applies(user, messy):
    after, patch = state(user.cwd), user.types("diff").out.encode(errors="surrogateescape")
    user.types("undo")
    user.git("apply", input=patch)
    assert state(user.cwd) == after


def test_undo_stops_at_a_file_changed_since_and_touches_none(user):
    user.has({"a.py": "x = 0\n"})
    user.script(planner=ONE, executor=WHOLE + block("b.py", ""))
    run_dir = user.asks("fix a.py").run_dir
    user.has({"a.py": "MINE = 1\n"})
    out = user.types("undo")
    assert (out.code, user.reads("a.py"), (user.cwd / "b.py").exists()) == (1, "MINE = 1\n", True) and "a.py" in out.err
    assert user.types("show", "--json").json["matches"] == {"a.py": False, "b.py": True}
    assert user.types("undo", "--force").code == 0 and user.reads("a.py") == "x = 0\n"
    assert (run_dir / "set-aside/1/a.py").read_text() == "MINE = 1\n"


def test_undo_does_not_lose_what_the_user_typed_between_two_writes(user):
    def meanwhile(request):
        user.has({"a.py": "x = 1\nMINE = 1\n"})
        return edit("a.py", ("x = 1", "x = 2"))

    user.script(planner=ONE, executor=[Reply(WHOLE, call("list_files").calls), meanwhile])
    assert user.asks("fix a.py").code == 0
    assert user.types("undo").code == 1 and user.reads("a.py") == "x = 2\nMINE = 1\n"


def test_a_big_folder_costs_a_small_backup_and_a_huge_file_is_read_only(user):
    user.has({"a.py": "x = 0\n", "vendor/lib/x.py": ""})
    user.git("init", "-q", "vendor/lib")
    with (user.cwd / "huge.dat").open("wb") as sparse:
        sparse.truncate(2**31)
    nested = state(user.cwd / "vendor/lib/.git")
    user.script(planner=ONE, executor=[command("echo x 2>&- >> huge.dat"), WHOLE])
    out = user.asks("fix a.py")
    assert sum(path.stat().st_size for path in (out.run_dir / "objects").iterdir()) < 5000
    assert (user.cwd / "huge.dat").stat().st_size == 2**31 and state(user.cwd / "vendor/lib/.git") == nested


def test_replay_needs_no_model_and_says_where_it_diverges(user):
    user.has({"switch": "on\n"})
    user.script(planner=ONE, executor=[command("echo made > made.txt"), WHOLE])
    first = user.builds("--check", f"grep -q 'x = 1' a.py && grep -q on '{user.cwd}/switch'")
    model = user.script()
    user.sets(OPENAI_API_KEY=None, OPENAI_BASE_URL=None)
    again = user.types("replay", "--json")
    assert (again.verdict, again.json["files"], again.json["usage"]["cost"]) == ((0, True), ["a.py", "made.txt"], 0)
    assert again.run_dir != first.run_dir and "replay matches" in again.json["summary"] and not model.requests
    user.has({"switch": "off\n"})
    diverged = user.types("replay", first.run_dir.name, "--json")
    assert diverged.code == 1 and "failed at run/iteration:1/evidence/check:1" in diverged.json["summary"]


def test_a_run_in_place_is_replayed_in_a_copy_or_after_undo_in_place(user):
    user.has({"a.py": "x = 0\n"}, git=True)
    user.script(planner=ONE, executor=edit("a.py", ("x = 0", "x = 1")))
    name = user.asks("fix a.py").run_dir.name
    copied = user.types("replay", name, "--json")
    assert copied.file("a.py") == copied.run_dir / "files/a.py" and copied.file("a.py").read_text() == "x = 1\n"
    user.types("undo", name)
    assert user.types("replay", name).code == 0 and user.reads("a.py") == "x = 1\n"


def test_runs_lists_and_prune_spares_the_only_copy_of_a_project(user):
    user.script(planner=writing("b.py"), executor=block("b.py", ""))
    built, changed, latest = user.builds().run_dir, user.asks("fix b.py").run_dir, user.builds().run_dir
    assert [run["name"] for run in user.types("runs", "--json").json] == [latest.name, changed.name, built.name]
    assert "ready, not tested" in user.types("runs").out and "why: Needed." in user.types("show", "fix-b").out
    assert "fits several" in user.types("show", "small-thing").err
    user.types("prune", "--keep", "1")
    assert sorted(user.cwd.glob("artifacts/*")) == sorted([built, latest])


def test_a_renamed_folder_is_recorded_and_undone(user):
    user.has({"old/a.py": "x = 1\n"}, git=True)
    time.sleep(0.1)  # so that the file is older than the command
    user.script(planner=writing("old/a.py"), executor=[command("mv old new"), "Moved."])
    assert user.asks("rename old to new").json["files"] == ["new/a.py", "old/a.py"]
    assert user.types("undo").code == 0 and user.git("status", "--porcelain") == ""


def test_what_may_be_the_users_work_during_a_check_survives_going_back_and_undo(user):
    user.has({"a.py": "x = 0\n", "notes.md": "start\n"}, git=True)
    meanwhile = "grep -q 'x = 1' a.py || { echo mine >> notes.md; touch mine.py; false; }"
    user.script(planner=ONE, executor=[WHOLE, block("a.py", "x = 2\n")], reviewer=reject("No."))
    out = user.asks("fix a.py", "--check", meanwhile, "--max-iterations", "2")
    assert user.reads("a.py") == "x = 1\n" and "mine.py, notes.md" in out.json["summary"] and out.json["issues"]
    assert (
        "Left alone" in user.types("undo").out and "mine" in user.reads("notes.md") and (user.cwd / "mine.py").exists()
    )


@pytest.mark.parametrize("manifest", ["[]", '{"version": "1"}'])
def test_a_damaged_manifest_hides_no_run(user, manifest):
    user.script(planner=writing("b.py"), executor=block("b.py", ""))
    (user.builds().run_dir / "manifest.json").write_text(manifest)
    assert [run["files"] for run in user.types("runs", "--json").json] == [["b.py"]]


def test_a_run_that_changes_nothing_says_so(user):
    user.has({"b.py": ""})
    user.script(planner=plan(step("1", category="analysis")), executor="I have fixed it.")
    assert user.asks("look at b.py").json["summary"].startswith("Ready, not tested. No file was changed.")
