"""Finds a project's own test commands and gates by asking each toolchain."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.checks import Check, Source
from cli_engineer.proof.command_kinds import runs_a_gate, runs_a_suite
from cli_engineer.toolchains.registry import gather, is_project_root, toolchains
from cli_engineer.workspace.file_kinds import is_test
from cli_engineer.workspace.files import Workspace

_MANIFESTS = dict(gather(lambda t: t.packages.manifests.items()))
_MANIFEST_OPTIONS = gather(lambda t: t.packages.manifest_options)


def project_checks(workspace: Workspace, folder: str = "") -> list[Check]:
    """The suites of the whole project, or of the package in `folder`."""
    package = Workspace(workspace.root / folder) if folder else workspace
    checks: list[Check] = []
    for toolchain in toolchains():
        command = toolchain.tests.command(package)
        if command and not (checks and runs_a_suite(toolchain.delegates_to(package, command))):
            checks.append(Check(command=command, source=Source.PROJECT, title=toolchain.tests.title, folder=folder))
    return checks


def project_gates(workspace: Workspace, folder: str = "") -> list[Check]:
    """Without a script that only calls gates which are run anyway."""
    package = Workspace(workspace.root / folder) if folder else workspace
    commands: list[str] = []
    for toolchain in toolchains():
        for command in toolchain.gates.commands(package):
            script = toolchain.delegates_to(package, command).splitlines()
            if not (commands and script and all(map(runs_a_gate, script))):
                commands.append(command)
    return [Check(command=command, source=Source.GATE, folder=folder) for command in commands]


def packages_holding(paths: Iterable[str], root: Path) -> list[str]:
    """For each path, the nearest folder below the root that is a project of its own. A test's fixture is not one."""
    packages = set()
    for path in paths:
        folders = [str(folder) for folder in PurePosixPath(path).parents[:-1] if not is_test(f"{folder}/")]
        packages.add(next((folder for folder in folders if is_project_root(root / folder)), ""))
    return sorted(packages - {""})


def missing_manifest(command: str, root: Path) -> str | None:
    """The file, such as `package.json`, for lack of which the command would test a project around this one."""
    program = command.strip().partition(" ")[0]
    manifest = _MANIFESTS.get(program)
    if manifest is None or (root / manifest).exists():
        return None
    if any(option in command for option in _MANIFEST_OPTIONS):
        return None
    return manifest
