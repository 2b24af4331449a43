"""Which Python a command gets and what it can import, and what our own Python makes of a source file."""

import hashlib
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
from base64 import urlsafe_b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from cli_engineer.core.records.base import Json
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.core.text import joined
from cli_engineer.toolchains.preparing import Prepared, nearest
from cli_engineer.toolchains.project_files import toml_in
from cli_engineer.toolchains.toolchain import Site

INSTALLS = r"\bpip[\d.]*\s+(-\S+\s+)*install\b|\b(uv|poetry|pipenv|pdm)\s+(install|add|sync|lock)\b"

IN_HOME = (
    "~/.pyenv", "$PYENV_ROOT", "~/.local/lib", "$PYTHONUSERBASE/lib", "$PYTHONPATH", "~/Library/Python",
    "~/.local/share/uv/python", "$XDG_DATA_HOME/uv/python", "$UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/tools",
    "~/.local/share/pypoetry", "$POETRY_HOME", "~/.local/share/hatch", "~/.local/share/pdm", "~/.rye",
    "~/.conda/envs", "~/.conda/environments.txt", "~/.condarc", "$CONDA_EXE", "$MAMBA_EXE", "$MAMBA_ROOT_PREFIX",
    "$PIP_CONFIG_FILE", "$PIP_FIND_LINKS", "~/.config/pypoetry/config.toml", "$REQUESTS_CA_BUNDLE", "$PIP_CERT",
    "~/nltk_data",
)  # fmt: skip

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
_ALWAYS = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "RUFF_NO_CACHE": "true",  # some of its warnings come only for files that it has not seen before
    "RUFF_OUTPUT_FORMAT": "concise",
}
_SEES_THE_SYSTEM = re.compile(r"^home = (.*)$(?=[\s\S]*system-site-packages = true)", re.MULTILINE)
_PRINT_SELF_IF_PYTEST = (
    "import importlib.util, sys; importlib.util.find_spec('pytest') and print(sys.executable, *sys.path, sep='\\n')"
)
_PRINT_PTH_FILE = "import site; [print(f'import site; site.addsitedir({p!r})') for p in site.getsitepackages()]"

_PYTEST_AND_ITS_NEEDS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_NAME_AND_PATH = re.compile(r"'(\w+)': '(/[^']+)'")

_HTML_ENTITY = re.compile(r"&(lt|gt|amp);")
_LONGEST_QUOTE = 200


def _find_venv(project: Path) -> Path | None:
    for name in _VENV_NAMES:
        if (project / name / "pyvenv.cfg").is_file():
            return project / name
    return None


def environment_of(project: Path) -> Path | None:
    return _find_venv(project) or _outside_environment(project)


def _outside_environment(project: Path) -> Path | None:
    """The one that is activated, or that a manager keeps for this project. Conda's is active in many a shell."""
    candidates = [_named_by("VIRTUAL_ENV"), *_poetrys(project), *_pipenvs(project), _named_by("CONDA_PREFIX")]
    return next((folder for folder in candidates if folder and (folder / "bin/python").exists()), None)


def _named_by(variable: str) -> Path | None:
    return Path(os.environ[variable]) if os.environ.get(variable) else None


def _poetrys(project: Path) -> list[Path]:
    """Poetry names each after a hash of the project's path, and notes which Python was chosen if there are several.

    Asking Poetry itself would run the project's plugins outside the sandbox.
    """
    if not (project / "pyproject.toml").is_file():
        return []
    key = urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
    home = _poetrys_home(project)
    chosen = [entry.get("minor") for name, entry in _toml_in(home / "envs.toml").items() if name.endswith(key)]
    latest_first = sorted(home.glob(f"*-{key}-py*"), key=os.path.getmtime, reverse=True)
    return sorted(latest_first, key=lambda folder: folder.name.rpartition("-py")[2] not in chosen)


