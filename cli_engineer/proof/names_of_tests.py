"""Takes apart the names that runners give to tests, such as `tests/test_calc.py::test_add[1-2]`."""

import re


def file_of(test: str) -> str:
    """`tests/test_calc.py::test_add` is in `tests/test_calc.py`."""
    return test.partition("::")[0]


def subject_of(test: str) -> str:
    """`tests/test_calc.py::test_add` is about `calc`. So is the file `calc.py`."""
    name = file_of(test).rpartition("/")[2]
    stem = name.partition(".")[0]
    return re.sub(r"^test_?|_?[Tt]ests?$", "", stem)


def function_of(test: str) -> str:
    """`test_calc.py::test_add[1-2]` and `tests.CalcTest.test_add` both name `test_add`."""
    name = test.partition("[")[0]
    if "::" in name or name.endswith(".py"):
        return name.rpartition("::")[2]
    return name.rpartition(".")[2]
