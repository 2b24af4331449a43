"""Chooses the Python for a new environment among those on this machine, without starting any."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from cli_engineer.toolchains.project_files import table, toml_in
from cli_engineer.toolchains.toolchain import Project

_VERSION = re.compile(r"\b(?:python)?(3)\.(\d+)(?:\.(\d+))?(?!\w)")
_LATEST_PATCH = 99


class Interpreter(NamedTuple):
    """A Python, and its version as far as its path tells."""

    version: tuple[int, ...]
    path: Path


def choose(project: Project) -> Interpreter:
    """The one that the project pins, or else ours, or else the newest that it accepts. Failing that, ours."""
    ours = Interpreter(tuple(sys.version_info[:3]), Path(sys.executable).resolve())
    pinned = _version_in(project.text(".python-version"))[:2]
    accepted = _accepted_by(project)

    def suits(candidate: Interpreter) -> bool:
        return accepted.contains(".".join(map(str, candidate.version)))

    if suits(ours) and pinned in ((), ours.version[:2]):
        return ours
    candidates = list(filter(suits, [ours, *sorted(_others(), reverse=True)]))
    return next((one for one in candidates if one.version[:2] == pinned), candidates[0] if candidates else ours)


def _accepted_by(project: Project) -> SpecifierSet:
    settings = toml_in(project.text("pyproject.toml"))
    of_poetry = table(settings, "tool", "poetry", "dependencies").get("python", "")
    with suppress(InvalidSpecifier):
        return SpecifierSet(str(table(settings, "project").get("requires-python") or of_poetry).replace("^", ">="))
    return SpecifierSet()


def _others() -> Iterator[Interpreter]:
    """Those of pyenv and uv, and those on PATH. A shim is passed over, as it may stand for nothing."""
    home = Path.home()
    of_pyenv = Path(os.environ.get("PYENV_ROOT") or home / ".pyenv") / "versions"
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    of_uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    for path in (*of_pyenv.glob("3*/bin/python3"), *of_uv.glob("cpython-*/bin/python3")):
        if version := _version_in(path.parts[-3]):
            yield Interpreter(version, path)
    for folder in map(Path, filter(os.path.isabs, os.get_exec_path())):
        for path in folder.glob("python3.*") if folder.name != "shims" else ():
            if _VERSION.fullmatch(path.name):
                yield Interpreter(_version_in(path.name), path.resolve())


def _version_in(text: str) -> tuple[int, ...]:
    found = _VERSION.search(text)
    return tuple(int(part or _LATEST_PATCH) for part in found.groups()) if found else ()
