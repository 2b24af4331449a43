"""What counts as code."""

import pytest

from cli_engineer.proof.source import SourceFile


@pytest.mark.parametrize(("path", "line", "is_code"), [("a.js", '"use client";', True), ("a.py", '"Words."', False)])
def test_a_string_on_its_own_is_code_except_in_python(path, line, is_code):
    assert (SourceFile(path, f"{line}\nf()\n").tokens != SourceFile(path, "f()\n").tokens) == is_code
