"""`--branch`."""

import json
import re
import subprocess
import sys
import threading

import pytest
from support.replies import APPROVE, BAD, FIX, GOOD, TEST, block, call, command, delete, edit, reject, writing
from support.service import error
from support.user import journal

import cli_engineer

RED = {"calc.py": BAD, "test_calc.py": TEST}
REQUEST = "fix add in calc.py"
CALC = writing("calc.py")


def on_a_branch(user, *words, name="fix/add"):
    return user.types(REQUEST, "--json", "--branch", name, *words)


def changed_on(user, branch):
    return user.git("diff", "--name-status", "HEAD", branch).split()


def all_but_objects_and_runs(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and not {"objects", "artifacts"} & set(path.parts)]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_the_work_starts_from_head_and_only_the_branch_is_written(user):
    user.has(RED | {"notes.txt": "old\n"}, git=True)
    user.has({"notes.txt": "stashed\n"})
    user.git("stash", "-q")
    user.has({"calc.py": "half written (\n", "test_mine.py": "assert False\n", "staged.txt": "s\n"})
    user.git("add", "staged.txt")
    (user.cwd / "test_calc.py").unlink()
    before = all_but_objects_and_runs(user.cwd)
    model = user.script(planner=CALC, executor=[command("git status --short; git log --oneline; ls"), FIX])
    out = on_a_branch(user)

    assert out.verdict == (0, True) and "Working in a copy" in out.err.splitlines()[0]
    assert (out.json["branch"], out.json["commit"]) == ("fix/add", user.git("rev-parse", "fix/add").strip())
    assert re.search(r"call_\w+\n\w+ start\ncalc.py\nnotes.txt\ntest_calc.py\n\[exit", model.asked("executor")[1].last)
    assert changed_on(user, "fix/add") == ["M", "calc.py"] and user.git("show", "fix/add:calc.py") == GOOD
    after = all_but_objects_and_runs(user.cwd)
    assert sorted(after.items() ^ before.items(), key=str) == [
        (path, after[path]) for path in (".git/logs/refs/heads/fix/add", ".git/refs/heads/fix/add")
    ]


def test_the_message_holds_the_request_and_the_receipt(user):
    user.has(RED, git=True)
    user.script(planner=CALC, executor=FIX)
    user.types("fix add in calc.py. It subtracts.", "--branch", "b")
    assert user.git("log", "-1", "--format=%an%n%B", "b").startswith(
        "Test\nFix add in calc.py\n\nfix add in calc.py. It subtracts.\n\n"
        "Ready, verified. Tests hold the changed line. Fine.\n"
        "  Shown     test_calc.py::test_add fails before the change and passes\n            after\n"
    )


def test_new_deleted_and_executable_files_and_line_ends_are_committed_as_git_would(user):
    files = {"api/calc.py": BAD.replace("\n", "\r\n"), "api/test_calc.py": TEST, "api/old é.txt": "x\n", "top.txt": ""}
    user.has(files | {".gitattributes": "calc.py text eol=crlf\n"}, git=True)
    planned = writing("calc.py", "old é.txt", "bin/run")
    user.script(planner=planned, executor=FIX + delete("old é.txt") + block("bin/run", "#!/bin/sh\n"))
    assert on_a_branch(user, "-w", "api").verdict == (0, True)
    listing = user.git("ls-tree", "-r", "--format=%(objectmode) %(path)", "fix/add").splitlines()
    assert listing[1:] == ["100755 api/bin/run", "100644 api/calc.py", "100644 api/test_calc.py", "100644 top.txt"]
    assert user.git("show", "fix/add:api/calc.py") == GOOD