def _poetrys_home(project: Path) -> Path:
    config = _named_by("XDG_CONFIG_HOME") or Path.home() / ".config"
    cache = _named_by("XDG_CACHE_HOME") or Path.home() / ".cache"
    if sys.platform == "darwin":
        config = Path.home() / "Library/Application Support"
        cache = Path.home() / "Library/Caches"
    users = _toml_in((_named_by("POETRY_CONFIG_DIR") or config / "pypoetry") / "config.toml")
    own = _toml_in(project / "poetry.toml")
    cache = _named_by("POETRY_CACHE_DIR") or (users | own).get("cache-dir") or cache / "pypoetry"
    path = (users.get("virtualenvs", {}) | own.get("virtualenvs", {})).get("path", "{cache-dir}/virtualenvs")
    return _named_by("POETRY_VIRTUALENVS_PATH") or project / os.path.expanduser(path.replace("{cache-dir}", str(cache)))


def _toml_in(file: Path) -> Json:
    return toml_in(file.read_text(errors="replace")) if os.path.isfile(file) else {}


def _pipenvs(project: Path) -> list[Path]:
    """Pipenv writes the project's path into each."""
    if not (project / "Pipfile").is_file():
        return []
    home = _named_by("WORKON_HOME") or (_named_by("XDG_DATA_HOME") or Path.home() / ".local/share") / "virtualenvs"
    return [note.parent for note in home.glob("*/.project") if note.read_bytes().strip() == os.fsencode(project)]


def installed(site: Site) -> Iterator[Path]:
    if environment := _find_venv(site.project) or _outside_environment(site.origin):
        yield from environment.glob("lib/*/site-packages/*-info")


def elsewhere(site: Site) -> Iterator[Path]:
    """A folder that a `.pth` file names counts only if it holds Python code."""
    in_packages = [mark.parent for name in _VENV_NAMES for mark in site.project.glob(f"*/{name}/pyvenv.cfg")]
    for environment in filter(None, [_find_venv(site.project) or _outside_environment_for(site), *in_packages]):
        yield environment
        yield environment / "bin/python"
        for folder in _folders_in_pth_files(environment):
            if any(folder.glob("*.py")) or any(folder.glob("*/__init__.py")):
                yield folder
        yield from (path for _, path in _mapped_packages(environment))


def has_pytest_settings(folder: Path) -> bool:
    for name, section in _PYTEST_SECTIONS.items():
        file = folder / name
        if file.is_file() and section in file.read_text(errors="replace"):
            return True
    return False


def of_the_user(site: Site) -> Path | None:
    return _find_venv(site.project / site.package) or _find_venv(site.project) or _outside_environment_for(site)


