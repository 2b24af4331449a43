"""Keeps every version of the files that a run touches, and can put any of them on disk."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from cli_engineer.core.records.files import Change, FileStates, Version, deletions_first
from cli_engineer.core.storage import ObjectStore, replacing, write_atomically, writing
from cli_engineer.toolchains.registry import toolchains
from cli_engineer.workspace.copies import ProjectCopy
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import on_disk
from cli_engineer.workspace.textfile import TextFile

# The umask can be read only by setting it, which is safe only before any thread has started.
_UMASK = os.umask(0o022)
os.umask(_UMASK)


class VersionStore:
    """The contents behind Version records, in a run's `objects` folder."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.objects = ObjectStore(folder)
        self._workspace = workspace

    def at(self, folder: Path) -> "VersionStore":
        """Another store for the same workspace."""
        return VersionStore(self._workspace, folder)

    def keep(self, path: str) -> Version | None:
        """Store the workspace's file as it is now. None if there is no such file."""
        snapshot = self._workspace.snapshot(path)
        if snapshot is None:
            return None
        version, data = snapshot
        self.objects.put(data)
        return version

    def changes_since(self, as_they_were: FileStates) -> list[Change]:
        """From these versions to the workspace's files as they are now, which are stored. In order of path."""
        changes = [Change(path=path, before=as_they_were[path], after=self.keep(path)) for path in sorted(as_they_were)]
        return [change for change in changes if change.before != change.after]

    def add(self, data: bytes, replacing: Version | None = None) -> Version:
        """Store new content. It has the mode of the version that it replaces, and a new script can be run."""
        if replacing:
            mode = replacing.mode
        elif data.startswith(b"#!/"):
            mode = 0o777 & ~_UMASK
        else:
            mode = 0o666 & ~_UMASK
        return Version(sha256=self.objects.put(data), size=len(data), mode=mode)

    def keep_only(self, versions: Iterable[Version | None]) -> None:
        self.objects.keep_only({version.sha256 for version in versions if version})

    def content(self, version: Version | None) -> bytes:
        """A file that is not there is empty."""
        return self.objects.get(version.sha256) if version else b""

    def text(self, version: Version | None) -> str | None:
        """The content with secrets masked, or None if it is binary."""
        file = TextFile.decode(self.content(version))
        return self._workspace.secrets.mask(file.text) if file else None

    def check_out(
        self, root: Path, path: str, version: Version | None, durably: bool = True, spared: Collection[str] = ()
    ) -> None:
        """Make the file under `root` this version. Folders that a deletion leaves empty go, but for those `spared`."""
        file = root / on_disk(path)
        with writing(file):
            if version is None:
                _remove(file)
            elif version.is_link:
                with replacing(file) as scratch:
                    scratch.symlink_to(os.fsdecode(self.content(version)))
            else:
                write_atomically(file, self.content(version), version.mode, durably)
        _remove_stale_caches(file)
        if version is None:
            remove_empty_folders(root, os.path.dirname(path), spared)

    def lay_out(self, state: FileStates) -> None:
        """Put these versions into the workspace, whatever is there. It has to be a copy of ours."""
        for path in deletions_first(state):
            self.check_out(self._workspace.root, path, state[path], durably=False)

    def replace_in(self, copy: ProjectCopy, replaced: FileStates) -> None:
        """Put these versions into a copy of the workspace, and never through one of its links."""
        for path in deletions_first(replaced):
            copy.make_room_for(path)
            self.check_out(copy.root, path, replaced[path], durably=False)


def _remove(file: Path) -> None:
    """It is gone already if a folder has taken its name, or a file that of one of its folders."""
    if file.is_symlink() or file.is_file():
        file.unlink(missing_ok=True)


def _remove_stale_caches(file: Path) -> None:
    with suppress(OSError):
        for toolchain in toolchains():
            for stale in toolchain.generated.stale_after_write(file):
                stale.unlink()


def remove_empty_folders(root: Path, innermost: str, spared: Collection[str] = ()) -> None:
    """From that one outwards. The first that is not empty ends it."""
    folders = [Path(innermost), *Path(innermost).parents][:-1]
    with suppress(OSError):
        for folder in takewhile(lambda folder: str(folder) not in spared, folders):
            (root / on_disk(str(folder))).rmdir()
