"""Which command runs a Python project's tests."""

import re
from collections.abc import Sequence

from cli_engineer.toolchains.python.environment import environment_of, has_pytest_settings
from cli_engineer.toolchains.python.imports import has_package
from cli_engineer.toolchains.toolchain import Project

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_OWN_RUNNERS = {
    "manage.py": "python manage.py test",
    "runtests.py": "python runtests.py",
    "tests/runtests.py": "python tests/runtests.py",
}


def test_command(project: Project) -> str | None:
    test_files = [path for path in project.listing() if _TEST_FILE.search(path)]
    if not test_files:
        return None
    return _own_runner(project) or _unittest(project, test_files[0]) or _pytest(test_files)


def _own_runner(project: Project) -> str | None:
    if has_pytest_settings(project.root):
        return None
    for script, command in _OWN_RUNNERS.items():
        if (project.root / script).is_file():
            return command
    return None


def _unittest(project: Project, test_file: str) -> str | None:
    """For unittest tests in an environment that has no pytest."""
    environment = environment_of(project.root)
    if environment is None or has_package(environment, "pytest"):
        return None
    if "unittest" not in project.text(test_file):
        return None
    if test_file.startswith("tests/") and not (project.root / "tests/__init__.py").exists():
        return "python -m unittest discover -s tests"  # discovery enters only packages by itself
    return "python -m unittest discover"


def _pytest(test_files: Sequence[str]) -> str:
    if all(path.endswith("tests.py") for path in test_files):
        return "python -m pytest -q -o 'python_files=tests.py'"
    return "python -m pytest -q"
