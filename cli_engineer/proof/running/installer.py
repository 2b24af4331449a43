"""Gives a new project the packages that it declares, and stops a run that could never get them."""

import re
from dataclasses import dataclass

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.tracking.watcher import Watcher
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import CheckResult, Outcome, Phase
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.text import listed, one_line
from cli_engineer.errors import Stopped
from cli_engineer.events import CheckCompleted, CheckStarted
from cli_engineer.proof.runner import CheckRunner
from cli_engineer.proof.running.setup import as_a_check, setup_of
from cli_engineer.toolchains.registry import gather, installs_packages
from cli_engineer.workspace.environment import Place
from cli_engineer.workspace.files import Workspace

_LENT = gather(lambda t: t.packages.lent)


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
