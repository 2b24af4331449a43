"""Gives a new project the packages that its manifests declare, and finds those that it imports and they lack."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.text import listed, one_line
from cli_engineer.errors import Stopped
from cli_engineer.events import CheckCompleted, CheckStarted
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.toolchains.project_files import ListedOnce
from cli_engineer.toolchains.registry import gather, installs_packages, language_of, toolchains
from cli_engineer.toolchains.toolchain import Setup
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_machine_made
from cli_engineer.workspace.syntax import required_imports

_LENT = gather(lambda t: t.packages.lent)

_ONLY_MATERIAL = {"testdata", "fixtures", "templates", "vendor"}


@dataclass(frozen=True)
class Installer:
    """Installs in the workspace, so that the checks can run there and the lock files become part of the project."""

    runner: CheckRunner
    workspace: Workspace
    watcher: Watcher

    def require_the_network_for(self, span: Span, plan: Plan) -> None:
        """Raises Stopped if the plan needs packages and the user does not allow that.

        An existing project may well have what a check of the plan would install.
        """
        needs = [name for name in plan.packages if re.split(r"[<>=~ ]", name.lower())[0] not in _LENT]
        if self.workspace.from_scratch and not needs:
            commands = [*plan.checks, plan.start.command if plan.start else ""]
            needs = [f"`{one_line(command)}`" for command in commands if installs_packages(command)]
        if needs and not self.runner.shell.may_install(span, f"The plan needs packages: {listed(needs)}."):
            raise Stopped(
                f"The plan needs packages ({listed(needs)}), and the network is not allowed. "
                "The plan is kept. To carry on: cli-engineer resume --allow-network"
            )

    def install(self, context: IterationContext) -> CheckResult | None:
        """Returns the result that put an end to it, if one did."""
        downloads = [setup for setup in setup_of(self.workspace) if setup.downloads]
        for number, setup in enumerate(downloads, 1):
            check = as_a_check(setup)
            span = context.span.child(Phase.INSTALL.span_name, number)
            span.emit(CheckStarted(check=check, phase=Phase.INSTALL))
            with self.watcher.watching(span, Author("install", context.number)):
                result = self.runner.run(span, check, Place(self.workspace.root))
            span.emit(CheckCompleted(result=result, phase=Phase.INSTALL))
            if result.outcome is not Outcome.PASSED:
                return result
        return None


def setup_of(project: Workspace) -> tuple[Setup, ...]:
    files = ListedOnce(project)
    return gather(lambda toolchain: toolchain.running.setup(files))


def as_a_check(setup: Setup) -> Check:
    return Check(command=setup.command, source=Source.MANIFEST, title=setup.typed, folder=setup.folder)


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
