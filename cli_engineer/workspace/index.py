"""What is remembered of a large project, so that it is not listed or read again while it stays the same.

Both indexes go by git's rule for racily clean files. A size, two times and an inode that are as they were prove that
nothing has changed, unless they were taken within the same tick of the clock as the last change. Small projects are
quicker to look through than to remember.
"""

import json
import os
import posixpath
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cli_engineer.core.storage import digest, make_private_folder, user_folder, write_atomically
from cli_engineer.errors import StorageError
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.paths import is_run_folder, on_disk, recordable
from cli_engineer.workspace.survey import Stamp, Survey, entries_of

LARGE_PROJECT = 500
"""In files."""

_DAYS_KEPT = 30


class FolderIndex:
    """Tells whether a survey still holds, from its folders and from the files that say what git ignores and tracks.

    A folder's stamp changes whenever a name in it does. Only such a folder is read again.
    """

    def __init__(self, root: Path, git: Git | None, survey: Survey, began: float) -> None:
        """The survey `began` at that time."""
        self.survey = survey
        self.listing: list[str] | None = None
        """The workspace's, once it has been worked out."""
        self._root = root
        self._places = {folder: f"{root}/{on_disk(folder)}" for folder in survey.entries}
        self._folders = {folder: _stamp_at(place) for folder, place in self._places.items()}
        self._rules = {file: _stamp_at(file) for file in _files_with_rules(root, git, survey)}
        stamps = filter(None, [*self._folders.values(), *self._rules.values()])
        self._is_racy = not all(stamp.is_older_than(began) for stamp in stamps)

    @staticmethod
    def suits(survey: Survey) -> bool:
        """Not one that is incomplete, or that goes by the rules of further repositories."""
        return len(survey.own) >= LARGE_PROJECT and not survey.unlisted and set(survey.git_folders) <= {".git"}

    def holds(self) -> bool:
        if self._is_racy:
            return False
        changed = [folder for folder, stamp in self._folders.items() if not _still_has(self._places[folder], stamp)]
        return (
            all(_stamp_at(file) == stamp for file, stamp in self._rules.items())
            and all(map(self._has_gained_only_runs, changed))
            and all(is_run_folder(self._root / on_disk(folder)) for folder in self.survey.run_folders)
        )

    def _has_gained_only_runs(self, folder: str) -> bool:
        """Those are added to the survey, since each run makes its own folder just after the first."""
        place = f"{self._root}/{on_disk(folder)}"
        known = self.survey.entries.get(folder)
        present = entries_of(place)
        if present == known:
            return True
        if not present or folder in self.survey.empty_folders or not present.issuperset(known or ()):
            return False
        for name, is_a_folder, _ in present.difference(known or ()):
            path = posixpath.join(folder, recordable(name))
            if is_a_folder and _is_a_hidden_run(Path(place, name)):
                self.survey.run_folders.add(path)
            elif not is_a_folder or not self._has_gained_only_runs(path):
                return False
        self.survey.entries[folder] = present
        self._places[folder] = place
        self._folders[folder] = None  # so that it is read each time
        return True


def _is_a_hidden_run(folder: Path) -> bool:
    """One whose own `.gitignore` keeps all its files from being the project's."""
    with suppress(OSError):
        return is_run_folder(folder) and (folder / ".gitignore").read_bytes() == b"*\n"
    return False


def _still_has(folder: str, stamp: Stamp | None) -> bool:
    """This is asked of thousands of folders around each command, so no second stamp is made."""
    try:
        status = os.stat(folder)
    except OSError:
        return False
    return stamp is not None and (status.st_ctime_ns, status.st_ino) == (stamp.changed_ns, stamp.inode)


def _stamp_at(path: str | Path) -> Stamp | None:
    try:
        return Stamp.from_status(os.stat(path))
    except OSError:
        return None


def _files_with_rules(root: Path, git: Git | None, survey: Survey) -> Iterator[Path]:
    """They need not exist."""
    yield from (root / on_disk(path) for path in (*survey.own, *survey.others) if path.endswith(".gitignore"))
    if git:
        yield from (folder / ".gitignore" for folder in root.parents)
        yield from (folder / name for folder in git.folders() for name in ("index", "info/exclude"))
        yield from (path for path in git.files_it_needs() if not path.is_dir())
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        yield from (settings / "git/ignore", settings / "git/config", Path.home() / ".gitconfig")


class ContentIndex:
    """From run to run, which files have been read and found to hold just what an object of git's does.

    It lies where commands cannot write. A damaged one counts as empty, and a stale entry matches nothing.
    """

    def __init__(self, root: Path) -> None:
        self._file = user_folder("cache") / "indexes" / digest(os.fsencode(root))[:16]
        self._stored = self._load()
        self._current: dict[str, bool] = {}

    def has_crlf(self, stamp: Stamp, object_id: str) -> bool | None:
        """Whether the file is that object with other line ends, or just that object. None if neither is known."""
        return self._stored.get(_key(stamp, object_id))

    def keep(self, stamp: Stamp, object_id: str, has_crlf: bool) -> None:
        self._current[_key(stamp, object_id)] = has_crlf

    def save(self) -> None:
        """Only what has been kept since it was loaded stays."""
        if len(self._current) < LARGE_PROJECT or self._current == self._stored:
            return
        data = json.dumps(self._current).encode()
        with suppress(StorageError, OSError):  # the next run then reads the files again
            make_private_folder(self._file.parent)
            write_atomically(self._file, digest(data).encode() + b"\n" + data, durably=False)
            for other in self._file.parent.iterdir():
                if other.stat().st_mtime < time.time() - _DAYS_KEPT * 24 * 3600:
                    other.unlink()
        self._stored = dict(self._current)

    def _load(self) -> dict[str, bool]:
        with suppress(OSError):
            checksum, _, data = self._file.read_bytes().partition(b"\n")
            if checksum == digest(data).encode():
                return dict(json.loads(data))
        return {}


def _key(stamp: Stamp, object_id: str) -> str:
    return f"{object_id} {stamp.size} {stamp.modified_ns} {stamp.changed_ns} {stamp.inode}"
