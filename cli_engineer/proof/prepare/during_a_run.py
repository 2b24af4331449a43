"""Keeps a run's environment in step with its manifests, for the checks and for a model's commands."""

import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import CheckResult, Source
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.storage import write_atomically
from cli_engineer.core.text import joined, listed, one_line
from cli_engineer.errors import Stopped
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.prepare.job import is_a_manifest
from cli_engineer.proof.prepare.outcome import Preparation
from cli_engineer.proof.prepare.preparer import Preparer
from cli_engineer.toolchains.registry import gather, installs_packages
from cli_engineer.workspace.commands.shell import Shell

_MISSING_PACKAGE = gather(lambda t: t.output.missing_package)
_LENT = gather(lambda t: t.packages.lent)


class RunPreparer:
    """What it lends to the workspace is taken back when `cleanup` closes."""

    def __init__(
        self, shell: Shell, artifacts: ArtifactManager, watcher: Watcher, settings: Settings, cleanup: ExitStack
    ) -> None:
        self._shell = shell
        self._artifacts = artifacts
        self._watcher = watcher
        self._preparer = Preparer(shell, settings, cleanup)
        self._loan = shell.loan(self._preparer.store.folder)
        self._prepared_for: object = None
        self._is_settled = False
        self._one_at_a_time = threading.RLock()
        self.latest = Preparation()
        cleanup.callback(self._loan.take_back)

    def refresh(self, span: Span) -> str:
        """It costs nothing unless the run has changed a manifest. Returns what a model should know of a failure."""
        with self._one_at_a_time:
            manifests = {path: version for path, version in self._artifacts.log.state.items() if is_a_manifest(path)}
            if self._is_settled or manifests == self._prepared_for:
                return ""
            self._prepared_for = manifests
            setbacks = self._prepare(span, change_of(self._artifacts), with_the_old=False).setbacks
            return joined(f"[{setback.why}]" for setback in setbacks)

    def fault_in(self, baseline: Sequence[CheckResult]) -> str:
        """Why the tests lack their packages, if a model's recipe could be tried in place of the rules."""
        if not (self._shell.installs_unasked or self._shell.can_ask_the_user) or self.latest.would_install:
            return ""
        failed = [result.output for result in baseline if result.check.source is Source.PROJECT and not result.green]
        missing = {name for output in failed for pattern in _MISSING_PACKAGE for name in re.findall(pattern, output)}
        missing -= set(re.findall(r"\w+", " ".join(self._artifacts.workspace.listing()))) if missing else set()
        faults = [setback.why for setback in self.latest.setbacks if setback.result]
        return joined([*faults, *(f"{name} is not installed." for name in sorted(missing))], " ")

    def before_writing(self, span: Span, plan: Plan) -> None:
        """Raises Stopped if the plan needs packages and the user does not allow that.

        An existing project may well have what a check of the plan would install.
        """
        needs = [name for name in plan.packages if re.split(r"[<>=~ ]", name.lower())[0] not in _LENT]
        if self._artifacts.workspace.from_scratch and not needs:
            commands = [*plan.checks, plan.start.command if plan.start else ""]
            needs = [f"`{one_line(command)}`" for command in commands if installs_packages(command)]
        if needs and not self._shell.may_install(span, f"The plan needs packages: {listed(needs)}."):
            raise Stopped(
                f"The plan needs packages ({listed(needs)}), and installing is not allowed. "
                "The plan is kept. To carry on: cli-engineer resume --install"
            )
        if plan.setup and not self._artifacts.workspace.from_scratch:
            self._preparer.try_a_recipe(span, change_of(self._artifacts), plan.setup)
            self._prepared_for = None
        self.refresh(span)

    def for_a_proof(self, span: Span, iteration: int) -> Preparation:
        """A new project is given the lock files that its install has written."""
        preparation = self._prepare(span, change_of(self._artifacts), with_the_old=True)
        root = self._artifacts.workspace.root
        locks = {
            root / path: (prepared.tree / path).read_bytes()
            for prepared in preparation.provision.own
            for path in prepared.lock_files
            if (root / path).parent.resolve() == (root / path).parent
        }
        if new := {file: data for file, data in locks.items() if not file.is_file() or file.read_bytes() != data}:
            with self._watcher.watching(span.child("install"), Author("install", iteration)):
                for file, data in new.items():
                    write_atomically(file, data)
            self._preparer.keep_to(preparation.provision, change_of(self._artifacts))
        return preparation

    def for_another_change(self, span: Span, change: ChangeSet) -> Preparation:
        """For one that is audited, and runs only in copies. Its environment serves the commands from then on."""
        self._is_settled = True
        return self._preparer.prepare(span, change)

    def _prepare(self, span: Span, change: ChangeSet, with_the_old: bool) -> Preparation:
        earlier = self._shell.provision
        self.latest = self._preparer.prepare(span, change, with_the_old)
        if self.latest.provision != earlier:
            self._loan.make(self.latest.provision)
        return self.latest


def change_of(artifacts: ArtifactManager) -> ChangeSet:
    """The run's changes as they are on disk now, without what only its checks wrote."""
    changes = [change for change in artifacts.log.changes if not artifacts.ownership.is_by_checks_alone(change.path)]
    edited = set(artifacts.ownership.changed_since())
    present = [
        change.but(after=artifacts.store.keep(change.path)) if change.path in edited else change for change in changes
    ]
    return ChangeSet(
        [change for change in present if change.before != change.after], artifacts.workspace, artifacts.store
    )
