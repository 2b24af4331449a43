"""The environment variables that commands get: the project's own Python, private caches, and no keys."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cli_engineer.core.secrets import is_secret_name
from cli_engineer.core.storage import digest, user_folder, write_atomically

_OURS_ALONE = ("CLI_ENGINEER_", "OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_", "PYTEST_", "PYTHONHOME", "GIT_DIR")
_QUIET = {"CI": "true", "NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}
_OFFLINE = {"CARGO_NET_OFFLINE": "true", "GOPROXY": "off", "UV_OFFLINE": "1", "npm_config_offline": "true"}
_CACHES = {
    "XDG_CACHE_HOME": "xdg", "PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv", "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm", "YARN_CACHE_FOLDER": "yarn", "GOCACHE": "go-build", "GRADLE_USER_HOME": "gradle",
}  # fmt: skip
# Until something has been installed for the project, the user's own copies serve, read-only.
_PACKAGE_STORES = {"CARGO_HOME": "cargo", "GOPATH": "go", "GOMODCACHE": "go/pkg/mod"}
# What the user installed or set up in a folder that is swapped for ours is linked in, read-only.
_BORROWED = {
    "XDG_CACHE_HOME": (".cache", ["ms-playwright", "puppeteer", "Cypress", "pypoetry", "node"]),
    "CARGO_HOME": (".cargo", ["config.toml", "bin"]),
}
_LIST_PACKAGE_FOLDERS = "import site; [print(f'import site; site.addsitedir({p!r})') for p in site.getsitepackages()]"
_PYTEST_SETTINGS = {
    "pytest.ini": "", ".pytest.ini": "", "pytest.toml": "", ".pytest.toml": "",
    "pyproject.toml": "[tool.pytest", "tox.ini": "[pytest]", "setup.cfg": "[tool:pytest]",
}  # fmt: skip


def has_pytest_settings(root: Path) -> bool:
    files = ((root / name, sign) for name, sign in _PYTEST_SETTINGS.items())
    return any(file.is_file() and sign in file.read_text(errors="replace") for file, sign in files)


def _borrow(variable: str, ours: Path, installing: bool) -> None:
    """An install has to write there, so for that the links go."""
    usual, names = _BORROWED[variable]
    for theirs in (Path(os.environ.get(variable) or Path.home() / usual) / name for name in names):
        link = ours / theirs.name
        with suppress(OSError):  # it is as it should be already
            if installing and variable == "XDG_CACHE_HOME":
                link.unlink()
            elif theirs.exists():
                ours.mkdir(exist_ok=True)
                link.symlink_to(theirs)


class Environment:
    def __init__(self, root: Path, temp: Path, is_new: bool, passed: Sequence[str] = ()) -> None:
        self.temp, self._root, self._is_new, self._passed = temp, root, is_new, passed

    @cached_property
    def cache(self) -> Path:
        """Lasts from run to run, and is never shared between projects."""
        folder = user_folder("cache") / "projects" / digest(os.fsencode(self._root))[:16]
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            (folder := self.temp / "cache").mkdir(exist_ok=True)
        return folder

    def venv(self) -> Path | None:
        """The project's own virtual environment."""
        candidates = (self._root / name for name in (".venv", "venv", "env", ".env"))
        return next((venv for venv in candidates if (venv / "pyvenv.cfg").is_file()), None)

    @property
    def venv_recipe(self) -> str:
        """Shell commands that give the project an environment, with the packages that it had still in reach."""
        if not self._users_python:
            return "python -m venv .venv && .venv/bin/python -m pip install -q pytest; hash -r; "
        python, link = shlex.quote(self._users_python), '"$(echo .venv/lib/*/site-packages)/inherited.pth"'
        return f"{python} -m venv .venv && {python} -c {shlex.quote(_LIST_PACKAGE_FOLDERS)} > {link}; hash -r; "

    def variables(self, root: Path, network: bool) -> dict[str, str]:
        """`root` is the workspace or a copy of it."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if name in self._passed or not (is_secret_name(name) or name.startswith(_OURS_ALONE))
        }
        venv = self.venv() or self._root / ".venv"
        modules = {path.stem for path in root.glob("src/*") if path.suffix == ".py" or (path / "__init__.py").exists()}
        sources = [str(root / "src")] if (root / "src").is_dir() and modules.isdisjoint(sys.stdlib_module_names) else []
        caches = _CACHES | {k: name for k, name in _PACKAGE_STORES.items() if network or (self.cache / name).exists()}
        for variable in _BORROWED.keys() & caches.keys():
            _borrow(variable, self.cache / caches[variable], network)
        return {
            **kept,
            **_QUIET,
            **({} if network else _OFFLINE),
            **{variable: str(self.cache / name) for variable, name in caches.items()},
            **({"GOWORK": "off", "GIT_CEILING_DIRECTORIES": str(root.parent)} if self._is_new else {}),
            "PATH": os.pathsep.join([str(venv / "bin"), str(self._shims), os.environ.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(venv) if venv.exists() else "",
            "TMPDIR": str(self.temp),
            "PYTHONPATH": os.pathsep.join(filter(None, [*sources, kept.get("PYTHONPATH")])),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PYTEST_ADDOPTS": self._pytest_options(root),
            "GOFLAGS": f"{kept.get('GOFLAGS', '')} -modcacherw".strip(),
        }

    def _pytest_options(self, root: Path) -> str:
        """Name every test's result, and keep pytest from climbing to the settings of a folder around the project."""
        options = ["-rfEp", "-o", f"cache_dir={self.temp}/pytest", "--continue-on-collection-errors"]
        if self._is_new and not has_pytest_settings(root):
            options += ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]
        return shlex.join(options)

    @cached_property
    def _shims(self) -> Path:
        """`python` and `pytest` for a project with no environment of its own."""
        python = shlex.quote(self._users_python or sys.executable)
        for name, command in {"python": python, "python3": python, "pytest": "python -m pytest"}.items():
            write_atomically(self.temp / "bin" / name, f'#!/bin/sh\nexec {command} "$@"\n'.encode(), 0o755)
        return self.temp / "bin"

    @cached_property
    def _users_python(self) -> str | None:
        """The one on the user's PATH, which has an existing project's dependencies, if it has pytest too."""
        python = None if self._is_new else shutil.which("python3")
        if not python or Path(python).parent == Path(sys.executable).parent:
            return None
        probe = "import importlib.util, sys; importlib.util.find_spec('pytest') and print(sys.executable)"
        found = subprocess.run([python, "-c", probe], cwd=self.temp, stdin=subprocess.DEVNULL, capture_output=True)
        return os.fsdecode(found.stdout).strip() or None
