"""Which files a workspace shows, and what they define."""

import os

import pytest
from support.commands import told
from support.replies import BAD, FIX, TEST, call, command, edit, writing

from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.secret_files import secret_files_named_in
from cli_engineer.workspace.syntax import definitions


@pytest.mark.parametrize("git", [True, False])
def test_the_listing_leaves_out_what_is_ignored_binary_installed_or_secret(user, git):
    hidden = [
        "build/x.py",
        "sub/n.log",
        "a.png",
        "node_modules/x.js",
        "py/pyvenv.cfg",
        "py/x.py",
        ".env",
        "id_rsa",
        "k.pem",
    ]
    user.has(
        {
            ".gitignore": "build/\n*.log\n",
            "sub/.gitignore": "!keep.log\n",
            "sub/keep.log": "",
            ".env.example": "",
            "é x.py": "",
        }
        | dict.fromkeys(hidden, ""),
        git,
    )
    assert Workspace(user.cwd).listing() == [".env.example", ".gitignore", "sub/.gitignore", "sub/keep.log", "é x.py"]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("m.py", "class Box:\n    @property\n    def open(self):\n        def local(): ...\n"),
        ("m.js", "export class Box {}\nexport const open = () => { function local() {} };\n"),
        ("m.ts", "interface Box { n: number }\nexport function open(): void {}\n"),
        ("m.go", "package m\ntype Box struct{}\nfunc (b Box) open() {}\n"),
        ("m.rs", "struct Box;\nimpl Box {\n    fn open(&self) {}\n}\n"),
        ("M.java", "class Box { void open() {} }\n"),
    ],
)
def test_definitions_are_found_in_each_language(name, source):
    assert [definition.name for definition in definitions(name, source)] == ["Box", "open"]


def test_a_gitignore_line_that_is_no_pattern_hides_nothing_and_spoils_no_other(user):
    user.has({".gitignore": "bin\\\n*.log\n", "a.py": "", "a.log": ""})
    assert Workspace(user.cwd).listing() == [".gitignore", "a.py"]


def test_the_projects_own_path_in_a_command_names_no_secret_file(user):
    user.has({".env": "A=1\n"})
    workspace = Workspace(user.cwd)
    assert secret_files_named_in("cd . && pytest", workspace) == []
    assert secret_files_named_in("cd ./ && cat .env", workspace) == [".env"]


def test_git_stays_read_only_among_many_secret_files(user):
    user.has({f"service{number}/.env": "A=1\n" for number in range(300)}, git=True)
    told(user, "python -c \"open('.g' + 'it/config', 'w')\"")
    assert user.reads(".git/config")


@pytest.mark.parametrize("name", ["会議\u3000メモ.txt", "at 9.41\u202fAM.txt", "a\u00a0b.txt", "می\u200cروم.txt"])
def test_a_name_may_have_the_spaces_of_any_script(user, name):
    user.has({name: "old\n"}, git=True)
    model = user.script(planner=writing(name), executor=[call("search", pattern="old"), edit(name, ("old", "new"))])
    assert user.asks("fix the notes").json["files"] == [name] and user.reads(name) == "new\n"
    assert f"{name}:1" in model.asked("executor")[1].last


def test_a_project_whose_path_is_not_utf8_is_worked_on_and_undone(user, monkeypatch):
    user.cwd /= os.fsdecode(b"caf\xe9")
    user.has({"calc.py": BAD, "test_calc.py": TEST}, git=True)
    monkeypatch.chdir(user.cwd)
    user.script(planner=writing("calc.py"), executor=[command("pwd"), FIX])
    out = user.asks("fix add")
    assert out.verdict == (0, True) and out.json["workspace"] == str(user.cwd) and user.verifies().verdict == (0, True)
    assert [user.types(word).code for word in ("runs", "show", "diff", "undo")] == [0] * 4
    assert user.reads("calc.py") == BAD
