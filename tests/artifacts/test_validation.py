"""Blocks from a reply to the disk, with the ArtifactManager on its own."""

import hashlib
import json
import os

import pytest
from support.replies import block, delete, edit, hunks

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.edits.blocks import parse
from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.artifacts.edits.validation import BlockValidator
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import EventBus
from cli_engineer.core.secrets import Secrets
from cli_engineer.workspace.context.excerpts import OpenFile
from cli_engineer.workspace.files import Workspace

TWENTY = "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(20))
SCRIPT = "".join(f"function f{n}() {{\n  return {n};\n}}\n" for n in range(8))


class Desk:
    def __init__(self, tmp_path):
        self.root, self.run_dir, self.seen = tmp_path / "project", tmp_path / "run", FilesSeen()
        self.root.mkdir()
        self.artifacts = ArtifactManager(Workspace(self.root, Secrets(["dummy-4711-dummy"])), self.run_dir)

    def has(self, name, text, seen=True):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())
        if seen:
            file = OpenFile(self.artifacts.workspace, name)
            shown = file.excerpt([file.whole], 10**6)
            self.seen.add(shown.file_reads)
            return shown.text
        return None

    def send(self, reply, **options):
        """Returns the reasons for what was refused."""
        checked = BlockValidator(self.artifacts.workspace, self.artifacts.store, self.seen, **options).validate(
            parse(reply).blocks
        )
        self.artifacts.applier.apply(EventBus().span(), checked.changes, Author("1", 1))
        self.seen.add(checked.sights)
        return "\n".join(rejection.reason for rejection in checked.rejections)

    def text(self, name):
        return (self.root / name).read_bytes().decode()


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_the_manifest_is_true_after_every_write(desk):
    desk.has("old.txt", "old\n")
    for reply in (
        block("a.py", "x = 1\n"),
        block("b/c.md", "é\n"),
        edit("a.py", ("x = 1", "x = 22")),
        delete("old.txt"),
    ):
        assert not desk.send(reply)
        manifest = json.loads((desk.run_dir / "manifest.json").read_text())
        on_disk = {path: (desk.root / path).read_bytes() for path in ("a.py", "b/c.md") if (desk.root / path).exists()}
        listed = {entry["path"]: (entry["sha256"], entry["size"]) for entry in manifest["artifacts"]}
        assert listed == {path: (hashlib.sha256(data).hexdigest(), len(data)) for path, data in on_disk.items()}
    assert (manifest["version"], manifest["deleted"], manifest["artifacts"][0]["type"]) == (1, ["old.txt"], "python")


@pytest.mark.parametrize(
    "name", ["../x", "a/../../x", "{outside}/x", "out/x", ".git/hooks/x", "sub/.GIT/x", "~/x", "", "n" * 300]
)
def test_writes_cannot_leave_the_workspace(desk, tmp_path, name):
    (desk.root / "out").symlink_to(tmp_path)
    assert desk.send(block(name.format(outside=tmp_path), "x\n"))
    assert not list(tmp_path.rglob("x")) and not desk.artifacts.log.changes


@pytest.mark.parametrize(
    ("name", "before", "reply", "told"),
    [
        ("m.py", TWENTY, block("m.py", "def f0():\n    return 1\n# ... other functions stay as they are\n"), "f1, f10"),
        ("m.py", TWENTY, block("m.py", "def f0():\n    return 1\n"), "would drop f1, f10"),
        ("m.py", TWENTY, block("m.py", TWENTY.partition("def f18")[0]), "would drop f18, f19"),
        ("m.py", TWENTY, edit("m.py", (TWENTY.partition("def f3")[0].strip(), "# rest unchanged")), "f0, f1, f2"),
        ("m.js", SCRIPT, block("m.js", "function f0() {}\n/* existing code here */\n", ' force="true"'), "real code"),
        ("m.rb", "def a\nend\ndef b\nend\n", block("m.rb", "def a\nend\n"), "would drop b"),
        ("m.css", "a { top: 0 }\n" * 20, block("m.css", "a { top: 1px }\n"), "1 of the file's 20 lines"),
        ("m.py", "def add(): ...\n", block("m.py", "def mul(): ...\n"), "would drop add"),
        ("m.py", "def f():\n    return 1\n", block("m.py", "def f():\n    pass  # unchanged\n"), "real code"),
        ("m.css", "a { top: 0 }\n", block("m.css", "/* ... existing styles ... */\nb {\n  top: 0\n}\n"), "real code"),
        ("m.py", "a = 1\nb = 2\nc = 3\n", block("m.py", "a = 2\n# Rest of the body\n"), "real code"),
        ("m.py", "a = 1\nb = 2\n", block("m.py", "a = 2\n# ... rest unchanged\n", ' force="true"'), "real code"),
        ("r.sh", "echo a\n", block("r.sh", "# r.sh\n" + hunks(("echo a", "echo b"))), "edit markers"),
        ("a.html", "<p>a\n", edit("a.html", ("<p>a", "<p>b\n=======")), "more than one"),
        ("todo.txt", "milk\n", block("todo.txt", ""), "empty the file"),
        ("m.py", "x = 1\n", block("m.py", "def f(:\n"), "Syntax error, line 1"),
        ("m.json", "{}\n", block("m.json", "{,}\n"), "Syntax error"),
        ("m.go", "package m\n", block("m.go", "package m\nfunc f( {\n"), "line 2"),
        ("m.py", "x = 1\n", block("m.py", "x = 2\n") + edit("m.py", ("absent", "y")), "not in the file"),
    ],
)
def test_a_change_that_would_lose_or_break_code_leaves_the_file_alone(desk, name, before, reply, told):
    desk.has(name, before)
    assert told in desk.send(reply)
    assert desk.text(name) == before


