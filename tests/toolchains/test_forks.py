"""A fork gives loaded functions a mutant's code, and refuses where that would not be the same as loading it."""

import gc
from types import FunctionType

import pytest

from cli_engineer.toolchains.python.scripts.cli_engineer_forks import Module

SOURCE = """from __future__ import annotations

import functools

LIMIT = 10


def size(n):
    return n + 1


first_size = size


@functools.cache
def size(n: Unknown):
    def inner(m: Unknown):
        return m * 2

    return inner(n)


class Box:
    def area(self):
        total = 3
        return total


def answers():
    return first_size(3), size(3), Box().area(), LIMIT"""


@pytest.fixture(params=["\n", "\r\n"], ids=["LF", "CRLF"])
def answers_with(request, tmp_path):
    """Gives the module's answers once its loaded functions have a mutant's code."""
    path = tmp_path / "sizes.py"
    path.write_text(SOURCE, newline=request.param)
    names = {}
    exec(compile(path.read_bytes(), str(path), "exec"), names)
    functions = [found for found in gc.get_objects() if type(found) is FunctionType and found.__globals__ is names]

    def mutate(old, new):
        mutant = SOURCE.replace(old, new).replace("\n", request.param)
        for function, code in Module(str(path), functions).swaps_for(mutant):
            function.__code__ = code
        return names["answers"]()

    return mutate


@pytest.mark.parametrize(
    ("old", "new", "answers"),
    [
        ("n + 1", "n - 1", (2, 6, 3, 10)),
        ("m * 2", "m * 3", (4, 9, 3, 10)),
        ("total = 3\n", "total = 3\n        total += 4\n", (4, 6, 7, 10)),
        ("return n + 1\n", "return n + 1\n    n += 1\n", (4, 6, 3, 10)),
        ("total = 3\n        return total", "pass", (4, 6, None, 10)),
        ("area(), LIMIT", "area()", (4, 6, 3)),
    ],
)
def test_only_the_mutated_function_changes(answers_with, old, new, answers):
    assert answers_with(old, new) == answers


@pytest.mark.parametrize(
    ("old", "new"), [("LIMIT = 10", "LIMIT = 11"), ("@functools.cache\n", ""), ("(self)", "(self, n=1)")]
)
def test_a_mutant_of_what_runs_on_loading_is_refused(answers_with, old, new):
    with pytest.raises(ValueError, match="while the module is loaded"):
        answers_with(old, new)
