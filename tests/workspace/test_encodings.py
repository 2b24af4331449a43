"""Text is read as its file declares, or else as Unicode. Nothing is guessed, and no untouched byte changes."""

import pytest
from support.replies import ONE, WHOLE, block, edit

from cli_engineer import ArtifactManager

JAPANESE = "合計を表示する\n"


@pytest.fixture
def applies(user, tmp_path):
    def applies(files, reply):
        user.has(files)
        return [rejection.reason for rejection in ArtifactManager(user.cwd, tmp_path / "records").apply(reply)]

    return applies


@pytest.mark.parametrize(
    ("name", "heading", "encoding"),
    [
        ("m.py", "#!/usr/bin/env python\n# -*- coding: latin-1 -*-\n", "latin-1"),
        ("m.xml", '<?xml version="1.0" encoding="ISO-8859-1"?>\n', "latin-1"),
        ("m.html", '<!doctype html>\n<meta charset="windows-1252">\n', "cp1252"),
        ("m.xml", '<?xml version="1.0" encoding="utf-16"?>\n', "utf-8"),
        ("m.py", 'open("f", encoding="latin-1")\n', "utf-8"),
        ("m.py", "# coding: nonsense\n", "utf-8"),
    ],
)
def test_a_file_is_written_in_the_encoding_that_it_declares(user, applies, name, heading, encoding):
    assert not applies({name: f"{heading}x = 'tea'\n"}, edit(name, ("'tea'", "'café'")))
    assert (user.cwd / name).read_bytes() == f"{heading}x = 'café'\n".encode(encoding)


def test_so_is_a_new_one(user, applies):
    assert not applies({}, block("m.py", "# coding: latin-1\nx = 'é'\n"))
    assert (user.cwd / "m.py").read_bytes().endswith(b"'\xe9'\n")


def test_bytes_of_an_unnamed_encoding_stay_and_no_utf8_is_mixed_in(user, applies):
    old = f"// {JAPANESE}int n = 1;\n".encode("shift_jis")
    [reason] = applies({"m.c": old}, edit("m.c", ("int n = 1;", "int n = 2; // é")))
    assert "not UTF-8 and names no encoding" in reason and not applies({}, edit("m.c", ("n = 1;", "n = 2;")))
    assert (user.cwd / "m.c").read_bytes() == old.replace(b"1;", b"2;")


@pytest.mark.parametrize("leaves", ['action="delete"', 'action="move" to="n.txt"'])
def test_a_move_keeps_the_line_ends_however_it_is_written(user, applies, leaves):
    reply = f'<artifact filename="m.txt" {leaves}/>\n' + block("n.txt", "one\ntwo\nthree\n") + block("o.txt", "new\n")
    assert not applies({"m.txt": b"\xef\xbb\xbfone\r\ntwo\r\n"}, reply)
    assert [(user.cwd / name).read_bytes() for name in ("n.txt", "o.txt")] == [
        b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n",
        b"new\n",
    ]


def test_a_specification_in_another_encoding_is_refused_with_its_line(user):
    user.has({"spec.txt": f"Title\n{JAPANESE}".encode("shift_jis")})
    out = user.builds("--spec", "spec.txt")
    assert out.code == 2 and "Line 2 of spec.txt is not UTF-8. Save it as UTF-8." in out.err


@pytest.mark.parametrize("rules", [b"Cents.\r\n" + "No tabs.\r\n".encode("utf-16-le"), JAPANESE.encode("shift_jis")])
@pytest.mark.parametrize("name", ["AGENTS.md", "sub/AGENTS.md"])
def test_rules_that_cannot_be_read_are_named(user, rules, name):
    user.has({name: rules, "old.py": ""})
    user.script(planner=ONE, executor=[block("sub/a.py", "x = 1\n"), block("sub/a.py", "x = 1\n"), WHOLE])
    assert f"The rules in {name} do not reach the model as written" in user.asks("add a.py").err


def test_a_stray_byte_in_a_line_that_does_not_concern_us_stops_nothing(user):
    user.has({".env": b"# caf\xe9\nA=1\n", "config.toml": b"# caf\xe9\n[cli-engineer]\njobs = 3\n"})
    assert user.types("runs").code == 0
    user.has({"config.toml": b'[cli-engineer]\ncheck = "caf\xe9"\n'})
    assert "is not UTF-8" in user.types("runs").err
