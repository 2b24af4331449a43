"""What one environment is made from: a version of a package's files, and the commands that install it."""

import json
import platform
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cli_engineer.core.records.files import FileStates
from cli_engineer.core.storage import digest
from cli_engineer.proof.change import ChangeSet
from cli_engineer.toolchains.preparing import Needs, Setup
from cli_engineer.toolchains.project_files import product_files, without_scenarios
from cli_engineer.toolchains.registry import language_of, toolchains
from cli_engineer.toolchains.toolchain import Toolchain
from cli_engineer.workspace.paths import is_machine_made, on_disk
from cli_engineer.workspace.textfile import TextFile


class PackageFiles:
    """A Project: one package of a change, with the `replaced` files in place of those on disk."""

    def __init__(self, change: ChangeSet, package: str, replaced: FileStates) -> None:
        self.change = change
        self.package = package
        self.replaced = replaced
        self.root = change.workspace.root / package

    def listing(self) -> list[str]:
        return self._listing

    def text(self, name: str) -> str:
        file = TextFile.decode(self.content(name))
        return file.text if file else ""

    def content(self, name: str) -> bytes:
        """As it is on disk, secrets and all. No link is followed out of the project."""
        path = posixpath.normpath(posixpath.join(self.package, name))
        if path in self.replaced:
            return self.change.store.content(self.replaced[path])
        root = self.change.workspace.root
        file = (root / on_disk(path)).resolve()
        return file.read_bytes() if file.is_relative_to(root) and file.is_file() else b""

    @cached_property
    def _listing(self) -> list[str]:
        paths = {*self.change.listing, *self.replaced} - {
            path for path, version in self.replaced.items() if not version
        }
        prefix = f"{self.package}/" if self.package else ""
        own = sorted(path.removeprefix(prefix) for path in paths if path.startswith(prefix))
        return without_scenarios(own)


@dataclass(frozen=True)
class Job:
    """The install of one package."""

    files: PackageFiles
    ecosystems: tuple[Toolchain, ...]
    needs: Needs
    is_a_recipe: bool = False

    @classmethod
    def of_commands(cls, files: PackageFiles, steps: Sequence[Setup]) -> "Job":
        """For commands that were given, and not worked out. All that they install counts as missing."""
        commands = tuple(step.typed for step in steps)
        used = [
            one
            for one in toolchains()
            if any(re.search(pattern, "\n".join(commands)) for pattern in one.packages.installs)
        ]
        used = used or [one for one in toolchains() if one.preparing.name and one.tests.command(files)]
        return cls(files, tuple(used), Needs(steps=tuple(steps), requirements=commands, missing=commands))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(toolchain.preparing.name for toolchain in self.ecosystems)

    @property
    def fills_a_store(self) -> bool:
        return bool(self.ecosystems) and all(toolchain.preparing.fills_a_store for toolchain in self.ecosystems)

    @property
    def groundwork(self) -> list[Setup]:
        commands = "\n".join(step.command for step in self.needs.steps)
        return [step for one in self.ecosystems for step in one.preparing.groundwork(self.files, commands)]

    @cached_property
    def steps(self) -> list[Setup]:
        first = [step for toolchain in self.ecosystems for step in toolchain.preparing.first_steps(self.files)]
        package = self.files.package
        return [
            replace(step, folder=posixpath.join(package, step.folder).rstrip("/"))
            for step in (*first, *self.needs.steps)
        ]

    @cached_property
    def key(self) -> str:
        """It is the same only for the same commands, on the same manifests, for the same kind of machine."""
        commands = [(step.folder, step.typed, step.command) for step in self.steps]
        return digest(json.dumps([platform.machine(), self.names, commands, self.manifests]).encode())[:16]

    @property
    def matters(self) -> bool:
        """Not if it is for another ecosystem than the tests and the change, as a manual's tools may be."""
        change = self.files.change
        if self.is_a_recipe or change.workspace.from_scratch:
            return True
        [toolchain] = self.ecosystems
        is_changed = any(
            language_of(path) in toolchain.languages or self.is_made_from(path) for path in change.new_files
        )
        return (
            is_changed
            or bool(toolchain.tests.command(self.files))
            or not any(other.tests.command(self.files) for other in toolchains())
        )

    def covers(self, package: str) -> bool:
        return package == self.files.package or self.needs.covers_its_packages or self.is_a_recipe

    def is_made_from(self, path: str) -> bool:
        inner = posixpath.relpath(path, self.files.package or ".")
        return inner in self.needs.files or (not inner.startswith("../") and is_a_manifest(inner, self.ecosystems))

    def unmet_beyond(self, other: "Job | None") -> list[str]:
        """The requirements that the user's environment does not meet, and that the other version does not have."""
        shared = other.needs.requirements if other else ()
        return [one for one in (*self.needs.missing, *self.needs.outdated) if one not in shared]

    def locks_other_versions_than(self, other: "Job | None") -> bool:
        """With the same requirements, so that nothing shows which of the two the user has installed."""
        if other is None or other is self or other.needs.requirements != self.needs.requirements:
            return False
        return self._locks != other._locks

    @property
    def _locks(self) -> dict[str, str]:
        return {path: content for path, content in self.manifests.items() if is_machine_made(path)}

    @cached_property
    def manifests(self) -> dict[str, str]:
        """For each file that the install depends on, a hash of the part that matters."""
        hashes = {path: digest(self.files.content(path)) for path in self.needs.files}
        for toolchain in self.ecosystems:
            for path in product_files(self.files):
                if is_a_manifest(path, [toolchain]):
                    text = self.files.content(path).decode("latin-1" if is_machine_made(path) else "utf-8", "replace")
                    hashes[path] = digest(toolchain.preparing.essence(posixpath.basename(path), text).encode())
        return dict(sorted(hashes.items()))


def is_a_manifest(path: str, ecosystems: Sequence[Toolchain] = toolchains()) -> bool:
    name = path.rpartition("/")[2]
    return any(re.fullmatch(pattern, name) for one in ecosystems for pattern in one.preparing.manifests)
