"""Edit tools, diffs, patch envelopes and moves land through the same checks as blocks."""

import unicodedata

import pytest
from support.replies import BAD, FENCE, FIX, GOOD, block, call, edit, writing

HUNK = " def add(a, b):\n-    return a - b\n+    return a + b\n"
DIFF = f"--- a/calc.py\n+++ b/calc.py\n@@ -7,9 +7,9 @@\n{HUNK}"
ENVELOPE = f"*** Begin Patch\n*** Update File: calc.py\n@@\n{HUNK}*** End Patch\n"


def move(source, target):
    return f'<artifact filename="{source}" action="move" to="{target}"></artifact>\n'


def answers(user, *replies):
    """What the model is told after each reply, in a step that may end without a change."""
    model = user.script(planner=writing("calc.py"), executor=[*replies, "NO CHANGE NEEDED"])
    user.asks("change it", "--max-iterations", "1")
    return [request.last for request in model.asked("executor")[1:]]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "reply",
    [
        call("edit_file", path="calc.py", old="a - b", new="a + b"),
        call("write_file", path="calc.py", content=GOOD),
        f"Here is the fix.\n{FENCE}diff\n{DIFF}{FENCE}\n",
        block("calc.py", DIFF, ' action="edit"'),
        ENVELOPE,
    ],
)
def test_each_form_makes_the_same_edit_and_can_be_undone(user, reply, line_end):
    user.has({"calc.py": BAD.replace("\n", line_end)})
    answers(user, reply)
    assert (user.cwd / "calc.py").read_bytes() == GOOD.replace("\n", line_end).encode()
    assert user.types("undo").code == 0 and user.reads("calc.py") == BAD


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (call("edit_file", path="calc.py", old="b", new="c"), "matches at lines 1, 2"),
        (call("edit_file", path="calc.py", old="a / b", new="a + b"), "calc.py was not written"),
        (call("edit_file", path="calc.py", old="a - b", new="a + (b"), "calc.py was not written"),
        (call("write_file", path="../calc.py", content=GOOD), "was not written"),
        (ENVELOPE.replace("a - b", "a / b"), "calc.py was not written"),
        (ENVELOPE.removesuffix("*** End Patch\n"), "End Patch"),
    ],
)
def test_a_slip_is_explained_and_changes_nothing(user, reply, told):
    user.has({"calc.py": BAD})
    assert told in answers(user, reply)[0] and user.reads("calc.py") == BAD
    assert not (user.cwd.parent / "calc.py").exists()


def test_an_envelope_adds_deletes_and_moves(user):
    user.has({"calc.py": BAD, "old.txt": "x\n"})
    others = "*** Add File: new.txt\n+hello\n*** Delete File: old.txt\n*** End Patch"
    envelope = ENVELOPE.replace("@@", "*** Move to: sums.py\n@@").replace("*** End Patch", others)
    answers(user, call("read_file", path="old.txt"), envelope)
    assert {path.name: path.read_text() for path in user.cwd.glob("*.*")} == {"sums.py": GOOD, "new.txt": "hello\n"}


def test_a_diff_that_only_tells_of_an_edit_or_is_a_files_content_is_not_applied(user):
    user.has({"calc.py": BAD})
    assert answers(user, f"{FIX}{block('fix.patch', DIFF)}That is:\n{FENCE}diff\n{DIFF}{FENCE}\n") == []
    assert (user.reads("calc.py"), user.reads("fix.patch")) == (GOOD, DIFF)


def test_a_move_keeps_the_bytes_and_the_mode(user):
    content = b"\x00\xff\r\nnot text"
    user.has({"tool.bin": content})
    (user.cwd / "tool.bin").chmod(0o755)
    answers(user, move("tool.bin", "bin/tool"))
    moved = user.cwd / "bin/tool"
    assert (moved.read_bytes(), moved.stat().st_mode & 0o777) == (content, 0o755)
    assert not (user.cwd / "tool.bin").exists()
    assert user.types("undo").code == 0 and (user.cwd / "tool.bin").read_bytes() == content and not moved.exists()


@pytest.mark.parametrize(
    "reply",
    [
        move("calc.py", "taken.py"),
        move("calc.py", "../sums.py"),
        move("calc.py", "sums.py") + edit("sums.py", ("no such line", "x")),
    ],
)
def test_a_move_is_all_or_nothing(user, reply):
    files = {"calc.py": BAD, "taken.py": "y = 2\n"}
    user.has(files)
    assert "was not written" in answers(user, reply)[0]
    assert {path.name: path.read_text() for path in user.cwd.glob("*.*")} == files


def test_look_alike_quotes_match_and_the_files_own_are_kept(user):
    user.has({"note.md": "It\u2019s \u201cready\u201d on Monday.\n"})
    answers(user, call("edit_file", path="note.md", old='It\'s "ready" on Monday', new='It\'s "ready" on Friday'))
    assert user.reads("note.md") == "It\u2019s \u201cready\u201d on Friday.\n"


def test_a_name_that_is_stored_decomposed_is_the_same_file(user):
    stored = unicodedata.normalize("NFD", "résumé.md")
    user.has({stored: "Old.\n"})
    answers(user, call("edit_file", path="résumé.md", old="Old", new="New"))
    assert {path.name: path.read_text() for path in user.cwd.glob("*.md")} == {stored: "New.\n"}
