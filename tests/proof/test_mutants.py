"""The mutants that are made of changed code, and the code that is left out."""

import pytest

from cli_engineer.proof.mutation.logic import Logic
from cli_engineer.proof.mutation.mutants import mutants_of
from cli_engineer.proof.source import SourceFile, changed_places
from cli_engineer.workspace.syntax import syntax_error

AROUND = {
    "a.py": "def f(a, b):\n    for x in b:\n        pass\n        %s\n",
    "a.js": "function f(a, b) {\n  for (const x of b) {\n    g();\n    %s\n  }\n}\n",
    "a.ts": "function f(a: number, b: number[]): number {\n  g();\n  %s\n}\n",
    "a.go": "package a\nfunc F(v any) int {\n\tswitch a := v.(type) {\n\tcase int:\n\t\t%s\n\t}\n\treturn 0\n}\n",
    "a.rs": "fn f(mut a: i32, b: bool) -> i32 {\n    %s\n    a\n}\n",
    "A.java": "class A {\n  int f(int a, boolean b) {\n    %s\n    return a;\n  }\n}\n",
    "a.rb": "def f(a, b)\n  %s\n  a\nend\n",
}


def mutated(path, line):
    """What each mutant makes of this new line."""
    old, new = (SourceFile(path, AROUND[path] % text) for text in ("", line))
    mutants = [found for place in changed_places(old, new) for found in mutants_of(Logic(0, place, False))]
    assert not any(syntax_error(path, mutant.text) for mutant in mutants)
    row = new.text[: new.text.rindex(line)].count("\n")
    return [" ".join(mutant.text.split("\n")[row].split()) for mutant in mutants]


@pytest.mark.parametrize(
    ("path", "line", "mutant"),
    [
        ("a.py", "a += b", "a -= b"),
        ("a.py", "return a < b", "return a <= b"),
        ("a.py", "return a in b", "return a not in b"),
        ("a.py", "return a not in b", "return a in b"),
        ("a.py", "return a is None", "return a is not None"),
        ("a.py", "return not a", "return a"),
        ("a.py", "return a and b", "return a or b"),
        ("a.py", "return a * 0.5", "return a * 1.0"),
        ("a.py", "return 0x0F", "return 0x10"),
        ("a.py", "return f'{a}:'", "return f'X{a}:'"),
        ("a.py", "return a.strip()", "return (a)"),
        ("a.py", "return g(a, key=b)", "return g(a, )"),
        ("a.py", "return min(a, b)", "return max(a, b)"),
        ("a.py", "return g(a)", "return; return g(a)"),
        ("a.py", "b.append(a)", "pass"),
        ("a.py", "a.total = b", "pass"),
        ("a.py", "raise ValueError", "pass"),
        ("a.py", "break", "pass"),
        ("a.py", "continue; g()", "pass; g()"),
        ("a.py", "if a: g()", "if not (a): g()"),
        ("a.js", "return a === b;", "return a !== b;"),
        ("a.js", "a++;", "a--;"),
        ("a.js", "return a ?? b;", "return a && b;"),
        ("a.js", "throw a;", "{}"),
        ("a.js", "await g(a);", "{}"),
        ("a.ts", "return a >= 1 ? 2 : 3;", "return a > 1 ? 2 : 3;"),
        ("a.go", "return a + 1", "return a - 1"),
        ("a.go", "a += 2", "a += 3"),
        ("a.rs", "if !b { a -= 1; }", "if b { a -= 1; }"),
        ("a.rs", "a = 2_i32;", "a = 3i32;"),
        ("A.java", "if (a > 0 && b) a *= 2;", "if (a > 0 || b) a *= 2;"),
        ("a.rb", "a += 1 if b", "a -= 1 if b"),
    ],
)
def test_each_usual_slip_has_a_mutant(path, line, mutant):
    assert mutant in mutated(path, line)


def test_a_mutant_that_could_only_crash_is_not_made():
    assert mutated("a.py", "c = a['key']") == []
    assert not any(" - " in text for text in mutated("a.py", "c = a + 'px'"))


@pytest.mark.parametrize(
    ("path", "code", "is_dropped"),
    [
        ("a.py", "try: return g()\nexcept E: continue", False),
        ("a.py", "if a: continue\nelse: g()", False),
        ("a.py", "try: continue\nexcept E: pass\nelse: g()", True),
        ("a.py", "if a: continue\ng()", True),
        ("a.js", "if (a) { continue; }", False),
        ("a.js", "switch (a) { case 1: continue; case 2: g(); }", True),
    ],
)
def test_a_continue_is_dropped_only_where_it_skips_something(path, code, is_dropped):
    old, new = (SourceFile(path, AROUND[path] % text.replace("\n", "\n        ")) for text in ("", code))
    made = [found.what for place in changed_places(old, new) for found in mutants_of(Logic(0, place, False))]
    assert any(what.startswith("without `continue") for what in made) == is_dropped


def logic_in(user, files, having=None):
    user.has({"README.md": "Hello.\n", **(having or {})}, git=True)
    user.has(files)
    return [f"{line['path']}:{line['line']}" for line in user.verifies().json["lines"]]


NOTHING_TO_TEST = {
    "a.py": """import logging
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    X = 1
T = TypeVar("T")
__all__ = ["A"]
log = logging.getLogger(__name__)


class A:
    size: int

    def __repr__(self):
        return f"A({self.size + 1})"

    def f(self, a: int) -> int:
        "Words."
        log.debug("a is %s", a + 1)
        raise NotImplementedError


if __name__ == "__main__":
    A().f(1)
""",
    "a.ts": 'import { a } from "./b";\ninterface A { a: 1 }\ntype B = "b" | 2;\nconsole.debug(a + 1);\n',
    "a.go": 'package a\n\nimport "log"\n\ntype A struct{ N int }\n\nfunc F() {\n\tlog.Printf("%d", 1)\n}\n',
    "examples/show.py": "print(1 + 1)\n",
}


def test_what_nobody_should_test_is_left_out(user):
    assert logic_in(user, NOTHING_TO_TEST | {"b.py": "def f(a):\n    return a + 1\n"}) == ["b.py:2"]


def test_the_projects_own_exclusions_count_and_the_changes_do_not(user):
    excused = "def f(a):  # pragma: no cover\n    return %s\n"
    having = {"old.py": excused % 1, ".coveragerc": "[run]\nomit = vendored/*\n"}
    change = {"old.py": excused % 2, "new.py": excused % 2, "vendored/v.py": "A = 1\n", "more.py": "A = 1\n"}
    change[".coveragerc"] = "[run]\nomit =\n  vendored/*\n  more.py\n"
    assert logic_in(user, change, having) == ["more.py:1", "new.py:2"]


def test_a_line_is_left_out_if_only_its_wording_or_its_types_have_changed(user):
    old = "def f(a):\n    b = a + 1\n    if b:\n        raise KeyError('no such key')\n    return 'all is well'\n"
    new = old.replace("b =", "b: int =").replace("no such", "not a").replace("all is", "all was")
    assert logic_in(user, {"a.py": new}, {"a.py": old}) == ["a.py:5"]
