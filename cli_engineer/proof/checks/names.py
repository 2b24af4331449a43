"""Takes apart the names of tests, such as `tests/test_calc.py::TestAdd::test_small[1-2]`, and matches them up."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from cli_engineer.core.records.checks import CheckResult

_MAY_VARY = re.compile(r"[\w.:-]*\d[\w.:-]*")  # a word with a digit in it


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


def without_parameters(test: str) -> str:
    """`tests/test_calc.py::test_small[1-2]` is one of `tests/test_calc.py::test_small`."""
    file, separator, name = test.partition("::")
    return file + separator + name.partition("[")[0]


def without_subtest(test: str) -> str:
    """`calc/calc_test.go::TestAdd/small` belongs to `calc/calc_test.go::TestAdd`."""
    file, separator, name = test.partition("::")
    return file + separator + name.partition("/")[0]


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


def named_as_in(reference: CheckResult, result: CheckResult, but_for: Container[str] = ()) -> CheckResult:
    """The result with the reference's names for tests whose names vary, as one with a fresh id for a parameter does.

    Where each has the same number of tests of one shape that the other lacks, they are paired in order. The tests in
    the files `but_for` may really be others.
    """
    theirs = _by_shape(test for test in reference.tests if not _knows(result, test))
    ours = _by_shape(test for test in result.tests if not _knows(reference, test) and file_of(test) not in but_for)
    names: dict[str, str] = {}
    for shape, tests in ours.items():
        if len(tests) == len(theirs[shape]):
            names.update(zip(tests, theirs[shape], strict=True))
    if not names:
        return result
    return result.but(
        tests={names.get(test, test): passed for test, passed in result.tests.items()},
        failures={names.get(test, test): failures for test, failures in result.failures.items()},
    )


def _knows(result: CheckResult, test: str) -> bool:
    return test in result.tests or test in result.skipped


def _by_shape(tests: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for test in tests:
        function, has_parameters, _ = test.partition("[")
        holder, _, title = test.rpartition("::")
        groups[function if has_parameters else f"{holder}::{_MAY_VARY.sub('', title)}"].append(test)
    return groups


def owner_of(path: str) -> str:
    """The test file whose snapshots these are. Any other path stands for itself."""
    return re.sub(r"(^|/)__snapshots__/([^/]+)\.snap$", r"\1\2", path)
