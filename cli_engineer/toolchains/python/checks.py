"""A Python project's checks: which linters it uses, and how its test runners are made to report.

pytest loads a plugin of ours, and unittest is started through a script of ours.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cli_engineer.core.text import joined
from cli_engineer.toolchains.project_files import automation_lines, mentions, spelled_out
from cli_engineer.toolchains.reports import Recording, always_adding, is_one_command
from cli_engineer.toolchains.toolchain import Project

_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_ONLY_NAMES_A_TOOL = re.compile(r"\w+( [=~!]=.*)?|.* --version")  # as a list of dependencies does

SCRIPTS = Path(__file__).with_name("scripts")

_STARTS_UNITTEST = re.compile(
    r"((?:\w+=\S* )*python3?(?: -W ?\S+)*) (-m (unittest|django test)\b|\S*manage\.py test\b|\S*test\w*\.py( |$))"
)
_SETS_THE_IMPORT_PATH = re.compile(r"\bPYTHONPATH=[\w./:$-]+(?= )")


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


def narrowed_gate(command: str, changed: Sequence[str]) -> str | None:
    """Not if anything else has changed, since that may be its settings. Its own folders and exclusions still hold."""
    is_only_python = all(re.fullmatch(r"[\w/.-]+\.py", path) for path in changed)
    if not (changed and is_only_python and command.split()[0] == "flake8" and is_one_command(command)):
        return None
    patterns = [
        f"*{os.path.basename(path)}" for path in changed
    ]  # it matches them to paths as the command spells those
    return f"{command} --filename={shlex.quote(','.join(patterns))}"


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
    """The hash seed is fixed, since the order of a set would otherwise differ from one run to the next."""
    return {
        "PYTEST_PLUGINS": joined([inherited.get("PYTEST_PLUGINS", ""), "cli_engineer_pytest"], ","),
        "PYTHONHASHSEED": inherited.get("PYTHONHASHSEED", "0"),
        **always_adding(recording, inherited, "PYTHONPATH", str(SCRIPTS), ":", ("python", "python3", "pytest")),
    }


def command(recording: Recording, given: str) -> str:
    if not is_one_command(given):
        return given
    given = _SETS_THE_IMPORT_PATH.sub(lambda found: f"{found[0]}:{shlex.quote(str(SCRIPTS))}", given)
    if found := _STARTS_UNITTEST.match(given):
        return f"{found[1]} {shlex.quote(str(SCRIPTS / 'run_unittest.py'))} {given[found.start(2) :]}"
    return given
