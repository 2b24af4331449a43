"""The scratch copy in which old, instrumented and mutated code runs."""

import time
from collections.abc import Iterable
from contextlib import ExitStack

from cli_engineer.core.records.files import FileStates
from cli_engineer.proof.change import ChangeSet
from cli_engineer.workspace.names import on_disk
from cli_engineer.workspace.scratch_place import scratch_place
from cli_engineer.workspace.shell import Shell
from cli_engineer.workspace.survey import Stamp

_CLOCK_TICK = 0.02  # by which a file's time may lag behind the clock


class ScratchCopy:
    """One copy serves a whole proof. Only the files that differ are written between runs, so builds stay warm."""

    def __init__(self, change: ChangeSet, shell: Shell, cleanup: ExitStack) -> None:
        self._change = change
        self._tree, self.place = scratch_place(change.workspace, shell, cleanup)
        self._replaced: FileStates = {}
        self._stamps = self._stamps_of(self._tree.own_files)

    def wait_to_replace(self, files: FileStates) -> None:
        """A cache such as mypy's takes a file for unchanged if it has the same size and the same second."""
        wanted = self._change.new_files | files
        stamps = [self._stamps.get(path) for path, version in self._replaced.items() if wanted.get(path) != version]
        if latest := max((stamp.modified_ns / 1e9 for stamp in stamps if stamp), default=0):
            time.sleep(max(0, int(latest) + 1 + _CLOCK_TICK - time.time()))

    def check_out(self, files: FileStates) -> None:
        """Make it the changed project, but with these files in place of its own."""
        wanted = self._change.new_files | files
        spoilt = self.rewritten()
        for path in {*self._replaced, *spoilt} - wanted.keys():
            wanted[path] = self._change.store.keep(path)
        to_write = {path: version for path, version in wanted.items() if (path, version) not in self._replaced.items()}
        to_write |= {path: wanted[path] for path in spoilt}
        self._change.store.replace_in(self._tree, to_write)
        self._replaced = wanted
        self._stamps |= self._stamps_of(to_write)

    def rewritten(self) -> list[str]:
        """The project's files that a command has written since `check_out`."""
        return [path for path, stamp in self._stamps_of(self._stamps).items() if stamp != self._stamps[path]]

    def altered(self) -> list[str]:
        """Those of the change's files that a command has given other content since `check_out`."""
        altered = []
        for path in set(self.rewritten()).intersection(self._change.new_files):
            file = self._tree.root / on_disk(path)
            if file.is_file() and file.read_bytes() != self._change.store.content(self._replaced[path]):
                altered.append(path)
        return sorted(altered)

    def _stamps_of(self, paths: Iterable[str]) -> dict[str, Stamp | None]:
        return {path: Stamp.of(self._tree.root, path) for path in paths}
