"""The scripts of a `package.json`: which one tests, which ones lint or build, and what runs them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from cli_engineer.toolchains.toolchain import Project

_MANAGERS_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PLACEHOLDER_SCRIPT = "no test specified"  # what `npm init` writes
GATE_SCRIPT = r"lint|type-?check|check[:-](types|format)|(types|format|fmt|prettier)[:-]check|test:types|build"


def scripts_in(package_json: str) -> dict[str, str]:
    try:
        return {name: str(script) for name, script in json.loads(package_json)["scripts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def test_script(package_json: str) -> str:
    return scripts_in(package_json).get("test", "")


def test_command(project: Project) -> str | None:
    script = test_script(project.text("package.json"))
    if not script or _PLACEHOLDER_SCRIPT in script:
        return None
    manager = manager_of(project.root)
    if manager == "bun":
        return "bun run test"  # `bun test` would start bun's own runner, whatever the script says
    return f"{manager} test"


def gates(project: Project) -> Iterator[str]:
    scripts = scripts_in(project.text("package.json"))
    manager = manager_of(project.root)
    for name in scripts:
        is_part_of_the_tests = re.search(rf"\b(run|pnpm|yarn) {re.escape(name)}( |$)", scripts.get("test", ""))
        if re.fullmatch(GATE_SCRIPT, name) and not is_part_of_the_tests:
            yield f"{manager} run {name}"
    has_a_compiler = (project.root / "node_modules/.bin/tsc").exists() and project.text("tsconfig.json")
    if has_a_compiler and not re.search(r"tsc\b|tsd\b|typecheck", " ".join(scripts.values())):
        yield "node_modules/.bin/tsc --noEmit"


def manager_of(package: Path) -> str:
    """A member of a monorepo has its lock file further up."""
    for folder in (package, *package.parents):
        for lock_file, manager in _MANAGERS_BY_LOCK_FILE.items():
            if (folder / lock_file).exists():
                return manager
        if (folder / ".git").exists() or (folder / "package-lock.json").exists():
            break
    return "npm"
