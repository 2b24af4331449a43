import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.replies import hunks

from cli_engineer.artifacts.edits.hunks import apply_hunks
from cli_engineer.artifacts.edits.matching import rewrite
from cli_engineer.errors import Refusal
from cli_engineer.workspace.textfile import TextFile


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("all:\n\techo a\n", "    echo a", "    echo b\n    echo c", "all:\n\techo b\n\techo c\n"),
        (
            "if a:\n\tif b:\n\t\tx\n",
            "    if b:\n        x",
            "    if b:\n        if c:\n            x",
            "if a:\n\tif b:\n\t\tif c:\n\t\t\tx\n",
        ),
        (
            "class A:\n    def f():\n        x\n",
            "def f():\n    x",
            "def f():\n    y\n\ndef g():\n    z",
            "class A:\n    def f():\n        y\n\n    def g():\n        z\n",
        ),
        ("a  \nb\n", "a\nb", "a\nc", "a  \nc\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\n"),
        ("a\nb", "b", "c\nd", "a\nc\nd"),
        ("x = 1\nx = 10\n", "x = 1", "x = 2", "x = 2\nx = 10\n"),
        ("f(a, old, b)\n", "old", "new", "f(a, new, b)\n"),
        ("a\x0cb\u2028c\nd\n", "d", "e", "a\x0cb\u2028c\ne\n"),
        ("s = 0\n", "s = 0", r's = r"\1\g<0>"  # $$ $& {0}', 's = r"\\1\\g<0>"  # $$ $& {0}\n'),
        ("Install\n=======\ntext\n", "Install\n=======", "Setting\n=======", "Setting\n=======\ntext\n"),
    ],
)
def test_an_edit_lands_exactly(before, old, new, after):
    assert apply_hunks(before, hunks((old, new))) == after


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (hunks(("    return 0", "    return 1")), "lines 2, 4"),
        (hunks(("def bee():\n    return 0", "x")), r"3\| def b\(\):"),
        (hunks(("def a():", "def c():"), ("absent", "x")), "None of the 2 changes was made. Change 2"),
        (hunks(("ef a", "x")), "not in the file"),
        (hunks(("", "x")), "empty"),
        (hunks(("def a():", "def c():\n=======")), "more than one ======="),
        ("<<<<<<< SEARCH\ndef a():\n=======\nx\n+++++++ REPLACE\n", "out of place"),
        ("<<<<<<< SEARCH\ndef a():\n=======\nx\n", "incomplete"),
    ],
)
def test_doubt_is_refused_with_the_reason(body, told):
    with pytest.raises(Refusal, match=told):
        apply_hunks("def a():\n    return 0\ndef b():\n    return 0\n", body)


def test_a_rewrite_keeps_line_ends_and_a_missing_last_one():
    assert rewrite("a\r\nb\nc", "a\nb\nnew\nc\n") == "a\r\nb\nnew\nc"


def test_a_character_that_the_encoding_lacks_is_refused():
    with pytest.raises(Refusal, match="cp1252"):
        TextFile.decode(b"# coding: cp1252\ncaf\xe9\n").encode("日本")


def test_a_file_that_would_not_get_its_own_bytes_back_is_read_but_not_written():
    file = TextFile.decode(codecs.BOM_UTF16_BE + "x = 1\n".encode("utf-16-be"))
    with pytest.raises(Refusal, match="would change other bytes"):
        file.encode(file.text)
    assert file.text == "x = 1\n"


FORMS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (b"", "utf-16-le"),
    (b"", "cp1252"),
]
ENDS = st.sampled_from(["\n", "\r\n", "\r"])
LINES = st.lists(st.tuples(st.text("ab \té;\x0c", min_size=1, max_size=8), ENDS).map("".join), max_size=6).map("".join)


@given(
    LINES,
    ENDS,
    LINES,
    st.booleans(),
    st.sampled_from(FORMS),
    st.sampled_from(["value = 1", "  value = 1", "value  =  1"]),
)
def test_an_edit_changes_no_byte_outside_its_match(above, end, below, is_terminated, form, search):
    bom, encoding = form
    rest = end + below if is_terminated else (end + below).rstrip("\r\n")
    file = TextFile.decode(bom + f"{above}\tvalue = 1{rest}".encode(encoding))
    replacement = search.partition("v")[0] + "value = 2"
    assert file.encode(
        apply_hunks(file.text, hunks((search, replacement)))
    ) == bom + f"{above}\tvalue = 2{rest}".encode(encoding)


def test_an_edit_never_starts_inside_a_name_with_an_underscore():
    with pytest.raises(Refusal):
        apply_hunks("user_cache = {}\n", hunks(("_cache = {}", "_cache = []")))
    assert apply_hunks("self._cache = {}\n", hunks(("_cache = {}", "_cache = []"))) == "self._cache = []\n"
