"""Which files are tests, and which decide how tests run."""

import re

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|spec|testdata|__snapshots__)/|(^|/)(test_[^/]*|[^/]*_test|tests?)\.\w+$"
    r"|\.(test|spec)\.\w+$|Tests?\.(java|kt|cs)$"
)
_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Cargo\.toml|go\.mod"
    r"|[Mm]akefile|(jest|vitest)\.config\.\w+|\.mocharc\.\w+)$"
)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_test_setting(path: str) -> bool:
    return bool(_SETTINGS.search(path))


def subject_of(test: str) -> str:
    """`tests/test_calc.py::test_add` is about `calc`."""
    stem = test.partition("::")[0].rpartition("/")[2].partition(".")[0]
    return re.sub(r"^test_?|_?[Tt]ests?$", "", stem)


def function_of(test: str) -> str:
    name = test.partition("[")[0]
    return name.rpartition("::")[2] if "::" in name or name.endswith(".py") else name.rpartition(".")[2]
