"""What one conversation has been shown of the files, so that it cannot overwrite what it has not seen."""

from collections import defaultdict
from collections.abc import Iterable

from cli_engineer.core.records.files import FileRead


class FilesSeen:
    """Adds up the ranges of lines that a model was shown, for each version of each file."""

    def __init__(self) -> None:
        self._by_path: dict[str, set[FileRead]] = defaultdict(set)
        self.ever_whole: set[str] = set()
        """The files that were shown in full at some time, even if that has since been compressed away."""

    def add(self, file_reads: Iterable[FileRead]) -> None:
        for file_read in file_reads:
            self._by_path[file_read.path].add(file_read)
            if self.saw_whole(file_read.path, file_read.sha256):
                self.ever_whole.add(file_read.path)

    def forget(self) -> None:
        self._by_path.clear()

    def has_met(self, path: str) -> bool:
        """Whether the model has been shown anything of the file, in any version."""
        return bool(self._by_path[path])

    def saw_some(self, path: str, sha256: str) -> bool:
        return any(file_read.sha256 == sha256 for file_read in self._by_path[path])

    def saw_lines(self, path: str, sha256: str, lines: range) -> bool:
        """Whether one of the ranges seen of this version holds them all."""
        file_reads = [file_read for file_read in self._by_path[path] if file_read.sha256 == sha256]
        return self.saw_whole(path, sha256) or any(
            s.first <= lines.start and lines.stop <= s.last + 1 for s in file_reads
        )

    def is_stale(self, path: str, sha256: str) -> bool:
        """Whether the model has seen the file, but not this version of it."""
        versions = {file_read.sha256 for file_read in self._by_path[path]}
        return bool(versions) and sha256 not in versions

    def saw_whole(self, path: str, sha256: str) -> bool:
        """Whether the ranges seen of this version leave no gap."""
        file_reads = [
            file_read for file_read in self._by_path[path] if file_read.sha256 == sha256 and not file_read.has_cuts
        ]
        seen_up_to = 0
        for file_read in sorted(file_reads, key=lambda file_read: file_read.first):
            if file_read.first > seen_up_to + 1:
                return False
            seen_up_to = max(seen_up_to, file_read.last)
            if seen_up_to >= file_read.total:
                return True
        return False
