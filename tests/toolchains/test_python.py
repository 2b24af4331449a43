"""Which Python runs the tests, and which code it imports."""

import sys
import venv
from base64 import urlsafe_b64encode
from hashlib import sha256
from pathlib import Path

import pytest
from support.replies import BAD, FIX, GOOD, ONE, TEST, WHOLE, command, writing

from cli_engineer.proof.checks.discovery import project_gates
from cli_engineer.workspace.files import Workspace

pytestmark = pytest.mark.end_to_end

ONCE = ("--max-iterations", "1")


def test_python_in_a_check_is_the_projects_own(user):
    user.has(
        {".venv/pyvenv.cfg": "", ".venv/bin/python": f'#!/bin/sh\nOWN=yes exec {sys.executable} "$@"\n', "a.py": ""}
    )
    (user.cwd / ".venv/bin/python").chmod(0o755)
    user.script(planner=ONE, executor=WHOLE)
    assert user.asks("fix a.py", "--check", "python -c 'import os; os.environ[\"OWN\"]'", *ONCE).code == 0


def activate(user, monkeypatch, variable):
    """An environment outside the project, with a package of its own and no pytest."""
    environment = user.cwd.parent / "shop-env"
    venv.create(environment, symlinks=True)
    (next(environment.glob("lib/*/site-packages")) / "house_rates.py").write_text("RATE = 4\n")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv(variable, str(environment))


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_an_activated_environment_is_used_though_it_has_no_pytest(user, monkeypatch, variable):
    activate(user, monkeypatch, variable)
    user.has({"calc.py": BAD, "test_calc.py": "from house_rates import RATE\n" + TEST.replace("4", "RATE")})
    user.script(planner=writing("calc.py"), executor=FIX)
    assert user.asks("fix add", *ONCE).verdict == (0, True)


@pytest.mark.parametrize("manager", ["poetry", "pipenv"])
@pytest.mark.slow
def test_the_environment_that_a_manager_keeps_elsewhere_is_found(user, manager):
    key = urlsafe_b64encode(sha256(bytes(user.cwd)).digest()).decode()[:8]
    places = {"poetry": f".cache/pypoetry/virtualenvs/shop-{key}-py3.11", "pipenv": ".local/share/virtualenvs/shop-x"}
    environment = Path.home() / places[manager]
    venv.create(environment, symlinks=True)
    (environment / ".project").write_text(str(user.cwd))
    (next(environment.glob("lib/*/site-packages")) / "house_rates.py").write_text("RATE = 4\n")
    manifest = {"poetry": "pyproject.toml", "pipenv": "Pipfile"}[manager]
    test = "from house_rates import RATE\n" + TEST.replace("4", "RATE")
    user.has({manifest: "", "calc.py": BAD, "test_calc.py": test}, git=True)
    user.has({"calc.py": GOOD})
    assert user.verifies().verdict == (0, True)
    assert user.verifies("--check", f'test "$VIRTUAL_ENV" = "{environment}"').code == 0


FINDER = """import importlib.util, sys
MAPPING = {'sums': '%s'}
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("words", [[], ["--no-sandbox"]])
@pytest.mark.slow
def test_old_code_really_runs_where_an_editable_package_has_another_name_than_its_folder(user, words):
    user.has(
        {".gitignore": ".venv\n", "lib/__init__.py": BAD, "tests/test_a.py": TEST.replace("calc", "sums")}, git=True
    )
    venv.create(user.cwd / ".venv", symlinks=True)
    packages = next(user.cwd.glob(".venv/lib/*/site-packages"))
    (packages / "__editable___sums_finder.py").write_text(FINDER % (user.cwd / "lib"))
    (packages / "sums.pth").write_text("import __editable___sums_finder\n")
    user.has({"lib/__init__.py": GOOD})
    assert user.verifies(*words).verdict == (0, True)


@pytest.mark.parametrize("words", [[], ["--no-sandbox"]])
def test_old_code_really_runs_despite_an_editable_install(user, words):
    user.has({".gitignore": ".venv\n", "lib/calc.py": BAD, "tests/test_calc.py": TEST}, git=True)
    venv.create(user.cwd / ".venv", symlinks=True)
    (next(user.cwd.glob(".venv/lib/*/site-packages")) / "calc.pth").write_text(f"{user.cwd}/lib\n")
    user.has({"lib/calc.py": GOOD})
    assert user.verifies(*words).verdict == (0, True)


def test_the_model_sees_pytest_as_the_user_would(user):
    user.has({"calc.py": GOOD, "test_calc.py": TEST})
    model = user.script(planner=ONE, executor=[command("pytest -q"), WHOLE])
    user.asks("add a.py", *ONCE)
    output = model.asked("executor")[1].last
    assert "1 passed" in output and "test_add" not in output and "xml" not in output


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"tox.ini": "[tox]\nenv_list =\n    mypy\n[testenv:mypy]\ncommands =\n    mypy src {posargs}\n"},
            ["mypy src"],
        ),
        ({"tox.ini": "deps =\n    black == 24.1\ncommands = black {posargs:src}\n"}, ["black --check src"]),
        ({"Makefile": "types:\n\tuv run mypy\n", "mypy.ini": "[mypy]\nfiles = src\n"}, ["mypy"]),
        (
            {"pyproject.toml": "[tool.ruff]\n", "Makefile": "fix:\n\truff check --fix src\n"},
            ["ruff check --no-fix src"],
        ),
        ({"pyproject.toml": "[project]\n"}, []),
    ],
)
def test_gates_are_run_as_the_project_spells_them_out(user, files, expected):
    user.has(files)
    assert [gate.command for gate in project_gates(Workspace(user.cwd))] == expected
