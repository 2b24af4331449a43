"""No command may destroy a file for good. One that no snapshot holds is either copied first, or made read-only.

That concerns ignored, secret and large files. The copies lie outside the project, where only their owner can read them.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from cli_engineer.core.secrets import is_secret_file
from cli_engineer.core.storage import clone, digest, make_private_folder, replacing, room_for_copies, user_folder
from cli_engineer.errors import StorageError
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import lies_in, on_disk, recordable
from cli_engineer.workspace.survey import Stamp

_BUILD_FOLDERS = frozenset(gather(lambda t: t.generated.build_folders))
_ALLOWANCE = 50_000_000
"""In bytes, what is copied before anything has tried to write it. That takes about a twentieth of a second."""
_COST_OF_AN_ENTRY = 100_000
"""Making a file takes as long as copying so many bytes."""
_MOST_MOUNTS = 100
_MOST_MOUNTS_IN_A_FOLDER = 20


class KeptFiles:
    """One run's copies, each at `<version>/<its path in the project>`."""

    def __init__(self, run_name: str, started_at: float) -> None:
        self.folder = user_folder("state") / "kept" / f"{run_name}-{digest(repr(started_at).encode())[:6]}"
        self._bytes_copied = 0

    @staticmethod
    def name_for(path: str, stamp: Stamp) -> str:
        return f"{digest(repr((stamp.inode, *stamp.state)).encode())[:10]}/{path}"

    def has(self, name: str) -> bool:
        return os.path.lexists(f"{self.folder}/{on_disk(name)}")

    def keep(self, root: Path, path: str, stamp: Stamp) -> bool:
        """Returns whether there is a copy now."""
        name = self.name_for(path, stamp)
        if self.has(name):
            return True
        with suppress(OSError, StorageError):
            if self._bytes_copied + stamp.size <= self._room:
                with replacing(self.folder / on_disk(name)) as scratch:
                    self._bytes_copied += clone(root / on_disk(path), scratch)
                return True
        return False

    def put_back(self, name: str, file: Path) -> None:
        with replacing(file) as scratch:
            clone(self.folder / on_disk(name), scratch)

    def keep_only(self, names: Collection[str]) -> None:
        versions = {name.partition("/")[0] for name in names}
        for version in self.folder.glob("*") if versions else [self.folder]:
            if version.name not in versions:
                shutil.rmtree(version, ignore_errors=True)

    @cached_property
    def _room(self) -> int:
        make_private_folder(self.folder.parent)
        return room_for_copies(self.folder.parent)


class Keeper:
    """Decides before each command which files are copied, and which are read-only to it.

    Copying much would slow every run, so that waits until a command has failed to write there.
    """

    def __init__(self, workspace: Workspace, can_protect: bool, writable: Iterable[Path]) -> None:
        """All are copied unless the sandbox `can_protect` them. So are those that the user has made `writable`."""
        root = workspace.root
        self.read_only: list[str] = []
        self._workspace = workspace
        self._never_read_only = [
            recordable(os.path.relpath(path, root)) for path in writable if path.is_relative_to(root)
        ]
        workspace.surveyed_in_full += self._never_read_only
        if not can_protect:
            self._never_read_only.append(".")

    @property
    def opened(self) -> list[str]:
        """The paths that are copied whatever their size."""
        return [*self._never_read_only, *self._workspace.surveyed_in_full]

    def secure(self, files: Mapping[str, Stamp], kept: KeptFiles, renamed: Collection[str]) -> None:
        """`files` are those that the snapshot does not hold.

        What is in a build's usual folder is left out, unless it is secret or has been `renamed` to lie there.
        """
        survey = self._workspace.latest_survey
        costs = dict.fromkeys(survey.unlisted, 2 * _ALLOWANCE)
        costs |= {path: stamp.size + _COST_OF_AN_ENTRY for path, stamp in files.items()}
        groups = _by_ignored_folder(sorted(costs, key=costs.__getitem__), survey.own_folders)
        totals = {top: sum(costs[path] for path in paths) for top, paths in groups.items()}
        opened = self.opened
        allowance = _ALLOWANCE
        read_only: list[str] = []
        for top in sorted(groups, key=totals.__getitem__):
            paths = groups[top]
            if PurePosixPath(top).name in _BUILD_FOLDERS and top not in files:
                paths = [path for path in paths if is_secret_file(path) or path in renamed]
            is_crowded = len(paths) > _MOST_MOUNTS_IN_A_FOLDER and totals[top] > allowance
            uncopied = []
            for path in paths:
                is_cheap = not is_crowded and costs[path] <= allowance
                is_due = is_cheap or lies_in(path, opened) or len(read_only) >= _MOST_MOUNTS
                if is_due and path in files and kept.keep(self._workspace.root, path, files[path]):
                    allowance -= costs[path] if is_cheap else 0
                elif not lies_in(path, self._never_read_only):
                    uncopied.append(path)
            read_only += [top] if len(uncopied) > _MOST_MOUNTS_IN_A_FOLDER else uncopied
        self.read_only = read_only

    def open(self, refused: Collection[Path]) -> list[str]:
        """Have these copied before the next command. With none named, as SQLite names none, any may be meant."""
        root = self._workspace.root
        newly_opened = [
            top
            for top in self.read_only
            if not lies_in(top, self.opened)
            if not refused or any(path.is_relative_to(root / on_disk(top)) for path in refused)
        ]
        self._workspace.surveyed_in_full += newly_opened
        return newly_opened


def is_build_output(path: str) -> bool:
    """For an ignored file."""
    return not _BUILD_FOLDERS.isdisjoint(path.split("/")[:-1])


def _by_ignored_folder(paths: Iterable[str], own_folders: Collection[str]) -> dict[str, list[str]]:
    """By the outermost folder that holds none of the project's own files. A file that is in none stands for itself."""
    groups = defaultdict(list)
    for path in paths:
        top = path
        while (parent := top.rpartition("/")[0]) not in own_folders:
            top = parent
        groups[top].append(path)
    return groups
