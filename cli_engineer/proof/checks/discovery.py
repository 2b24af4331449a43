"""Finds a project's own test commands and gates by asking each toolchain, and tells which a command line runs."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.checks import Check, Source
from cli_engineer.toolchains.project_files import (
    ListedOnce,
    automation_lines,
    product_files,
    spelled_out,
    without_launcher,
)
from cli_engineer.toolchains.registry import any_of, gather, is_project_root, toolchains
from cli_engineer.toolchains.toolchain import Project, Toolchain
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_test

_MANIFESTS = dict(gather(lambda t: t.packages.manifests.items()))
_MANIFEST_OPTIONS = gather(lambda t: t.packages.manifest_options)

_TEST_RUNNER = re.compile(any_of(lambda t: t.tests.runners))
_GATE = re.compile(any_of(lambda t: t.gates.programs))
_VERBOSITY = re.compile(r" (-q+|-v+|--quiet|--verbose|--no-fail-fast|run(?= test))\b")
_HARMLESS_PARTS = re.compile(r"^cd \S+ && |\s*2>&1|\|\s*(head|tail|grep)\b[^|;&<>`$]*")
_ASKS_FOR_MORE = re.compile(
    r"[|;&<>`$\n]|\s-u\b|update|regen|rewrite|accept|record|bless|--fix\b|--write", re.IGNORECASE
)
_LAUNCHER = r"\w+=\S* |timeout \S+ |[\w./]+ (-m|run|exec) |npx "
_TEST_SCRIPT = re.compile(r"scripts?/test|(scripts?/|tests?/)?run[-_]?tests?\.sh|(scripts?/)?tests?\.sh")
_SUITE_IN_CI = re.compile(r"(npm|pnpm|yarn|bun) run test\b|npx \w|node \S|make check\b")
_MAY_RUN_TESTS = re.compile(r"test(?!:(types?|lint|format)\b)|spec\b|\.t\b")
_PROJECT_MARKS = gather(lambda t: t.marks)
_STARTS_A_SUITE = re.compile(rf"({_LAUNCHER})*(\S*/)?({_TEST_RUNNER.pattern})")


def project_checks(workspace: Workspace, folder: str = "") -> list[Check]:
    """The suites of the whole project, or of the package in `folder`."""
    package = _package_in(workspace, folder)
    checks: list[Check] = []
    for toolchain in toolchains():
        command = toolchain.tests.command(package)
        if command and not _is_run_already(toolchain.delegates_to(package, command), checks):
            checks.append(Check(command=command, source=Source.PROJECT, title=toolchain.tests.title, folder=folder))
    if not checks and not folder and (command := _suite_of_another_kind(package)):
        checks.append(Check(command=command, source=Source.PROJECT))
    return checks


def _is_run_already(script: str, checks: Sequence[Check]) -> bool:
    """As a Makefile's target is that calls pytest."""
    ecosystem = ecosystem_of(script)
    return ecosystem is not None and any(ecosystem_of(check.command) is ecosystem for check in checks)


def _suite_of_another_kind(project: Project) -> str | None:
    """Where no toolchain finds one: the project's own script for its tests, or else what its CI runs at the top."""
    paths = project.listing()
    if script := next(filter(_TEST_SCRIPT.fullmatch, paths), None):
        return f"./{script}" if os.access(project.root / script, os.X_OK) else f"bash {script}"
    lines = [line for line in spelled_out(automation_lines(project), ".+") if _SUITE_IN_CI.match(line)]
    return next((line for line in lines if only_runs_tests(line) and not missing_manifest(line, project.root)), None)


def project_gates(workspace: Workspace, folder: str = "") -> list[Check]:
    """Without a script that only calls gates which are run anyway."""
    package = _package_in(workspace, folder)
    commands: list[str] = []
    for toolchain in toolchains():
        for command in toolchain.gates.commands(package):
            script = toolchain.delegates_to(package, command).splitlines()
            if not (commands and script and all(map(runs_a_gate, script))):
                commands.append(command)
    return [Check(command=command, source=Source.GATE, folder=folder) for command in commands]


def _package_in(workspace: Workspace, folder: str) -> ListedOnce:
    return ListedOnce(Workspace(workspace.root / folder) if folder else workspace)


def packages_holding(paths: Iterable[str], root: Path) -> list[str]:
    """For each path, the nearest folder below the root that is a project of its own. A test's fixture is not one."""
    packages = set()
    for path in paths:
        folders = [str(folder) for folder in PurePosixPath(path).parents[:-1] if not is_test(f"{folder}/")]
        packages.add(next((folder for folder in folders if is_project_root(root / folder)), ""))
    return sorted(packages - {""})


def packages_that_use(packages: Sequence[str], workspace: Workspace) -> list[str]:
    """The other packages whose manifests name the folder of one of these, directly or through each other."""
    paths = product_files(workspace) if packages else []
    manifests = [PurePosixPath(path) for path in paths if "/" in path and path.rpartition("/")[2] in _PROJECT_MARKS]
    found = list(packages)
    for package in found:  # which grows meanwhile
        named = re.compile(rf"""["'/\s]{re.escape(PurePosixPath(package).name)}["'\s=<>~]""")
        users = {str(manifest.parent) for manifest in manifests if named.search(workspace.text(str(manifest)))}
        found += sorted(users.difference(found))
    return found[len(packages) :]


def is_a_chain(check: Check, workspace: Workspace) -> bool:
    """Whether its script starts several runs of tests, so that a failure of one keeps the next from starting."""
    ecosystem = ecosystem_of(check.command)
    script = ecosystem.delegates_to(_package_in(workspace, check.folder), check.command) if ecosystem else ""
    parts = [part for part in re.split(r"&&|\n", script) if _MAY_RUN_TESTS.search(part) or runs_a_suite(part)]
    return len(parts) > 1


def ecosystem_of(command: str) -> Toolchain | None:
    """The one whose runner the command starts."""
    return next(
        (found for found in toolchains() if any(re.search(runner, command) for runner in found.tests.runners)), None
    )


def missing_manifest(command: str, root: Path) -> str | None:
    """The file, such as `package.json`, for lack of which the command would test a project around this one."""
    program = command.strip().partition(" ")[0]
    manifest = _MANIFESTS.get(program)
    if manifest is None or (root / manifest).exists():
        return None
    if any(option in command for option in _MANIFEST_OPTIONS):
        return None
    return manifest


def is_the_same_suite(command: str, other: str) -> bool:
    """Whether they differ only in how much they print."""
    return _VERBOSITY.sub("", without_launcher(command)) == _VERBOSITY.sub("", without_launcher(other))


def runs_a_gate(command: str) -> bool:
    return bool(_GATE.match(without_launcher(command)))


def runs_a_suite(command: str) -> bool:
    return bool(_TEST_RUNNER.search(command))


def only_runs_tests(command: str) -> bool:
    """Whether the command starts a suite and no other program, and does not ask the suite to rewrite files."""
    core = _HARMLESS_PARTS.sub("", command.strip())
    return bool(_STARTS_A_SUITE.match(core)) and not _ASKS_FOR_MORE.search(core)
