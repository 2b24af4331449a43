"""The run's `set-aside` folder: plain copies of what may be someone's work and is no longer in the project."""

import os
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Version
from cli_engineer.core.storage import make_private_folder
from cli_engineer.core.text import listed
from cli_engineer.events import FilesSetAside
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.names import on_disk

FOLDER_NAME = "set-aside"


class SetAside:
    """A file goes to `set-aside/1/<path>`, another version of it to `set-aside/2/<path>`, and so on."""

    def __init__(self, workspace: Workspace, store: VersionStore, run_folder: Path) -> None:
        self.folder = run_folder / FOLDER_NAME
        self._workspace = workspace
        self._store = store

    def keep(self, span: Span, versions: Iterable[tuple[str, Version]]) -> list[str]:
        """Copy out these versions, and record that. Returns the paths of those that were not there already."""
        paths = sorted({path for path, version in versions if self._copy_out(path, version)})
        if paths:
            span.emit(FilesSetAside(files=tuple(paths)))
        return paths

    def keep_stranded(self, span: Span, old_versions: Mapping[str, Version]) -> None:
        """For old versions that `undo` cannot put back, because it is not known what became of the file."""
        gone = [(path, version) for path, version in old_versions.items() if not self._workspace.holds(path, version)]
        if paths := self.keep(span, gone):
            span.notice(f"The earlier content of {listed(paths)} is in {self.folder}.")

    def _copy_out(self, path: str, version: Version) -> bool:
        make_private_folder(self.folder)
        for number in count(1):
            shelf = self.folder / str(number)
            if _has_room(shelf, on_disk(path)):
                self._store.check_out(shelf, path, version, durably=False)
                return True
            if Workspace(shelf).holds(path, version):
                break
        return False


def _has_room(shelf: Path, path: str) -> bool:
    folders = [shelf / parent for parent in Path(path).parents]
    is_blocked = any(folder.is_symlink() or folder.is_file() for folder in folders)
    return not is_blocked and not os.path.lexists(shelf / path)
