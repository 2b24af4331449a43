"""Makes one environment, by running a job's commands in a copy of the project that lies beside it."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.artifacts.working_copy import make_working_copy
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.storage import writing
from cli_engineer.errors import Refusal, StorageError
from cli_engineer.events import CheckCompleted, CheckStarted
from cli_engineer.proof.checks.runner import read_result
from cli_engineer.proof.prepare.job import Job
from cli_engineer.toolchains.preparing import Prepared, Provision, Setup
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import Purpose, detach, relocate
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import holds_dependencies, is_environment, is_machine_made
from cli_engineer.workspace.survey import walk


class InstallFailed(Exception):
    """A command of an install has not passed."""

    def __init__(self, result: CheckResult) -> None:
        self.result = result


class Making:
    """The project's own code may run in an install, so nothing that it leaves is trusted, and git never sees it."""

    def __init__(self, span: Span, job: Job, shell: Shell, timeout: float) -> None:
        self._span = span
        self._job = job
        self._shell = shell
        self._timeout = timeout
        self._refused: list[str] = []
        self._commands_run = 0

    def make(self, folder: Path) -> Prepared:
        """Raises InstallFailed."""
        job = self._job
        prepared = Prepared(folder, job.names, job.files.package, tree=folder)
        with writing(folder):
            prepared.tools.mkdir()
            prepared.content.mkdir()
        provision = Provision((prepared,))
        for step in job.groundwork:
            self._run(step, Place(prepared.tools, provision=provision, fills=prepared.tools))

        tree = self._copy_the_project(prepared.content)
        before = set(_paths_in(tree))
        locks = {path: (tree / path).read_bytes() for path in before if self._is_a_lock(tree, path)}
        for step in job.steps:
            self._run(step, Place(tree, step.folder, provision=provision, fills=prepared.content))
        if tree.resolve() != tree:
            raise StorageError(f"The install has moved its own folder, {tree}. Look at the project's install scripts.")

        after = set(_paths_in(tree))
        products = self._products_among(tree, after - before)
        written = [
            path for path in after if self._is_a_lock(tree, path) and locks.get(path) != (tree / path).read_bytes()
        ]
        with writing(folder):
            _remove_all_but({tree / path for path in (*products, *written)}, prepared.content / "copy", tree)
            for environment in filter(is_environment, prepared.content.iterdir()):
                relocate(environment, tree, job.files.change.workspace.origin)
        refused = tuple(dict.fromkeys(self._refused))
        return replace(prepared, tree=tree, products=products, lock_files=tuple(sorted(written)), refused=refused)

    def _copy_the_project(self, folder: Path) -> Path:
        change = self._job.files.change
        tree = make_working_copy(change.workspace, None, folder, Purpose.BARE)
        if not self._shell.is_confined:
            detach(folder, change.workspace.root, change.workspace.origin)
        VersionStore(Workspace(tree), change.store.objects.folder).lay_out(self._job.files.replaced)
        return tree

    def _run(self, step: Setup, place: Place) -> None:
        """If the fallback fails too, it is the first failure that the user needs to hear of."""
        if not step.command:
            return
        check = Check(command=step.command, source=Source.MANIFEST, title=step.typed, folder=step.folder)
        result = self._try(check, place)
        if result.outcome is Outcome.PASSED:
            return
        if step.fallback and result.outcome is Outcome.FAILED:
            less = check.but(command=step.fallback, title=f"{step.typed}, asking for less")
            if self._try(less, place).outcome is Outcome.PASSED:
                return
        raise InstallFailed(result)

    def _try(self, check: Check, place: Place) -> CheckResult:
        self._commands_run += 1
        span = self._span.child(Phase.INSTALL.span_name, f"{self._job.key}-{self._commands_run}")
        span.raise_if_cancelled()
        span.emit(CheckStarted(check=check, phase=Phase.INSTALL))
        try:
            result = read_result(check, self._shell.run(span, check.command, self._timeout, place=place), [])
        except Refusal as refusal:
            result = CheckResult(check=check, outcome=Outcome.NOT_ALLOWED, output=str(refusal))
        self._refused += result.refused_hosts
        return span.emit(CheckCompleted(result=result, phase=Phase.INSTALL, in_place=False)).result

    def _is_a_lock(self, tree: Path, path: str) -> bool:
        """Or another manifest, since tidying one rewrites it. Only a new project takes them."""
        is_of_the_install = is_machine_made(path) or path in self._job.manifests
        is_a_plain_file = (tree / path).is_file() and not (tree / path).is_symlink()
        return self._job.files.change.workspace.from_scratch and is_of_the_install and is_a_plain_file

    def _products_among(self, tree: Path, new_paths: set[str]) -> tuple[str, ...]:
        """What was built from the code is never one, as it would stand for every later version of that."""
        patterns = [pattern for toolchain in self._job.ecosystems for pattern in toolchain.preparing.generates]
        generated = {path for path in new_paths if any(re.fullmatch(one, Path(path).name) for one in patterns)}
        packages = {path for path in new_paths if holds_dependencies(tree / path) and not is_environment(tree / path)}
        return tuple(
            sorted(path for path in packages | generated.difference(walk(tree)) if not (tree / path).is_symlink())
        )


def _paths_in(tree: Path) -> Iterator[str]:
    """Without what is inside a folder of packages or a repository."""
    for folder, subfolders, files in os.walk(tree):
        yield from (os.path.relpath(os.path.join(folder, name), tree) for name in (*subfolders, *files))
        subfolders[:] = [name for name in subfolders if name != ".git" and not holds_dependencies(Path(folder, name))]


def _remove_all_but(kept: set[Path], folder: Path, tree: Path) -> None:
    """Old code that stayed here could be imported in place of the change."""
    for entry in folder.iterdir():
        if entry in kept:
            continue
        if entry.is_symlink() or not entry.is_dir():
            entry.unlink()
        elif any(path.is_relative_to(entry) for path in (tree, *kept)):
            _remove_all_but(kept, entry, tree)
        else:
            shutil.rmtree(entry)
