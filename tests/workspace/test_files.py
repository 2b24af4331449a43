"""Which files a workspace shows, and what they define."""

import pytest

from cli_engineer.workspace.files import Workspace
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
