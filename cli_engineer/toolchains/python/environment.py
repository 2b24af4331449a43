"""Which Python a command gets: the project's own, an activated one, the user's if it has pytest, or else ours."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from cli_engineer.core.storage import write_atomically
from cli_engineer.toolchains.python.imports import import_path
from cli_engineer.toolchains.toolchain import Site

INSTALL_INTO_PYTHON = r"\bpip[\d.]*\s+(-\S+\s+)*install\b|\b(poetry|pipenv|pdm)\s+(install|add|sync)\b"

_VENV_NAMES = (".venv", "venv", "env", ".env")
_PYTEST_SECTIONS = {
    "pytest.ini": "",
    ".pytest.ini": "",
    "pytest.toml": "",
    ".pytest.toml": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_PRINT_SELF_IF_PYTEST = "import importlib.util, sys; importlib.util.find_spec('pytest') and print(sys.executable)"
_PRINT_PTH_FILE = "import site; [print(f'import site; site.addsitedir({p!r})') for p in site.getsitepackages()]"


def find_venv(project: Path) -> Path | None:
    for name in _VENV_NAMES:
        if (project / name / "pyvenv.cfg").is_file():
            return project / name
    return None


def environment_of(project: Path) -> Path | None:
    return find_venv(project) or _activated_environment()


def _activated_environment() -> Path | None:
    """A virtual environment can be activated inside a conda one, and so comes first."""
    folders = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    return next((folder for folder in folders if (folder / "bin/python").exists()), None)


def has_pytest_settings(folder: Path) -> bool:
    for name, section in _PYTEST_SECTIONS.items():
        file = folder / name
        if file.is_file() and section in file.read_text(errors="replace"):
            return True
    return False


def variables(site: Site, inherited: Mapping[str, str]) -> dict[str, str]:
    own = find_venv(site.project / site.package) or find_venv(site.project)
    environment = own if site.is_isolated else own or _activated_environment()
    venv = own or site.project / ".venv"  # an install may be about to make it
    others = inherited.get("PATH", os.defpath).split(os.pathsep)
    if site.is_clean:
        others = [folder for folder in others if not os.path.exists(f"{folder}/../pyvenv.cfg")]
    programs = [str(venv / "bin"), str(_shims(site.temp, site.is_isolated)), *others]
    return {
        "PATH": os.pathsep.join(programs),
        "VIRTUAL_ENV": str(own or ""),
        "PYTHONPATH": os.pathsep.join(import_path(site, environment, inherited.get("PYTHONPATH", ""))),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "MYPY_CACHE_DIR": str((site.builds or site.temp) / "mypy"),
        "RUFF_OUTPUT_FORMAT": "concise",
        "PYTEST_ADDOPTS": _pytest_options(site),
    }


def venv_recipe(site: Site, command: str) -> str:
    """Shell commands that first give the project a `.venv`, so that nothing goes into the user's Python or ours."""
    if find_venv(site.project) or not re.search(INSTALL_INTO_PYTHON, command):
        return ""
    users_python = _users_python(site.temp, site.is_isolated)
    if not users_python:
        return "python -m venv .venv && .venv/bin/python -m pip install -q pytest; hash -r; "
    # A .pth file keeps the packages that the project has used so far in reach.
    python = shlex.quote(users_python)
    pth_file = '"$(echo .venv/lib/*/site-packages)/inherited.pth"'
    return f"{python} -m venv .venv && {python} -c {shlex.quote(_PRINT_PTH_FILE)} > {pth_file}; hash -r; "


def _pytest_options(site: Site) -> str:
    options = ["-o", f"cache_dir={site.temp}/pytest"]
    if site.is_isolated and not has_pytest_settings(site.folder):
        options += ["-c", os.devnull, f"--rootdir={site.folder}", f"--confcutdir={site.folder}"]
    return shlex.join(options)


@cache
def _shims(temp: Path, is_isolated: bool) -> Path:
    """A folder with `python` and `pytest`, for a project that has no environment of its own."""
    python = shlex.quote(_users_python(temp, is_isolated) or sys.executable)
    folder = temp / ("our-bin" if is_isolated else "bin")
    for name, command in {"python": python, "python3": python, "pytest": "python -m pytest"}.items():
        write_atomically(folder / name, f'#!/bin/sh\nexec {command} "$@"\n'.encode(), 0o755)
    return folder


@cache
def _users_python(temp: Path, is_isolated: bool) -> str | None:
    """The user's Python, which has an existing project's dependencies. Unless activated, it must have pytest."""
    if is_isolated:
        return None
    if activated := _activated_environment():
        return str(activated / "bin/python")
    python = shutil.which("python3")
    if not python or Path(python).parent == Path(sys.executable).parent:
        return None
    probe = [python, "-c", _PRINT_SELF_IF_PYTEST]
    found = subprocess.run(probe, cwd=temp, stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(found.stdout).strip() or None
