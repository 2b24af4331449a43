"""The Workspace: which files a project has, which paths may be touched, and how a file is read."""

import os
import stat
import time
import unicodedata
from collections.abc import Collection
from functools import cached_property
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.files import FileStates, Version
from cli_engineer.core.secrets import Secrets, holds_a_mask, is_secret_file
from cli_engineer.core.storage import digest
from cli_engineer.core.text import listed, size
from cli_engineer.errors import Refusal
from cli_engineer.workspace import home
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.index import FolderIndex
from cli_engineer.workspace.paths import (
    can_be_a_name,
    is_binary,
    is_run_folder,
    lies_in,
    on_disk,
    own_files_among,
    recordable,
)
from cli_engineer.workspace.roots import repository_around
from cli_engineer.workspace.survey import Stamp, Survey, build_output_among, secret_files_under, survey, walk
from cli_engineer.workspace.textfile import SUFFIX, Notebook, TextFile

LARGEST_FILE = 2_000_000
"""In bytes, the most that is read or edited as text."""
_LARGEST_NOTEBOOK = 30_000_000  # most of which is plots
LARGEST_SNAPSHOT = 100_000_000
_LONGEST_NAME = 255


class Workspace:
    """A project's folder. Paths are relative to `root`, and a Refusal says why one may not be used."""

    def __init__(self, root: Path, secrets: Secrets | None = None) -> None:
        self.root = root.resolve()
        self.origin = self.root
        """The user's own folder, if this is a working copy of it."""
        self.secrets = secrets or Secrets()
        self.own_content: dict[str, str] = {}
        """By path, the hashes of files that the run made. They are no secret from it, whatever they are called."""
        self.from_scratch = False
        """As its Task has it. If so, build output is ignored before any `.gitignore` says so."""
        self.readable: list[Path] = []
        """What the user has opened to a model's tools, outside the project."""
        self.surveyed_in_full: list[str] = []
        """The ignored paths that commands may write, and that are therefore watched however many files they hold."""
        self._index: FolderIndex | None = None

    @property
    def is_a_copy(self) -> bool:
        return self.origin != self.root

    @cached_property
    def git(self) -> Git | None:
        return Git.at(self.root)

    def listing(self) -> list[str]:
        """The text files that a model may be told about, including those of nested repositories."""
        if self._index:
            self.survey()
        index = self._index
        if index is None:
            return self._list_the_files()
        if index.listing is None:
            index.listing = self._list_the_files()
        return list(index.listing)

    def _list_the_files(self) -> list[str]:
        names = self.git.paths("--cached", "--others") if self.git else walk(self.root)
        found: list[str] = []
        for path in own_files_among(self.root, names):
            full = f"{self.root}/{path}"  # a Path for each of many thousand files would be slow
            if os.path.isfile(full):
                found.append(path)
            elif os.path.exists(f"{full}/.git") and not os.path.islink(full):
                found += [f"{path.rstrip('/')}/{inner}" for inner in Workspace(Path(full)).listing()]
        output = self._build_output_among(found)
        found = [path for path in found if not lies_in(path, self._credentials)] if self._credentials else found
        return [path for path in found if not is_binary(path) and recordable(path) == path and path not in output]

    def survey(self) -> Survey:
        """How the whole folder is now."""
        index = self._index
        if index and not self.from_scratch and index.holds():
            return index.survey
        began = time.time()
        found = self.latest_survey = survey(self.root, self.git, self._build_output_among, self.surveyed_in_full)
        can_be_indexed = FolderIndex.suits(found) and not self.from_scratch
        self._index = FolderIndex(self.root, self.git, found, began) if can_be_indexed else None
        return found

    @cached_property
    def latest_survey(self) -> Survey:
        """For callers to whom it is enough to know how things stood before or after the latest command."""
        return self.survey()

    @cached_property
    def secret_files_around(self) -> list[str]:
        """Those of the rest of its repository, which commands can read too, as in `../api/.env`."""
        top = repository_around(self.root) if self.git else None
        files = secret_files_under(top) if top and top != self.root else ()
        return [recordable(os.path.relpath(file, self.root)) for file in files if self.root not in file.parents]

    @cached_property
    def _credentials(self) -> list[str]:
        """The user's, if this folder is their home or lies above it."""
        return [str(path.relative_to(self.root)) for path in home.credentials() if self.root in path.parents]

    def _build_output_among(self, paths: Collection[str]) -> set[str]:
        return build_output_among(self.root, paths) - self.own_content.keys() if self.from_scratch else set()

    def changed_after(self, moment: float) -> dict[str, float]:
        """The files that have been written since then, each with the time of its latest change."""
        stamps = {path: Stamp.of(self.root, path, follow_links=True) for path in self.listing()}
        return {path: stamp.changed_at for path, stamp in stamps.items() if stamp and stamp.changed_at > moment}

    def differing_from(self, files: FileStates) -> list[str]:
        """Those of these files that are not in these versions now."""
        return [path for path, version in files.items() if not self.holds(path, version)]

    def namesakes(self, path: str) -> list[str]:
        """The files that `path` may be short for, as `view.py` is for `src/view.py`."""
        return [found for found in self.listing() if found.endswith(f"/{path}")]

    def locate(self, name: str) -> str:
        """The real path that a name from a model stands for. Links are followed, but never out of the workspace."""
        if not _is_usable(name):
            raise Refusal(f"{name[:80]!r} is not a usable path.")
        if holds_a_mask(name):
            raise Refusal(f"{name} holds the mask of a secret, which cannot be part of a path.")
        real = Path(os.path.realpath(_as_spelled_on_disk(self.root / name)))
        if not real.is_relative_to(self.root):
            raise Refusal(f"{name} is outside the workspace. Use a relative path inside it.")
        path = real.relative_to(self.root).as_posix()
        folders = [self.root / parent for parent in PurePosixPath(path).parents[:-1]]
        if ".git" in path.lower().split("/") or any(map(is_run_folder, folders)):
            raise Refusal(f"{name} belongs to git or to a run's records, and is off limits.")
        is_secret = is_secret_file(path) or is_secret_file(name) or lies_in(path, self._credentials)
        if is_secret and real.exists() and not self.was_made_by_the_run(path):
            raise Refusal(f"{name} may hold secrets, so it is neither read nor changed.")
        return path

    def read(self, path: str) -> tuple[TextFile | Notebook, str]:
        """The text and the hash of a file that `locate` has allowed. Secrets are not masked."""
        if lies_in(path, self._credentials):
            raise Refusal(f"{path} may hold secrets, so it is neither read nor changed.")
        data = self.read_bytes(path, _largest_text(path))
        file = TextFile.decode(data)
        if file is None:
            raise Refusal(f"{path} is a binary file, or mixes encodings: it has NUL bytes.")
        notebook = Notebook.parse(file) if path.endswith(SUFFIX) else None
        return notebook or file, digest(data)

    def is_too_large(self, path: str) -> bool:
        """To be read as text."""
        full = f"{self.root}/{path}"
        return os.path.isfile(full) and os.path.getsize(full) > _largest_text(path)

    def text(self, name: str) -> str:
        """What a model may see of a file, which is nothing if it is missing, secret or not text."""
        try:
            path = self.locate(name)
            if not os.path.isfile(self.root / path):  # `read` would search the project for a file that might be meant
                return ""
            file, _ = self.read(path)
        except Refusal:
            return ""
        return self.secrets.mask(file.text)

    def snapshot(self, path: str, largest: int = LARGEST_SNAPSHOT) -> tuple[Version, bytes] | None:
        """The file or the link itself as it is now, or None if there is none. Raises OSError if it cannot be read."""
        full = self.root / on_disk(path)
        try:
            status = full.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        is_link = stat.S_ISLNK(status.st_mode)
        if not is_link and not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size > largest:
            raise OSError(f"{path} is too large to keep")
        data = os.fsencode(os.readlink(full)) if is_link else full.read_bytes()
        version = Version(sha256=digest(data), size=len(data), mode=stat.S_IMODE(status.st_mode), is_link=is_link)
        return version, data

    def holds(self, path: str, version: Version | None) -> bool:
        """Whether the file is this version now, and is not reached through a link to a folder."""
        folder = (self.root / on_disk(path)).parent
        try:
            snapshot = self.snapshot(path, largest=version.size if version else 0)
        except OSError:
            return False
        current = snapshot[0] if snapshot else None
        return current == version and os.path.realpath(folder) == str(folder)

    def was_made_by_the_run(self, path: str) -> bool:
        try:
            snapshot = self.snapshot(path, LARGEST_FILE)
        except OSError:
            return False
        return snapshot is not None and snapshot[0].sha256 == self.own_content.get(path)

    def read_bytes(self, path: str, largest: int) -> bytes:
        try:
            status = (self.root / path).stat()
            if not stat.S_ISREG(status.st_mode):
                raise Refusal(f"{path} is not a file.")
            if status.st_size > largest:
                raise Refusal(f"{path} is {status.st_size / 1e6:,.1f} MB; the limit is {largest / 1e6:g} MB.")
            return (self.root / path).read_bytes()
        except FileNotFoundError:
            similar = self.namesakes(PurePosixPath(path).name)
            hint = f" Did you mean {listed(similar)}?" if similar else ""
            raise Refusal(f"{path} does not exist.{hint}") from None
        except OSError as error:
            raise Refusal(f"{path} cannot be read: {error.strerror}.") from None


def _largest_text(path: str) -> int:
    return _LARGEST_NOTEBOOK if path.endswith(SUFFIX) else LARGEST_FILE


def _as_spelled_on_disk(path: Path) -> Path:
    """A name with an accent has two spellings that look the same, and a model cannot tell which one a file has."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    folder = _as_spelled_on_disk(path.parent)
    composed = unicodedata.normalize("NFC", path.name)
    same = (entry for entry in folder.glob("*") if unicodedata.normalize("NFC", entry.name) == composed)
    return next(same, folder / path.name)


def _is_usable(name: str) -> bool:
    if not name or not can_be_a_name(name) or name.startswith("~"):
        return False
    return all(size(part) <= _LONGEST_NAME for part in name.split("/"))
