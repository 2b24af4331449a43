"""How a new Python project is installed and started, and which of its imports nothing provides."""

import importlib.util
import re
import shlex
import sys
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.base import Json
from cli_engineer.toolchains.preparing import Setup
from cli_engineer.toolchains.project_files import folders_with, product_files, strings, table, text_in
from cli_engineer.toolchains.python import suite
from cli_engineer.toolchains.python.environment import has_pytest_settings
from cli_engineer.toolchains.toolchain import Project

LENT = ("pytest", "setuptools", "wheel")
"""What we bring ourselves, so that a project which needs no more than these needs no network."""
IMPORTS = """
(import_statement name: [(dotted_name) @name (aliased_import name: (dotted_name) @name)])
(import_from_statement module_name: (dotted_name) @name)
"""

_REQUIREMENTS_FILE = re.compile(r"(^|/)((dev|test)[-_])?requirements([-_./](dev|tests?))?\.txt$")
_GROUPS_FOR_TESTING = ("dev", "test", "tests")
_WEB_APP = re.compile(r"^(\w+)(?:: \w+)? = (FastAPI|Flask)\(", re.MULTILINE)
_SERVERS = {"FastAPI": "uvicorn {} --port $PORT", "Flask": "flask --app {} run --port $PORT"}


def setup(project: Project) -> Iterator[Setup]:
    if not any(path.endswith(".py") for path in project.listing()):
        return
    installs = [*_from_requirements_files(project), *_from_packages(project)]
    needs_pip = any(install.command for install in installs)
    needs_pytest = "pytest" in tests_as_typed(project, suite.test_command(project) or "")
    yield Setup(
        "python3 -m venv .venv && . .venv/bin/activate",
        stand_in="python -m venv .venv" if needs_pip else "python -m venv --without-pip .venv",
        is_worth_telling=False,
    )
    yield from installs
    if needs_pytest and "pytest" not in _all_declared(project):
        yield Setup("pip install pytest", stand_in="")


def tests_as_typed(project: Project, command: str) -> str:
    """We run every suite with pytest, since it tells us more. The owner of one that unittest finds needs none."""
    is_declared = "pytest" in _all_declared(project) or has_pytest_settings(project.root)
    return command if is_declared or command != suite.PLAIN_PYTEST else suite.with_unittest_alone(project) or command


def start(project: Project) -> str | None:
    if scripts := table(_pyproject(project, ""), "project", "scripts"):
        return f"{shlex.quote(next(iter(scripts)))} --help"
    if project.text("manage.py"):
        return "python manage.py runserver $PORT"
    code = [path for path in product_files(project) if path.endswith(".py")]
    for path in code:
        if app := _WEB_APP.search(project.text(path)):
            return _SERVERS[app[2]].format(shlex.quote(f"{_module_of(path)}:{app[1]}"))
    for path in code:
        if path.endswith("/__main__.py") and path.count("/") == 1:
            return f"python -m {shlex.quote(path.partition('/')[0])} --help"
    return None


def missing_package(project: Project, importer: str, module: str) -> str | None:
    name = module.partition(".")[0]
    if name in sys.stdlib_module_names or name in (*LENT, "__main__"):
        return None
    if any(name in PurePosixPath(path).with_suffix("").parts for path in project.listing()):
        return None
    installed = [found for form in (name, f"{name}.*") for found in project.root.glob(f".venv/lib/*/*/{form}")]
    return None if installed else name


def _from_requirements_files(project: Project) -> Iterator[Setup]:
    for path in filter(_REQUIREMENTS_FILE.search, product_files(project)):
        requirements = _requirements_in(project.text(path))
        command = f"pip install -r {shlex.quote(path)}"
        if _must_be_downloaded(requirements):
            yield Setup(command, downloads=True)
        elif requirements:
            yield Setup(command, stand_in="")


def _from_packages(project: Project) -> Iterator[Setup]:
    for folder in dict.fromkeys([*folders_with(project, "pyproject.toml"), *folders_with(project, "setup.py")]):
        settings = _pyproject(project, folder)
        script = text_in(project, folder, "setup.py")
        if not ("project" in settings or "build-system" in settings or "setuptools" in script):
            continue  # it only configures tools
        target = f"./{folder}" if folder else "."
        extras = [name for name in _GROUPS_FOR_TESTING if name in table(settings, "project", "optional-dependencies")]
        with_extras = f"{target}[{','.join(extras)}]" if extras else target
        command = shlex.join(["pip", "install", "-e", with_extras, *_for_testing(settings, "dependency-groups")])
        if "install_requires" in script or _must_be_downloaded(_declared_in(settings)):
            yield Setup(command, downloads=True)
        else:
            yield Setup(command, stand_in=_with_our_setuptools(target))


def _with_our_setuptools(target: str) -> str:
    found = importlib.util.find_spec("setuptools")
    assert found and found.origin
    our_packages = shlex.quote(str(Path(found.origin).parents[1]))
    return f"PYTHONPATH={our_packages} pip install --no-build-isolation --no-index --no-deps -e {shlex.quote(target)}"


def _all_declared(project: Project) -> set[str]:
    files = filter(_REQUIREMENTS_FILE.search, product_files(project))
    requirements = [line for path in files for line in _requirements_in(project.text(path))]
    for folder in folders_with(project, "pyproject.toml"):
        requirements += _declared_in(_pyproject(project, folder))
    return _names(requirements)


def _declared_in(settings: Json) -> list[str]:
    return [
        *strings(table(settings, "build-system").get("requires")),
        *strings(table(settings, "project").get("dependencies")),
        *_for_testing(settings, "project", "optional-dependencies"),
        *_for_testing(settings, "dependency-groups"),
    ]


def _for_testing(settings: Json, *names: str) -> list[str]:
    return [item for name in _GROUPS_FOR_TESTING for item in strings(table(settings, *names).get(name))]


def _requirements_in(text: str) -> list[str]:
    """Without the lines that include another such file, since that one is installed in its own turn."""
    lines = [line.partition("#")[0].strip() for line in text.splitlines()]
    return [line for line in lines if line and not _REQUIREMENTS_FILE.search(line.removeprefix("-r "))]


def _must_be_downloaded(requirements: Iterable[str]) -> bool:
    return not _names(requirements).issubset(LENT)


def _names(requirements: Iterable[str]) -> set[str]:
    return {re.split(r"[^\w.-]", requirement.lower())[0] for requirement in requirements}


def _pyproject(project: Project, folder: str) -> Json:
    try:
        return tomllib.loads(text_in(project, folder, "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {"project": {}}  # so that pip says what is wrong with it


def _module_of(path: str) -> str:
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