@pytest.fixture
def packages(user):
    """Those of the project's own environment, in which the project itself is an editable install."""
    user.has({"lib/calc.py": BAD, "tests/test_calc.py": f"import helper\n{TEST}", ".gitignore": ".venv/\n"}, git=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    packages = next(user.cwd.glob(".venv/lib/*/site-packages"))
    (packages / "helper.py").write_text("ANSWER = 42\n")
    (packages / "calc.pth").write_text(f"{user.cwd}/lib\n")
    return packages.relative_to(user.cwd)


@pytest.mark.slow
def test_the_copy_has_packages_of_its_own_to_add_to(user, packages):
    user.has({".venv/bin/installer": f'#!/bin/sh\necho "X = 1" > "{user.cwd / packages}/added.py"\n'})
    (user.cwd / ".venv/bin/installer").chmod(0o755)
    uses_it = edit("lib/calc.py", ("    return a - b", "    import added\n    return (a + b) * added.X"))
    user.script(planner=writing("lib/calc.py"), executor=[command("installer"), uses_it])
    assert on_a_branch(user).verdict == (0, True) and changed_on(user, "fix/add") == ["M", "lib/calc.py"]
    assert not (packages / "added.py").exists()


@pytest.mark.slow
def test_packages_too_large_to_copy_can_be_read_and_still_run_the_copys_code(user, packages):
    with open(packages / "huge.bin", "wb") as sparse:
        sparse.truncate(2_000_000_000)
    looks = [call("read_file", path=str(packages / "helper.py")), command("ls -ld .venv")]
    model = user.script(planner=writing("lib/calc.py"), executor=[*looks, FIX.replace("calc.py", "lib/calc.py")])
    assert on_a_branch(user).verdict == (0, True) and changed_on(user, "fix/add") == ["M", "lib/calc.py"]
    assert "ANSWER = 42" in model.asked("executor")[1].last and ".venv -> " in model.asked("executor")[2].last


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["--branch", "taken/a"], "There is a branch taken/a already"),
        (["--branch", "taken"], "rules out taken"),
        (["--branch", "a..b"], "cannot be the name"),
        (["--branch=-f"], "cannot be the name"),
        (["--branch", ""], "cannot be the name"),
        (["--branch", "b", "--new"], "contradict"),
        (["--branch", "b", "-w", ".."], "needs a git repository"),
    ],
)
def test_a_branch_that_could_not_be_made_is_refused_before_any_call(user, words, told):
    user.has(RED, git=True)
    user.git("branch", "taken/a")
    out = user.types("make it add", *words)
    assert (out.code, user.service.requests) == (2, []) and told in out.err


def test_so_is_a_repository_with_no_commit_or_no_author(user):
    user.git("init", "-q")
    user.has(RED)
    assert "has none" in on_a_branch(user).err
    user.has(RED, git=True)
    user.git("config", "user.name", "")
    assert "does not know who you are" in on_a_branch(user).err


def test_an_unready_result_is_kept_as_a_patch_and_a_resume_carries_on_from_it(user):
    user.has(RED, git=True)
    documented = edit("calc.py", ("def add(a, b):", "def add(a, b):  # sums"))
    model = user.script(planner=CALC, executor=[FIX, documented], reviewer=[reject("Say what it does."), APPROVE])
    out = on_a_branch(user, "--max-iterations", "1")
    assert (out.code, out.json["branch"], user.git("branch", "--list", "fix/add")) == (1, None, "")
    user.git("apply", "--check", str(out.run_dir / "changes.patch"))
    assert "changes.patch" in out.json["summary"] and user.types("prune", "--keep=0", "--json").json["spared"]

    start = user.git("rev-parse", "HEAD")
    user.has({"later.txt": ""}, git=True)
    assert user.types("resume", "--json", "--max-iterations", "2").verdict == (0, True)
    assert user.git("show", "fix/add:calc.py") == GOOD.replace(":", ":  # sums")
    assert user.git("rev-parse", "fix/add^") == start and len(model.requests) == 6
    assert not (out.run_dir / "changes.patch").exists()


@pytest.mark.parametrize("after", ["blocks_checked:1", "snapshot_taken:2", "review_completed:1", "branch_committed:1"])
def test_a_killed_run_resumes_in_a_new_copy_without_paying_again(user, after):
    user.has(RED, git=True)
    model = user.script(planner=CALC, executor=FIX)
    user.is_killed_at(after, REQUEST, "--branch", "cut")
    assert journal(next(user.cwd.glob("artifacts/2*")))[-1]["type"] == after.partition(":")[0]
    assert user.types("resume", "--json").verdict == (0, True)
    assert (len(model.requests), user.git("show", "cut:calc.py"), user.reads("calc.py")) == (3, GOOD, BAD)


def test_several_go_at_once_and_the_later_of_two_with_one_name_loses_nothing(user):
    user.has(RED, git=True)
    both_are_working = threading.Barrier(2, timeout=60)

    def fix_in_a_way_of_its_own(request):
        return edit("calc.py", ("    return a - b", f"    return a + b  # {both_are_working.wait()}"))

    model = user.script(planner=CALC, executor=fix_in_a_way_of_its_own)
    processes = [user.spawns(REQUEST, "--json", "--branch", "same") for _ in range(2)]
    results = sorted((json.loads(process.communicate()[0]) for process in processes), key=lambda r: r["status"])
    assert [result["status"] for result in results] == ["not_ready", "ready"]
    user.git("branch", "-m", "same", "first")
    assert user.types("resume", results[0]["run_dir"], "--json").verdict == (0, True)
    assert len(model.requests) == 6 and user.git("diff", "first", "same")


def test_undo_removes_the_branch_but_never_the_users_commits_and_replay_makes_it_again(user):
    user.has(RED, git=True)
    user.script(planner=CALC, executor=FIX)
    run = on_a_branch(user).run_dir
    assert "Files on the branch fix/add\n  calc.py" in user.types("show").out
    user.git("checkout", "-q", "fix/add")
    assert "is checked out" in user.types("undo").err
    user.has({"mine.txt": ""}, git=True)
    user.git("checkout", "-q", "-")
    assert "has moved on" in user.types("undo", "--force").err
    user.git("branch", "-f", "fix/add", "fix/add^")
    assert user.types("undo").code == 0 and user.git("branch", "--list", "fix/add") == ""
    assert "The replay matches" in user.types("replay", run.name).out
    assert user.git("show", "fix/add:calc.py") == GOOD and user.reads("calc.py") == BAD