@pytest.mark.parametrize(
    ("reply", "intent"),
    [
        (block("m.py", "def f0(): ...\n", ' force="true"'), ""),
        (block("m.py", TWENTY.replace("f7", "seven")), ""),
        (block("m.py", TWENTY.partition("def f19")[0]), "remove f19"),
        (block("m.py", "from n import *\n") + block("n.py", TWENTY), ""),
        (block("m.py", ""), "empty m.py"),
        (block("m.py", TWENTY + "# the rest of the world imports these\n"), ""),
    ],
    ids=["forced", "renamed", "named", "moved", "emptied", "innocent-comment"],
)
def test_a_deliberate_removal_gets_through(desk, reply, intent):
    desk.has("m.py", TWENTY)
    assert not desk.send(reply, intent=intent)
    assert desk.text("m.py") != TWENTY


def test_an_unseen_file_is_shown_before_it_may_be_replaced(desk):
    desk.has("util.py", "KEEP = 1\n", seen=False)
    assert "KEEP = 1" in desk.send(block("util.py", "x = 1\n"))
    assert not desk.send(block("util.py", "KEEP = 1\nx = 1\n"))


def test_a_file_that_changed_since_it_was_seen_is_not_replaced_or_deleted(desk):
    for reply in (block("m.py", "x = 1\n"), delete("m.py")):
        desk.seen.forget()
        desk.has("m.py", "x = 0\n")
        desk.has("m.py", "x = 0\nMINE = 1\n", seen=False)
        assert "changed since" in desk.send(reply, planned=["m.py"])
        assert "MINE" in desk.text("m.py")


def test_entities_are_decoded_only_on_evidence(desk):
    desk.send(block("m.py", "ok = 1 &lt; 2\n") + block("i.html", "R&amp;D &lt;3\n") + block("e.py", 'A = "&amp;"\n'))
    assert [desk.text(name) for name in ("m.py", "i.html", "e.py")] == [
        "ok = 1 < 2\n",
        "R&amp;D &lt;3\n",
        'A = "&amp;"\n',
    ]


def test_a_shortened_name_finds_its_one_file(desk):
    desk.has("src/ui/view.py", "a = 1\n")
    assert not desk.send(edit("view.py", ("a = 1", "a = 2")))
    assert list(desk.artifacts.log.state) == ["src/ui/view.py"]
    desk.has("old/view.py", "a = 2\n")
    assert "old/view.py, src/ui/view.py" in desk.send(edit("view.py", ("a = 2", "a = 3")))


def test_modes_links_boms_and_line_ends_survive(desk):
    desk.has("run.sh", "\ufeffecho a\r\n")
    (desk.root / "run.sh").chmod(0o751)
    (desk.root / "alias.sh").symlink_to("run.sh")
    assert not desk.send(block("alias.sh", "echo b\necho c\n"))
    assert (desk.root / "alias.sh").is_symlink() and (desk.root / "run.sh").stat().st_mode & 0o777 == 0o751
    assert desk.text("run.sh") == "\ufeffecho b\r\necho c\r\n"
    assert not desk.send(delete("alias.sh"))
    assert os.listdir(desk.root) == ["run.sh"]


@pytest.mark.parametrize("secret", ["dummy-4711-dummy", "sk-proj-abcdefghij0123456789abcd"])
def test_a_mask_is_never_written_to_a_file(desk, secret):
    shown = desk.has("settings.json", f'{{"key": "{secret}", "n": 1}}\n').split("\n")[1]
    assert secret not in shown
    assert not desk.send(block("settings.json", shown.replace('"n": 1', '"n": 2') + "\n"))
    assert desk.text("settings.json") == f'{{"key": "{secret}", "n": 2}}\n'
    assert "stands for a secret" in desk.send(block("copy.json", shown + "\n"))


def test_an_oversized_file_is_refused_by_name(desk):
    desk.has("big.txt", "x\n" * 1_500_000, seen=False)
    assert "big.txt is 3.0 MB; the limit is 2 MB" in desk.send(edit("big.txt", ("x", "y")))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# remainder of teh division\nx = 1\n", "# remainder of the division\nx = 1\n"),
        ("x = 1\ny = 2\n", "# Empty input is returned unchanged\nx, y = 1, 2\n"),
    ],
)
def test_an_honest_comment_is_no_placeholder(desk, before, after):
    desk.has("m.py", before)
    assert not desk.send(block("m.py", after)) and (desk.root / "m.py").read_text() == after
