"""Finds the project's own test commands."""

import json
import re
from contextlib import suppress
from pathlib import Path

from cli_engineer.workspace.environment import has_pytest_settings
from cli_engineer.workspace.files import Workspace

_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
RUNS_A_SUITE = re.compile(r"pytest|unittest|tox|(npm|yarn|cargo|go) (run )?test")
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_MAKE_TEST = re.compile(r"^test\s*:.*(?:\r?\n\t.*)*", re.MULTILINE)
# Without its own file in the workspace, each of these would climb to a project around it.
_NEEDS = {**dict.fromkeys(("npm", "pnpm", "yarn"), "package.json"), "cargo": "Cargo.toml"}


def project_checks(workspace: Workspace, venv: Path | None) -> list[str]:
    root = workspace.root
    commands = [
        _python(workspace, venv),
        _node(workspace),
        "cargo test --no-fail-fast" if (root / "Cargo.toml").is_file() else None,
        "go test -v ./..." if (root / "go.mod").is_file() else None,
    ]
    found = [command for command in commands if command]
    recipe = make_recipe(workspace.text("Makefile"))
    is_same_suite = found and RUNS_A_SUITE.search(recipe)
    return [*found, "make test"] if recipe and not is_same_suite else found


def make_recipe(makefile: str) -> str:
    return found[0] if (found := _MAKE_TEST.search(makefile)) else ""


def node_script(package: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(package)["scripts"]["test"])
    return ""


def missing_file(command: str, root: Path) -> str | None:
    needed = _NEEDS.get(command.strip().partition(" ")[0])
    return (
        needed
        if needed and not (root / needed).exists() and not re.search(r"--(prefix|manifest-path)", command)
        else None
    )


def _python(workspace: Workspace, venv: Path | None) -> str | None:
    root, tests = workspace.root, [path for path in workspace.listing() if _PYTHON_TEST.search(path)]
    if not tests:
        return None
    if not has_pytest_settings(root):
        for script, words in {"manage.py": " test -v 2", "runtests.py": "", "tests/runtests.py": ""}.items():
            if (root / script).is_file():
                return f"python {script}{words}"
    if venv and not any(venv.glob("lib/*/site-packages/pytest")) and "unittest" in workspace.text(tests[0]):
        loose = tests[0].startswith("tests/") and not (root / "tests/__init__.py").exists()
        return "python -m unittest discover -v" + " -s tests" * loose
    return "python -m pytest -q" + " -o 'python_files=tests.py'" * all(path.endswith("tests.py") for path in tests)


def _node(workspace: Workspace) -> str | None:
    script = node_script(workspace.text("package.json"))
    if not script or "no test specified" in script:
        return None
    return next((manager for lock, manager in _LOCKS.items() if (workspace.root / lock).exists()), "npm") + " test"
