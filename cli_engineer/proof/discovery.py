"""Finds a project's own test commands by asking each toolchain."""

import re
from pathlib import Path

from cli_engineer.toolchains.registry import any_of, gather, toolchains
from cli_engineer.workspace.files import Workspace

_TEST_RUNNER = re.compile(any_of(lambda t: t.tests.runners))
_HARMLESS_PARTS = re.compile(r"^cd \S+ && |\s*2>&1|\|\s*(head|tail|grep)\b[^|;&<>`$]*")
_ASKS_FOR_MORE = re.compile(
    r"[|;&<>`$\n]|\s-u\b|update|regen|rewrite|accept|record|bless|--fix\b|--write", re.IGNORECASE
)
_LAUNCHER = r"\w+=\S* |timeout \S+ |[\w./]+ (-m|run|exec) |npx "
_STARTS_A_SUITE = re.compile(rf"({_LAUNCHER})*(\S*/)?({_TEST_RUNNER.pattern})")
_MANIFESTS = dict(gather(lambda t: t.packages.manifests.items()))
_MANIFEST_OPTIONS = gather(lambda t: t.packages.manifest_options)


def project_checks(workspace: Workspace) -> list[str]:
    commands: list[str] = []
    for toolchain in toolchains():
        command = toolchain.tests.command(workspace)
        repeats_a_suite = bool(commands) and runs_a_suite(toolchain.tests.delegates_to(workspace))
        if command and not repeats_a_suite:
            commands.append(command)
    return commands


def runs_a_suite(command: str) -> bool:
    return bool(_TEST_RUNNER.search(command))


def only_runs_tests(command: str) -> bool:
    """Whether the command starts a suite and no other program, and does not ask the suite to rewrite files."""
    core = _HARMLESS_PARTS.sub("", command.strip())
    return bool(_STARTS_A_SUITE.match(core)) and not _ASKS_FOR_MORE.search(core)


def missing_manifest(command: str, root: Path) -> str | None:
    """The file, such as `package.json`, for lack of which the command would test a project around this one."""
    program = command.strip().partition(" ")[0]
    manifest = _MANIFESTS.get(program)
    if manifest is None or (root / manifest).exists():
        return None
    if any(option in command for option in _MANIFEST_OPTIONS):
        return None
    return manifest
