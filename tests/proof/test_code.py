"""What counts as code, and what in it can be broken."""

import pytest

from cli_engineer.proof.mutation.mutants import mutants_in
from cli_engineer.proof.source import SourceFile, changed_places

TYPE_SWITCH = (
    "package a\nfunc F(v any) int {\n\tswitch x := v.(type) {\n\tcase int:\n\t\treturn x + 1\n\t}\n\treturn 0\n}\n"
)


@pytest.mark.parametrize(("path", "line", "is_code"), [("a.js", '"use client";', True), ("a.py", '"Words."', False)])
def test_a_string_on_its_own_is_code_except_in_python(path, line, is_code):
    assert (SourceFile(path, f"{line}\nf()\n").tokens != SourceFile(path, "f()\n").tokens) == is_code


def test_code_inside_a_type_switch_can_be_broken():
    old = SourceFile("a.go", TYPE_SWITCH.replace("x + 1", "x"))
    mutants = mutants_in(changed_places(old, SourceFile("a.go", TYPE_SWITCH)))
    assert any("x - 1" in fault.text for fault in mutants)
