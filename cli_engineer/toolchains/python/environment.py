"""Which Python a command gets and what it can import, and what our own Python makes of a source file."""

import importlib.util
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tokenize
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from cli_engineer.core.storage import write_atomically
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

_PYTEST_AND_ITS_NEEDS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_QUOTED_PATH = re.compile(r"'(/[^']+)'")

_HTML_ENTITY = re.compile(r"&(lt|gt|amp);")
_LONGEST_QUOTE = 200


def _find_venv(project: Path) -> Path | None:
    for name in _VENV_NAMES:
        if (project / name / "pyvenv.cfg").is_file():
            return project / name
    return None


def environment_of(project: Path) -> Path | None:
    return _find_venv(project) or _activated_environment()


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
    own = _find_venv(site.project / site.package) or _find_venv(site.project)
    environment = own if site.is_isolated else own or _activated_environment()
    venv = own or site.project / ".venv"  # an install may be about to make it
    others = inherited.get("PATH", os.defpath).split(os.pathsep)
    if site.is_clean:
        others = [folder for folder in others if not os.path.exists(f"{folder}/../pyvenv.cfg")]
    programs = [str(venv / "bin"), str(_shims(site.temp, site.is_isolated)), *others]
    return {
        "PATH": os.pathsep.join(programs),
        "VIRTUAL_ENV": str(own or ""),
        "PYTHONPATH": os.pathsep.join(_import_path(site, environment, inherited.get("PYTHONPATH", ""))),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "MYPY_CACHE_DIR": str((site.builds or site.temp) / "mypy"),
        "RUFF_OUTPUT_FORMAT": "concise",
        "PYTEST_ADDOPTS": _pytest_options(site),
    }


def venv_recipe(site: Site, command: str) -> str:
    """Shell commands that first give the project a `.venv`, so that nothing goes into the user's Python or ours."""
    if _find_venv(site.project) or not re.search(INSTALL_INTO_PYTHON, command):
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


def has_package(environment: Path, name: str) -> bool:
    return any(environment.glob(f"lib/*/site-packages/{name}"))


def _import_path(site: Site, environment: Path | None, inherited: str) -> list[str]:
    """An editable install leads to the project itself, so in a scratch copy the same folders of the copy go first."""
    folders = [*_source_folder(site.folder / site.package), *map(Path, filter(None, inherited.split(":")))]
    if site.is_clean:
        folders = []
    if environment and site.folder != site.origin:
        folders += [
            folder
            for folder in _editable_folders(environment)
            if _in_the_copy(site, folder).is_relative_to(site.folder)
        ]
    if environment and not has_package(environment, "pytest"):
        folders.append(_lend_pytest(environment, site.temp))
    return [str(_in_the_copy(site, folder)) for folder in dict.fromkeys(folders)]


def _in_the_copy(site: Site, folder: Path) -> Path:
    for original in (site.project, site.origin):
        if folder.is_relative_to(original) and not folder.is_relative_to(site.temp):
            return site.folder / folder.relative_to(original)
    return folder


def _source_folder(package: Path) -> list[Path]:
    """`src`, if there is one and nothing in it would hide a module of the standard library."""
    source = package / "src"
    modules = {path.stem for path in source.glob("*") if path.suffix == ".py" or (path / "__init__.py").exists()}
    return [source] if source.is_dir() and modules.isdisjoint(sys.stdlib_module_names) else []


def _editable_folders(environment: Path) -> Iterator[Path]:
    """Most installers list them in a `.pth` file. Setuptools may write a finder that names each package's folder."""
    for file in environment.glob("lib/*/site-packages/*.pth"):
        yield from (Path(line) for line in file.read_text(errors="replace").splitlines() if line.startswith("/"))
    for file in environment.glob("lib/*/site-packages/__editable__*_finder.py"):
        mapping = file.read_text(errors="replace").partition("MAPPING")[2].partition("\n")[0]
        yield from (Path(package).parent for package in _QUOTED_PATH.findall(mapping))


def _lend_pytest(environment: Path, temp: Path) -> Path:
    """A folder of links to our own pytest, and to those of its needs that the environment lacks."""
    folder = temp / "lent"
    folder.mkdir(exist_ok=True)
    for name in _PYTEST_AND_ITS_NEEDS:
        found = importlib.util.find_spec(name)
        if found and found.origin and not has_package(environment, name):
            ours = Path(found.origin).parent if found.submodule_search_locations else Path(found.origin)
            with suppress(FileExistsError):
                (folder / ours.name).symlink_to(ours)
    return folder


def module_name(path: str) -> str:
    """`src/shop/cart.py` is imported as `shop.cart`."""
    return path.removeprefix("src/").removesuffix(".py").replace("/", ".")


def syntax_error(path: str, source: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = (error.text or "").strip()
        return f"line {error.lineno}: {error.msg}: {line[:_LONGEST_QUOTE]}"
    return _stray_entity(source)


def _stray_entity(source: str) -> str | None:
    """`1 &lt; 2` happens to compile, as two statements that nobody meant."""
    if not _HTML_ENTITY.search(source):
        return None
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        row, column = token.start
        if token.type == tokenize.OP and token.string == "&" and _HTML_ENTITY.match(token.line, column):
            return f"line {row} has an HTML entity in its code: {token.line.strip()[:_LONGEST_QUOTE]}"
    return None
