"""Which command runs a Python project's tests."""

import re
import shlex
from collections.abc import Sequence

from cli_engineer.toolchains.python.environment import find_venv, has_pytest_settings
from cli_engineer.toolchains.toolchain import Project

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_OWN_RUNNERS = {
    "manage.py": "python manage.py test -v 2",
    "runtests.py": "python runtests.py",
    "tests/runtests.py": "python tests/runtests.py",
}


def test_command(project: Project) -> str | None:
    test_files = [path for path in project.listing() if _TEST_FILE.search(path)]
    if not test_files:
        return None
    return _own_runner(project) or _unittest(project, test_files[0]) or _pytest(test_files)


def narrowed(command: str, test_files: Sequence[str]) -> str | None:
    python_files = [path for path in test_files if path.endswith(".py")]
    if "pytest" not in command or not python_files:
        return None
    return f"{command} {shlex.join(python_files)}"


def _own_runner(project: Project) -> str | None:
    if has_pytest_settings(project.root):
        return None
    for script, command in _OWN_RUNNERS.items():
        if (project.root / script).is_file():
            return command
    return None


def _unittest(project: Project, test_file: str) -> str | None:
    """For unittest tests in a virtual environment that has no pytest."""
    venv = find_venv(project.root)
    if venv is None or any(venv.glob("lib/*/site-packages/pytest")):
        return None
    if "unittest" not in project.text(test_file):
        return None
    if test_file.startswith("tests/") and not (project.root / "tests/__init__.py").exists():
        return "python -m unittest discover -v -s tests"  # discovery enters only packages by itself
    return "python -m unittest discover -v"


def _pytest(test_files: Sequence[str]) -> str:
    if all(path.endswith("tests.py") for path in test_files):
        return "python -m pytest -q -o 'python_files=tests.py'"
    return "python -m pytest -q"
