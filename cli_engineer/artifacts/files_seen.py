"""What one conversation has been shown of the files, so that it cannot overwrite what it has not seen."""

from collections import defaultdict
from collections.abc import Iterable

from cli_engineer.core.records.files import Sight


class Sights:
    def __init__(self) -> None:
        self._by_path: dict[str, set[Sight]] = defaultdict(set)
        self.ever_whole: set[str] = set()
        """Files that were shown in full at some time, even if that has since been compressed away."""

    def add(self, sights: Iterable[Sight]) -> None:
        for sight in sights:
            self._by_path[sight.path].add(sight)
            if self.saw_whole(sight.path, sight.sha256):
                self.ever_whole.add(sight.path)

    def forget(self) -> None:
        self._by_path.clear()

    def saw_another_version(self, path: str, sha256: str) -> bool:
        return bool(self._by_path[path]) and all(sight.sha256 != sha256 for sight in self._by_path[path])

    def saw_whole(self, path: str, sha256: str) -> bool:
        reached = 0
        for sight in sorted((s for s in self._by_path[path] if s.sha256 == sha256), key=lambda sight: sight.first):
            if sight.first <= reached + 1:
                reached = max(reached, sight.last)
                if reached >= sight.total:
                    return True
        return False
