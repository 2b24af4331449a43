"""A Python project's checks: which command runs its tests, which linters it uses, and how the runners report.

pytest writes JUnit's XML, and unittest is started through a script of ours.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cli_engineer.core.text import joined
from cli_engineer.toolchains.project_files import automation_lines, mentions, spelled_out
from cli_engineer.toolchains.python.environment import environment_of, has_package, has_pytest_settings
from cli_engineer.toolchains.reports import Case, JUnitTest, Recording, Report, State, is_one_command, read_junit
from cli_engineer.toolchains.toolchain import Project

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_OWN_RUNNERS = {
    "manage.py": "python manage.py test",
    "runtests.py": "python runtests.py",
    "tests/runtests.py": "python tests/runtests.py",
}

_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_ONLY_NAMES_A_TOOL = re.compile(r"\w+( [=~!]=.*)?|.* --version")  # as a list of dependencies does

_SCRIPTS = Path(__file__).with_name("scripts")

_STARTS_UNITTEST = re.compile(r"(python3?) (-m unittest\b|\S*manage\.py test\b|\S*test\w*\.py( |$))")
_STARTS_PYTEST = re.compile(r"(python3? -m )?pytest\b")


def test_command(project: Project) -> str | None:
    """Which command runs a Python project's tests."""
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


class _Tool(NamedTuple):
    """One gate, and how to tell that a project uses it."""

    program: str
    """A pattern for the start of a command that runs it."""
    only_check: str
    """The option that keeps it from rewriting files."""
    usual_command: str
    sections: tuple[str, ...] = ()
    """Its headings in the settings files that tools share."""
    files: tuple[str, ...] = ()
    """Its own settings files."""
    hook: str = ""
    """Its id in pre-commit."""


_TOOLS = (
    _Tool("ruff check", "--no-fix", "ruff check .", ("[tool.ruff",), ("ruff.toml", ".ruff.toml"), "ruff(-check)?"),
    _Tool("ruff format", "--check", "ruff format .", ("[tool.ruff.format",), hook="ruff-format"),
    _Tool("flake8", "", "flake8 --extend-exclude .venv,venv,env", ("[flake8]",), (".flake8",), "flake8"),
    _Tool("black", "--check", "black .", ("[tool.black",), hook="black"),
    _Tool("isort", "--check", "isort .", ("[tool.isort", "[isort]"), (".isort.cfg",), "isort"),
    _Tool("mypy", "", "mypy .", ("[tool.mypy", "[mypy]"), ("mypy.ini", ".mypy.ini")),
    _Tool("pyright", "", "pyright", ("[tool.pyright",), ("pyrightconfig.json",)),
)
PROGRAMS = tuple(tool.program for tool in _TOOLS)


def gates(project: Project) -> Iterator[str]:
    """As the project spells them out, since it may check only some of its folders. Otherwise in the usual way."""
    lines = automation_lines(project)
    settings = "\n".join(map(project.text, _SHARED_SETTINGS))
    for tool in _TOOLS:
        commands = [line for line in spelled_out(lines, tool.program) if not _ONLY_NAMES_A_TOOL.fullmatch(line)]
        if not commands and _is_set_up(tool, project, settings, lines):
            commands = [_usual_command(tool, settings + project.text("mypy.ini"))]
        yield from dict.fromkeys(_only_checking(tool, command) for command in commands)


def _is_set_up(tool: _Tool, project: Project, settings: str, lines: list[str]) -> bool:
    has_a_file = any((project.root / name).is_file() for name in tool.files)
    has_settings = has_a_file or any(section in settings for section in tool.sections)
    return has_settings or tool.program in lines or (bool(tool.hook) and mentions(lines, rf"^id: {tool.hook}$"))


def _usual_command(tool: _Tool, settings: str) -> str:
    mypy_settings = settings.partition("mypy]")[2].partition("\n[")[0]
    if tool.program == "mypy" and mentions(mypy_settings.splitlines(), r"^(files|packages|modules)\s*="):
        return "mypy"
    return tool.usual_command


def _only_checking(tool: _Tool, command: str) -> str:
    arguments = command.removeprefix(tool.program).split()
    kept = [argument for argument in arguments if argument not in ("--fix", "--check-only", tool.only_check)]
    return " ".join(filter(None, [tool.program, tool.only_check, *kept]))


def variables(recording: Recording, inherited: Mapping[str, str]) -> dict[str, str]:
    options = ["--continue-on-collection-errors", f"--junitxml={recording.reports / 'pytest.xml'}"]
    changed = {"PYTEST_ADDOPTS": joined([inherited.get("PYTEST_ADDOPTS", ""), shlex.join(options)], " ")}
    if recording.only_tests:
        changed["PYTHONPATH"] = joined([inherited.get("PYTHONPATH", ""), str(_SCRIPTS)], ":")  # for coverage marks
    return changed


def command(recording: Recording, given: str) -> str:
    if not is_one_command(given):
        return given
    if found := _STARTS_UNITTEST.match(given):
        return f"{found[1]} {shlex.quote(str(_SCRIPTS / 'run_unittest.py'))} {given[found.start(2) :]}"
    if _STARTS_PYTEST.match(given):
        return joined([given, shlex.join(file for file in recording.files if file.endswith(".py"))], " ")
    return given


def read(recording: Recording) -> Report:
    return Report(read_junit(recording.reports / "pytest.xml", lambda test: _from_pytest(recording, test)))


def _from_pytest(recording: Recording, test: JUnitTest) -> Case:
    """The report has `tests.test_calc.TestAdd` where pytest's own name has `tests/test_calc.py::TestAdd`."""
    is_a_whole_file = not test.class_name
    file, classes = _file_and_classes(recording, test.class_name or test.name)
    if is_a_whole_file:
        return recording.case(file, "", State.UNLOADED if test.state is State.FAILED else test.state)
    return recording.case(file, "::".join([*classes, test.name]), test.state)


def _file_and_classes(recording: Recording, dotted: str) -> tuple[Path, list[str]]:
    parts = dotted.split(".")
    for start in (recording.folder, recording.root):  # pytest counts from the folder that holds its settings
        for length in range(len(parts), 0, -1):
            file = start / f"{'/'.join(parts[:length])}.py"
            if file.is_file():
                return file, parts[length:]
    return recording.folder / dotted, []
