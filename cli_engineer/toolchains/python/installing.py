"""Python's package managers, and how an environment is made for them to fill."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterator

from cli_engineer.toolchains.preparing import Manager, Needs, Setup
from cli_engineer.toolchains.project_files import table, toml_in
from cli_engineer.toolchains.python.checks import SCRIPTS
from cli_engineer.toolchains.toolchain import Preparing, Project, Site

_ASK = shlex.join([sys.executable, "-I", str(SCRIPTS / "name_indexes.py")])
_INSTALLERS = ("uv", "poetry", "pdm", "hatch", "setuptools", "setuptools_scm", "flit", "maturin")

MANAGERS = (
    Manager(programs=r"\b(pip[\d.]*|pipenv|pdm)\b", question=f"{_ASK} pip"),
    Manager(programs=r"\buv\b", question=f"{_ASK} uv"),
    Manager(programs=r"\bpoetry\b", question=f"{_ASK} poetry"),
)


def _needs(project: Project, site: Site) -> Needs | None:
    from cli_engineer.toolchains.python.needs import needs

    return needs(project, site)


def _interpreter(project: Project) -> str:
    from cli_engineer.toolchains.python.interpreters import choose

    return str(choose(project).path)


def _groundwork(project: Project, commands: str) -> Iterator[Setup]:
    if lacking := [name for name in ("uv", "poetry") if re.search(rf"\b{name}\s", commands) and not shutil.which(name)]:
        make = f'{shlex.quote(sys.executable)} -m venv "$TOOLS"'
        yield Setup(
            f"pip install {' '.join(lacking)}", stand_in=f'{make} && "$TOOLS/bin/pip" install {" ".join(lacking)}'
        )


def _first_steps(project: Project) -> Iterator[Setup]:
    python = shlex.quote(_interpreter(project))
    yield Setup("python -m venv", stand_in=f'{python} -m venv "$VIRTUAL_ENV"')


def _essence(name: str, text: str) -> str:
    """A linter's settings have no part in an install."""
    settings = toml_in(text) if name == "pyproject.toml" else {}
    if not settings:
        return text
    tools = {tool: table(settings, "tool", tool) for tool in _INSTALLERS}
    return json.dumps(settings | {"tool": tools}, sort_keys=True, default=str)


PREPARING = Preparing(
    name="python",
    needs=_needs,
    groundwork=_groundwork,
    first_steps=_first_steps,
    manifests=(
        r"(pyproject|uv|poetry)\.toml|setup\.(py|cfg)|(uv|poetry)\.lock|Pipfile",
        r"[\w.-]*(requirements|constraints)[\w.-]*\.txt|(base|common|dev|local|test(s|ing)?)\.txt",
    ),
    essence=_essence,
    generates=(r"_*version_*\.py", r".*\.so"),
    variables={
        "PIP_USE_PEP517": "1",  # an older kind of editable install would keep its records in the project
        "PIP_PROGRESS_BAR": "off",
        "POETRY_KEYRING_ENABLED": "false",
        "POETRY_NO_INTERACTION": "1",
        "UV_LINK_MODE": "copy",  # commands can write the cache, and must not reach the environment through it
        "UV_PYTHON_DOWNLOADS": "never",
    },
)
