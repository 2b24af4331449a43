"""Takes apart the names of tests, such as `tests/test_calc.py::TestAdd::test_small[1-2]`."""

import re
from collections.abc import Sequence


def file_of(test: str) -> str:
    """`tests/test_calc.py::test_add` is in `tests/test_calc.py`."""
    return test.partition("::")[0]


def subject_of(test: str) -> str:
    """`tests/test_calc.py::test_add` is about `calc`. So is the file `calc.py`."""
    name = file_of(test).rpartition("/")[2]
    stem = name.partition(".")[0]
    return re.sub(r"^test_?|_?([Tt]ests?|spec)$", "", stem)


def own_name_of(test: str) -> str:
    """What stays the same when a test is moved to another file or class: `test_small[1-2]`."""
    before_parameters, bracket, parameters = test.partition("[")
    return before_parameters.rpartition("::")[2] + bracket + parameters


def function_of(test: str) -> str:
    """The name without a parameter or a subtest: `test_small`."""
    return re.sub(r"\[.*|(?<=\w)/\S*$", "", own_name_of(test), flags=re.DOTALL)


def is_within(test: str, whole: str) -> bool:
    """Whether `whole` is this test, or a folder, file, class or group that holds it."""
    whole = whole.removeprefix("./").rstrip("/")
    return whole in (".", test) or test.startswith((f"{whole}::", f"{whole}/", f"{whole}["))


def is_meant_by(test: str, name: str) -> bool:
    """Whether a model that wrote `name` meant this test. It may have left out the folder, the file or the class."""
    name = name.strip().replace(" > ", "::")
    endings = [test[found.end() :] for found in re.finditer(r"^|/|::", test)]
    if name and any(is_within(ending, name) for ending in endings):
        return True
    is_in_that_file = "::" in name and is_meant_by(file_of(test), file_of(name))
    return is_in_that_file and function_of(test) == own_name_of(name)


def location_of(tests: Sequence[str]) -> str | None:
    """The file of the first of them, if its name tells that."""
    return file_of(tests[0]) if tests and "::" in tests[0] else None