def package_folders(site: Site) -> list[Path]:
    """Those from which the tests would get packages, were none prepared."""
    inherited = [Path(folder) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if environment := of_the_user(site):
        settings = environment / "pyvenv.cfg"
        base = _SEES_THE_SYSTEM.search(settings.read_text(errors="replace") if settings.is_file() else "")
        prefixes = [environment, *([Path(base[1]).parent] if base else [])]
        folders = [folder for prefix in prefixes for folder in prefix.glob("lib/*/*-packages")]
        return [*inherited, *folders, *_folders_in_pth_files(environment)]
    found = [] if site.is_isolated else _python_with_pytest(site.temp)
    return [*inherited, *map(Path, filter(None, found[1:] or sys.path))]


def variables(site: Site, inherited: Mapping[str, str]) -> dict[str, str]:
    prepared = _venv_among(site.provision.own, site)
    others = inherited.get("PATH", os.defpath).split(os.pathsep)
    if prepared and site.is_being_prepared:
        return _ALWAYS | _activating(prepared, others) | {"UV_PYTHON": str(prepared / "bin/python"), "PYTHONPATH": ""}
    environment = prepared or of_the_user(site)
    if site.is_clean:
        others = [folder for folder in others if not os.path.exists(f"{folder}/../pyvenv.cfg")]
    programs = [str(_shims(site.temp, _python_for(site))), *others]
    import_path = _import_path(site, environment, inherited.get("PYTHONPATH", ""))
    active = environment if environment and (environment / "pyvenv.cfg").is_file() else None
    if environment or site.is_clean:  # in a clean copy, an install is about to make it
        programs.insert(0, str((environment or site.project / ".venv") / "bin"))
    if site.has_trial_installs:
        programs.insert(0, str(_trial_venv(site) / "bin"))
        import_path += map(str, _trial_venv(site).glob("lib/*/site-packages"))
    is_a_confined_copy = site.folder != site.seen_at
    return _ALWAYS | {
        "PYTHONDONTWRITEBYTECODE": "" if is_a_confined_copy else "1",  # a large project takes minutes to compile
        "PATH": os.pathsep.join(programs),
        "VIRTUAL_ENV": str(active or ""),
        "UV_PROJECT_ENVIRONMENT": str(active or (".venv" if site.is_clean else _trial_venv(site))),
        "UV_NO_SYNC": "1" if active else "0",
        "PYTHONPATH": os.pathsep.join(import_path),
        "MYPY_CACHE_DIR": str((site.builds or site.temp) / "mypy"),
        "PYTEST_ADDOPTS": joined([inherited.get("PYTEST_ADDOPTS", ""), _pytest_options(site)], " "),
    }


def _activating(venv: Path, programs: list[str]) -> dict[str, str]:
    return {
        "PATH": os.pathsep.join([str(venv / "bin"), *programs]),
        "VIRTUAL_ENV": str(venv),
        "UV_PROJECT_ENVIRONMENT": str(venv),
    }


def _venv_among(environments: Sequence[Prepared], site: Site) -> Path | None:
    prepared = nearest(environments, "python", site.package)
    return prepared.content / "venv" if prepared else None


def _outside_environment_for(site: Site) -> Path | None:
    if site.is_isolated:
        return None
    return _outside_environment(site.origin / site.package) or _outside_environment(site.origin)


def _trial_venv(site: Site) -> Path:
    """It takes what a command installs, and lasts no longer than the run."""
    return site.temp / f"venv-{digest(os.fsencode(_python_for(site)))[:8]}"


def before_install(site: Site, command: str) -> str:
    """Nothing goes into the user's environment or ours. A `.pth` file keeps their packages in reach."""
    if not site.has_trial_installs or not re.search(INSTALLS, command):
        return ""
    python, venv = shlex.quote(_python_for(site)), shlex.quote(str(_trial_venv(site)))
    packages = f'"$(echo {venv}/lib/*/site-packages)"'
    make = f"{python} -m venv {venv} && {python} -c {shlex.quote(_PRINT_PTH_FILE)} > {packages}/inherited.pth"
    exports = f'VIRTUAL_ENV={venv} UV_PROJECT_ENVIRONMENT={venv} UV_NO_SYNC=0 PYTHONPATH="$PYTHONPATH":{packages}'
    return f"[ -d {venv}/bin ] || {{ {make}; }}; export {exports}; hash -r; "


def _pytest_options(site: Site) -> str:
    options = ["-o", f"cache_dir={site.temp}/pytest"]
    if site.is_isolated and not has_pytest_settings(site.folder):
        options += ["-c", os.devnull, f"--rootdir={site.seen_at}", f"--confcutdir={site.seen_at}"]
    return shlex.join(options)


@cache
def _shims(temp: Path, interpreter: str) -> Path:
    """A folder with `python` and `pytest`, for a project that has no environment of its own."""
    python = shlex.quote(interpreter)
    folder = temp / f"bin-{digest(os.fsencode(python))[:8]}"
    for name, command in {"python": python, "python3": python, "pytest": "python -m pytest"}.items():
        write_atomically(folder / name, os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'), 0o755, durably=False)
    return folder


def _python_for(site: Site) -> str:
    """The one that has the project's dependencies, if any has."""
    environment = _venv_among(site.provision.own, site) or of_the_user(site)
    if environment and (environment / "bin/python").exists():
        return str(environment / "bin/python")
    return next(iter([] if site.is_isolated else _python_with_pytest(site.temp)), sys.executable)


@cache
def _python_with_pytest(temp: Path) -> list[str]:
    """The one on PATH, unless that is our own, and then the folders from which it imports."""
    python = shutil.which("python3")
    if not python or Path(python).parent == Path(sys.executable).parent:
        return []
    probe = [python, "-c", _PRINT_SELF_IF_PYTEST]
    found = subprocess.run(probe, cwd=temp, stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(found.stdout).splitlines()


def has_package(environment: Path, name: str) -> bool:
    return any(environment.glob(f"lib/*/site-packages/{name}"))


def _import_path(site: Site, environment: Path | None, inherited: str) -> list[str]:
    """An editable install leads to the user's folder. If a copy stands elsewhere, its own folders have to go first."""
    folders = [*_source_folder(site.folder / site.package), *map(Path, filter(None, inherited.split(":")))]
    if site.is_clean:
        folders = []
    if environment and site.seen_at != site.origin:
        listed = _folders_in_pth_files(environment)
        folders += [folder for folder in listed if _in_the_copy(site, folder).is_relative_to(site.seen_at)]
        folders += _links_to_mapped_packages(site, environment)
    spare = _venv_among(site.provision.spare, site)
    if spare and environment:
        folders.append(_lend_what_it_lacks(spare, environment, site.temp))
    if environment and not has_package(environment, "pytest"):
        folders.append(_lend_pytest(environment, site.temp))
    return [str(_in_the_copy(site, folder)) for folder in dict.fromkeys(folders)]


def _in_the_copy(site: Site, path: Path) -> Path:
    if path.is_relative_to(site.folder):
        return site.seen_at / path.relative_to(site.folder)
    for original in (site.project, site.origin):
        if path.is_relative_to(original) and not path.is_relative_to(site.temp):
            return site.seen_at / path.relative_to(original)
    return path


def _source_folder(package: Path) -> list[Path]:
    """`src`, if there is one and nothing in it would hide a module of the standard library."""
    source = package / "src"
    modules = {path.stem for path in source.glob("*") if path.suffix == ".py" or (path / "__init__.py").exists()}
    return [source] if source.is_dir() and modules.isdisjoint(sys.stdlib_module_names) else []


def _folders_in_pth_files(environment: Path) -> Iterator[Path]:
    """This is how most installers make an install editable."""
    for file in environment.glob("lib/*/site-packages/*.pth"):
        yield from (Path(line) for line in file.read_text(errors="replace").splitlines() if line.startswith("/"))


def _mapped_packages(environment: Path) -> Iterator[tuple[str, Path]]:
    """Setuptools may write a finder instead, which maps each package's or module's name to a path of any name."""
    for file in environment.glob("lib/*/site-packages/__editable__*_finder.py"):
        mapping = file.read_text(errors="replace").partition("MAPPING")[2].partition("\n")[0]
        for name, path in _NAME_AND_PATH.findall(mapping):
            suffix = "" if os.path.isdir(path) else ".py"
            yield name + suffix, Path(path + suffix)


def _links_to_mapped_packages(site: Site, environment: Path) -> list[Path]:
    links = site.temp / f"editable-{digest(os.fsencode(site.folder))[:8]}"
    for name, path in _mapped_packages(environment):
        links.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            (links / name).symlink_to(_in_the_copy(site, path))
    return [links] if links.is_dir() else []


def _lend_what_it_lacks(spare: Path, environment: Path, temp: Path) -> Path:
    """A folder of links to the packages that only the spare environment has."""
    folder = temp / f"spare-{digest(os.fsencode(f'{spare} {environment}'))[:8]}"
    if not folder.exists():
        folder.mkdir(exist_ok=True)
        for package in spare.glob("lib/*/site-packages/*"):
            name = package.name.partition("-")[0] + "-*" if package.name.endswith("-info") else package.name
            if not has_package(environment, name):
                with suppress(FileExistsError):
                    (folder / package.name).symlink_to(package)
    return folder


def _lend_pytest(environment: Path, temp: Path) -> Path:
    """A folder of links to our own pytest, and to those of its needs that the environment lacks."""
    folder = temp / f"lent-{digest(os.fsencode(environment))[:8]}"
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
