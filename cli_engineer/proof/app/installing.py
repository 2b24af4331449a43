"""The commands that set up a new project, and the packages that it imports and its manifests lack."""

import shlex
from collections.abc import Iterator

from cli_engineer.core.records.checks import Check, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.proof.checks.discovery import ecosystem_of
from cli_engineer.toolchains.preparing import Setup
from cli_engineer.toolchains.project_files import ListedOnce
from cli_engineer.toolchains.registry import gather, language_of, toolchains
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_machine_made
from cli_engineer.workspace.syntax import required_imports

_ONLY_MATERIAL = {"testdata", "fixtures", "templates", "vendor"}


def setup_of(project: Workspace) -> tuple[Setup, ...]:
    files = ListedOnce(project)
    return gather(lambda toolchain: toolchain.running.setup(files))


def as_a_check(setup: Setup) -> Check:
    return Check(command=setup.command, source=Source.MANIFEST, title=setup.typed, folder=setup.folder)


def as_typed(suite: Check, project: Workspace) -> str:
    """The command with which its owner runs it."""
    ecosystem = None if suite.folder else ecosystem_of(suite.command)
    return ecosystem.running.tests_as_typed(ListedOnce(project), suite.command) if ecosystem else suite.command


def typed_at_the_root(command: str, folder: str) -> str:
    return f"(cd {shlex.quote(folder)} && {command})" if folder else command


def undeclared_packages(installed: Workspace) -> Iterator[Finding]:
    """It reads the code, since a test or a start need not get as far as every import."""
    first_uses: dict[str, str] = {}
    for path in installed.listing():
        if is_machine_made(path) or not _ONLY_MATERIAL.isdisjoint(path.split("/")):
            continue
        for package, line in _missing_in(installed, path):
            first_uses.setdefault(package, f"{path}:{line}")
    for package, location in first_uses.items():
        message = f"{location} imports {package}, which no manifest declares. Declare it, or do without it."
        yield Finding(kind=About.RUNS, weight=Weight.BLOCKS, message=message, location=location)


def _missing_in(installed: Workspace, path: str) -> Iterator[tuple[str, int]]:
    for toolchain in toolchains():
        if language_of(path) not in toolchain.languages:
            continue
        for module, line in required_imports(path, installed.text(path)):
            if package := toolchain.running.missing_package(installed, path, module):
                yield package, line