def test_a_follow_up_adds_a_commit_to_the_branch(user):
    user.has(RED, git=True)
    user.script(planner=CALC, executor=FIX)
    first = on_a_branch(user).json["commit"]
    user.script(planner=writing("README.md"), executor=block("README.md", "Adds.\n"))
    assert user.types("run", "--continue", "now document it").code == 0
    assert changed_on(user, "fix/add") == ["A", "README.md", "M", "calc.py"] and not (user.cwd / "README.md").exists()
    assert user.types("undo").code == 0 and user.git("rev-parse", "fix/add").strip() == first


def test_a_change_inside_a_submodule_is_not_committed_over_it(user):
    user.has({"vendor/calc.py": BAD})
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
        user.git("-C", "vendor", *words)
    user.has({"a.txt": ""}, git=True)
    user.script(planner=writing("vendor/calc.py"), executor=FIX.replace("calc.py", "vendor/calc.py"))
    out = on_a_branch(user)
    assert out.code == 1 and "inside a submodule" in out.json["summary"] and (out.run_dir / "changes.patch").exists()


def test_the_library_takes_a_branch_in_a_shallow_linked_worktree(user):
    user.has({"a.txt": ""}, git=True)
    user.has(RED, git=True)
    user.git("clone", "-q", "--depth", "1", user.cwd.as_uri(), "../shallow")
    user.git("-C", "../shallow", "worktree", "add", "-q", "--detach", "../linked")
    user.script(planner=CALC, executor=[error(401), FIX])
    assert cli_engineer.run(REQUEST, workspace="../linked", branch="b").status == "failed"
    result = cli_engineer.resume()
    assert (result.verified, result.branch, user.git("-C", "../shallow", "show", "b:calc.py")) == (True, "b", GOOD)


def test_a_file_of_the_users_that_git_ignores_never_reaches_the_branch(user):
    user.has(RED | {".gitignore": "local.py\n", "local.py": "HOST = 'mine'\nDEBUG = 0\n"}, git=True)
    user.script(planner=writing("calc.py", "local.py"), executor=FIX + edit("local.py", ("DEBUG = 0", "DEBUG = 1")))
    out = on_a_branch(user)
    assert out.verdict == (0, False) and changed_on(user, "fix/add") == ["M", "calc.py"]
    assert "local.py, which git ignores" in user.git("log", "-1", "--format=%B", "fix/add").replace("\n" + " " * 11, "")


@pytest.mark.parametrize(("made", "verified"), [("generated.py", False), ("build/out.py", True), ("run.log", True)])
@pytest.mark.parametrize("way", [("--branch", "b"), ("--attempts", "2", "--max-iterations", "1")])
def test_ignored_code_that_a_command_made_in_the_copy_costs_the_verified(user, way, made, verified):
    user.has(RED | {".gitignore": f"{made}\n"}, git=True)
    makes_it = command(f"mkdir -p build; echo 'x = 1' > {made}")
    user.script(planner=CALC, executor=lambda request: makes_it if "[exit code" not in request.last else FIX)
    out = user.asks(REQUEST, *way)
    assert out.verdict == (0, verified) and (made in out.json["summary"]) != verified


def test_the_patch_of_a_project_in_a_subfolder_applies(user):
    user.has({f"api/{path}": text for path, text in RED.items()}, git=True)
    user.script(planner=CALC, executor=FIX)
    out = on_a_branch(user, "-w", "api", "--check", "false", "--max-iterations", "1")
    user.git("-C", "api", "apply", str(out.run_dir / "changes.patch"))
    assert user.reads("api/calc.py") == GOOD


def test_a_merged_branch_is_not_called_undone(user):
    user.has(RED, git=True)
    user.script(planner=CALC, executor=FIX)
    on_a_branch(user)
    user.git("merge", "-q", "fix/add")
    user.git("branch", "-d", "fix/add")
    out = user.types("undo")
    assert out.code == 1 and "or merged" in out.err and user.types("runs", "--json").json[0]["status"] == "ready"


def test_a_file_and_a_folder_can_take_each_others_names(user):
    user.has(RED | {"one/a.txt": "a\n", "two": "b\n"}, git=True)
    user.script(planner=CALC, executor=[command("rm -r one two; echo a > one; mkdir two; echo b > two/b.txt"), FIX])
    assert on_a_branch(user).verdict == (0, True)
    assert user.git("ls-tree", "-r", "--name-only", "fix/add").split() == [
        "calc.py",
        "one",
        "test_calc.py",
        "two/b.txt",
    ]
