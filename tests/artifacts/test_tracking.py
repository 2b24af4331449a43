"""What commands and checks change is known, whatever git believes and whoever else is at work."""

import json
import os
import time

import pytest
from support.replies import ONE, WHOLE, command, edit, writing
from support.user import until

APP = {"a.py": "x = 0\n"}
GATED = APP | {".gitignore": ".started\n.go\n"}
GATE = "touch .started; until test -e .go; do sleep .02; done"


def model_runs(user, line, *words):
    time.sleep(0.05)  # so that the user's files are older than the command
    user.script(planner=writing(), executor=[command(line), WHOLE])
    return user.asks("tidy up", *words)


def while_the_check_runs(user, deed, check=GATE):
    user.script(planner=ONE, executor=edit("a.py", ("x = 0", "x = 1")))
    with user.spawns("fix a.py", "--json", "-w", ".", "--max-iterations", "1", "--check", check) as run:
        until(lambda: (user.cwd / ".started").exists() and user.reads("a.py") != "x = 0\n")
        deed()
        (user.cwd / ".go").touch()
        return json.loads(run.communicate()[0])


def test_what_the_user_saves_during_a_check_is_theirs(user):
    user.has(GATED | {"notes.txt": "old\n"}, git=True)
    check = f"grep -q 'x = 1' a.py && {{ {GATE}; }}"
    result = while_the_check_runs(user, lambda: user.has({"notes.txt": "new\n", "draft.txt": "mine\n"}), check)
    assert (result["verified"], result["files"]) == (True, ["a.py"])
    assert user.types("undo", "--json").json["left_alone"] == ["draft.txt", "notes.txt"]
    assert [user.reads(name) for name in ("a.py", "notes.txt", "draft.txt")] == ["x = 0\n", "new\n", "mine\n"]


def test_a_fix_that_is_stashed_during_the_check_is_not_verified(user):
    user.has(GATED, git=True)
    result = while_the_check_runs(user, lambda: user.git("stash"), f"grep -q 'x = 1' a.py && {{ {GATE}; }}")
    assert (result["status"], result["verified"]) == ("not_ready", False)


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_local_edits_that_git_overlooks_come_back(user, flag):
    user.has(APP | {"local.ini": "shared\n"}, git=True)
    user.git("update-index", flag, "local.ini")
    user.has({"local.ini": "mine!!\n"})
    model_runs(user, "echo model > local.ini")
    assert user.types("undo").code == 0 and user.reads("local.ini") == "mine!!\n"


@pytest.mark.parametrize("content", [b"a\r\nb\r\n", b"a\r\nb\n"])
def test_line_ends_come_back_as_they_were_on_disk(user, content):
    user.has(APP | {".gitattributes": "* text=auto\n", "dos.txt": content}, git=True)
    model_runs(user, "rm dos.txt")
    assert user.types("undo").code == 0 and (user.cwd / "dos.txt").read_bytes() == content


def test_a_name_that_is_not_utf8_is_tracked(user):
    name = os.fsdecode(b"caf\xe9.txt")
    user.has(APP | {name: "mine\n"}, git=True)
    assert model_runs(user, "rm caf*.txt").code == 0
    assert user.types("show").code == user.types("diff").code == user.types("undo").code == 0
    assert user.reads(name) == "mine\n"


def test_a_change_in_a_nested_clone_is_listed_reviewed_and_undone(user):
    user.has(APP, git=True)
    user.has({"lib/core.txt": "old-name\n"})
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "lib"]):
        user.git("-C", "lib", *words)
    assert model_runs(user, "sed -i s/old/new/ lib/core.txt").json["files"] == ["a.py", "lib/core.txt"]
    assert "+new-name" in user.service.asked("reviewer")[0].text
    assert user.types("undo").code == 0 and user.reads("lib/core.txt") == "old-name\n"


def test_a_clean_checkout_costs_no_copies(user):
    user.has(APP | {f"data/{number}.txt": f"{number}\n" * 5000 for number in range(50)}, git=True)
    run_dir = model_runs(user, "true").run_dir
    assert sum(path.stat().st_size for path in run_dir.rglob("*") if path.is_file()) < 100_000


@pytest.mark.parametrize(("name", "size"), [("shop.db", 10), ("rows.csv", 11_000_000)])
def test_a_renamed_file_that_has_no_copy_gets_its_name_back(user, name, size):
    user.has(APP | {".gitignore": "*.db\n"}, git=True)
    user.has({name: b"1" * size})
    model_runs(user, f"mv {name} backup.bak")
    assert user.types("undo").code == 0
    assert (user.cwd / name).stat().st_size == size and not (user.cwd / "backup.bak").exists()


def test_what_may_be_all_that_is_left_of_a_file_is_not_deleted(user, monkeypatch):
    monkeypatch.setattr("cli_engineer.workspace.kept.room_for_copies", lambda folder: 0)
    user.sets(CLI_ENGINEER_NO_SANDBOX="true")
    user.has(APP | {".gitignore": "*.db\n"}, git=True)
    user.has({"shop.db": "rows\n"})
    assert "does not cover the change to shop.db" in model_runs(user, "gzip shop.db").json["summary"]
    undone = user.types("undo", "--json").json
    assert (undone["left_alone"], undone["not_covered"]) == (["shop.db.gz"], ["shop.db"])


def test_a_large_tracked_file_is_put_back(user):
    user.has(APP | {"model.dat": bytes(51_000_000)}, git=True)
    model_runs(user, "rm model.dat")
    assert user.types("undo").code == 0 and user.git("status", "--short") == ""
