"""The one way to copy a project.

Its own files are always copied. What else comes along depends on what the copy is for:

                          scratch copy    working copy    bare copy    clean copy
    installed packages    linked          copied          left out     left out
    small ignored files   copied          copied          copied       left out
    large ignored files   linked          linked          linked       left out
    secret files          linked          linked          linked       left out

An unused copy is a scratch copy without the ignored files that look like saved data. Repositories, run folders and
build caches never come along. The sandbox lets a command in a copy write only the copy, so to it the links are
read-only. Our own writes go through `make_room_for`. Without a sandbox, see `detach`.
"""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path

from cli_engineer.core.secrets import is_secret_file
from cli_engineer.core.storage import clone, exclusive, room_for_copies, writing
from cli_engineer.errors import Busy
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import (
    holds_dependencies,
    is_environment,
    is_generated_folder,
    is_run_folder,
    on_disk,
    recordable,
)
from cli_engineer.workspace.roots import repository_around
from cli_engineer.workspace.survey import build_output_among

_LEFT_OUT = (".git", *gather(lambda t: t.generated.bytecode_folders))
_BUILD_FOLDERS = gather(lambda t: t.generated.build_folders)
_SIGNS_OF_TOOLS = {"events.jsonl", *gather(lambda t: (*t.generated.environment_marks, *t.generated.cache_marks))}
"""A folder that holds none of these is no run's, no environment and no cache."""
CACHES_AMONG_PACKAGES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")
_SAVED_DATA = re.compile(r"\.((db|sqlite3?)(-\w+)?|jsonl?|csv|log|pickle)$")
_LARGEST_COPIED = 20_000_000
_MOST_IGNORED_BYTES_COPIED = 10_000_000
_BYTES_FOR_AN_ENTRY = 4096  # what even an empty file or folder costs on disk
_MOST_PACKAGE_BYTES_COPIED = 1_000_000_000
_COPIES_THAT_MUST_FIT = 10  # since several runs may be making theirs at once
_FILES_THAT_NAME_THE_PROJECT = gather(lambda t: t.generated.name_the_project)

_PREFIX = "cli-engineer-"
_MARK = ".locked-while-in-use"


class Purpose(Enum):
    """What a copy is for."""

    SCRATCH = auto()
    """Trying a check or a command without a trace."""
    UNUSED = auto()
    """Using the program as if for the first time, and with none of its user's data."""
    WORKING = auto()
    """A whole run, whose tools may write to the installed packages and add to them."""
    BARE = auto()
    """Installing its packages afresh."""
    CLEAN = auto()
    """Standing by itself, as its owner would commit it: with nothing that was installed or built."""


class ProjectCopy:
    """A copy of a project, which is made at `root` when this is."""

    def __init__(
        self,
        workspace: Workspace,
        root: Path,
        purpose: Purpose = Purpose.SCRATCH,
        written: Iterable[str] = (),
        through: Path | None = None,
    ) -> None:
        """What a model has `written` is in a clean copy even if it looks like a build's output.

        Links to the project go `through` this other path for it, if one is given.
        """
        self.root = root
        self.own_files: list[str] = []
        """The project's own files that were copied."""
        self._source = workspace.root
        self._purpose = purpose
        self._linked_source = through or workspace.root
        self._allowance = _MOST_IGNORED_BYTES_COPIED
        self._now = time.time()
        self._linked_packages: list[Path] = []
        survey = workspace.survey()
        self._own = {on_disk(path) for path in (*survey.own, *survey.own_folders)}
        self._folders_of_tools = {
            on_disk(folder)
            for folder, entries in survey.entries.items()
            if not _SIGNS_OF_TOOLS.isdisjoint(name for name, _, _ in entries)
        }

        if purpose is Purpose.CLEAN:
            self._copy_only({*written, *(survey.own.keys() - build_output_among(self._source, survey.own))})
            return
        with writing(root):
            root.mkdir(parents=True, exist_ok=True)
            self._copy_folder("")
        if purpose is Purpose.WORKING:
            self._replace_links_to_packages()

    def make_room_for(self, path: str) -> None:
        """Turn each linked folder on the way to `path` into a real one that holds links."""
        for parent in reversed(Path(on_disk(path)).parents[:-1]):
            folder = self.root / parent
            if not folder.is_symlink():
                continue
            with writing(folder):
                original = Path(os.path.normpath(folder.parent / folder.readlink()))
                folder.unlink()
                _fill_with_links(folder, original)

    def _copy_only(self, paths: Iterable[str]) -> None:
        self.own_files = sorted(path for path in paths if os.path.lexists(self._source / on_disk(path)))
        for path in self.own_files:
            copy = self.root / on_disk(path)
            with writing(copy):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._source / on_disk(path), copy, follow_symlinks=False)

    def _copy_folder(self, prefix: str) -> None:
        """`prefix` is the folder's path in the project, with a final slash unless it is the root."""
        for entry in sorted(os.scandir(f"{self._source}/{prefix}"), key=lambda entry: entry.name):
            path = prefix + entry.name
            with suppress(FileNotFoundError):  # its owner may be at work, and has just removed it
                if self._is_an_ordinary_file(entry, path):
                    self._copy_own_file(entry, path)
                elif self._is_an_ordinary_folder(entry, path):
                    os.makedirs(f"{self.root}/{path}", exist_ok=True)
                    self._copy_folder(f"{path}/")
                elif not _is_left_out(Path(entry)):
                    self._copy_entry(Path(entry), path)

    def _is_an_ordinary_file(self, entry: os.DirEntry[str], path: str) -> bool:
        """Nearly all are, so this is decided without making a Path."""
        is_own = path in self._own and entry.is_file(follow_symlinks=False) and not is_secret_file(entry.name)
        return is_own and entry.stat().st_size <= _LARGEST_COPIED and os.access(entry, os.R_OK)

    def _is_an_ordinary_folder(self, entry: os.DirEntry[str], path: str) -> bool:
        is_own = path in self._own and entry.is_dir(follow_symlinks=False) and os.access(entry, os.R_OK)
        return is_own and path not in self._folders_of_tools

    def _copy_own_file(self, entry: os.DirEntry[str], path: str) -> None:
        copy = f"{self.root}/{path}"
        shutil.copyfile(entry.path, copy)
        os.chmod(copy, entry.stat().st_mode)
        os.utime(copy, (self._now, self._now))  # newer than anything that was built from other code
        self.own_files.append(recordable(path))

    def _copy_entry(self, entry: Path, path: str) -> None:
        copy = self.root / path
        if self._purpose is Purpose.BARE and holds_dependencies(entry):
            return
        if self._purpose is Purpose.UNUSED and path not in self._own and _is_saved_data(path):
            return
        if entry.is_symlink():
            copy.symlink_to(self._target_in_the_copy(entry))
        elif entry.is_dir() and holds_dependencies(entry):
            self._linked_packages.append(Path(path))
            self._link_dependencies(entry, copy)
        elif is_secret_file(entry.name) and not (entry.is_dir() and path in self._own):
            self._link(entry, copy)
        elif not self._is_cheap(entry, path):
            if entry.name not in _BUILD_FOLDERS:
                self._link(entry, copy)
        elif entry.is_dir():
            copy.mkdir(exist_ok=True)
            self._copy_folder(f"{path}/")
        elif entry.is_file():
            shutil.copy2(entry, copy)
            self._allowance -= entry.stat().st_size + _BYTES_FOR_AN_ENTRY

    def _link_dependencies(self, folder: Path, copy: Path) -> None:
        if is_environment(folder):
            self._link(folder, copy)
        else:
            self._link_packages(folder, copy)

    def _link_packages(self, folder: Path, copy: Path) -> None:
        """One link for each, so that tools can write their caches, and a monorepo's own packages are the copy's."""
        copy.mkdir()
        for entry in folder.iterdir():
            if entry.is_symlink():
                (copy / entry.name).symlink_to(self._target_in_the_copy(entry))
            elif entry.name.startswith("@") and entry.is_dir():
                self._link_packages(entry, copy / entry.name)
            elif entry.name not in CACHES_AMONG_PACKAGES:
                self._link(entry, copy / entry.name)

    def _link(self, entry: Path, copy: Path) -> None:
        copy.symlink_to(self._linked_source / entry.relative_to(self._source))

    def _replace_links_to_packages(self) -> None:
        """A folder that is too large stays a link, and so read-only."""
        allowance = min(_MOST_PACKAGE_BYTES_COPIED, shutil.disk_usage(self.root).free // _COPIES_THAT_MUST_FIT)
        for folder in self._linked_packages:
            size = _size_of(self._source / folder)
            if size <= allowance:
                allowance -= size
                with writing(self.root / folder):
                    _copy_over(self._source / folder, self.root / folder)
                    relocate(self.root / folder, self._source, self.root)

    def _target_in_the_copy(self, link: Path) -> Path:
        """A link into the project leads into the copy, and a link out of it leads where it did."""
        written = link.readlink()
        target = Path(os.path.normpath(link.parent / written))
        if not target.is_relative_to(self._source):
            return target
        if written.is_absolute():
            return self.root / target.relative_to(self._source)
        return written

    def _is_cheap(self, entry: Path, path: str) -> bool:
        if path in self._own:
            return entry.stat().st_size <= _LARGEST_COPIED
        return _size_up_to(entry, self._allowance) <= self._allowance


def surroundings(workspace: Workspace, parent: Path) -> Path:
    """Make in `parent` the folders that lead from a repository's top to the project, and return the project's place.

    All else in them is linked, as a package of a monorepo needs the settings and the packages above it.
    """
    top = repository_around(workspace.root) if workspace.git else None
    copy = parent / (top or workspace.root).name
    folder = top or workspace.root
    for name in workspace.root.relative_to(folder).parts:
        copy.mkdir()
        for entry in folder.iterdir():
            if entry.name not in (name, ".git"):
                (copy / entry.name).symlink_to(entry)
        folder /= name
        copy /= name
    return copy


def detach(copy: Path, *originals: Path) -> None:
    """With no sandbox, a command could write through a copy's links. So they become copies, but for installed packages.

    `originals` are the paths through which they lead to the user's files. What there is no room for is left out.
    """
    room = room_for_copies(copy)
    for folder, subfolders, names in os.walk(copy):
        subfolders[:] = [name for name in subfolders if name != ".git" and not holds_dependencies(Path(folder, name))]
        for link in filter(os.path.islink, [Path(folder, name) for name in (*subfolders, *names)]):
            original = link.readlink()
            if not any(map(original.is_relative_to, originals)):
                continue
            with writing(link):
                link.unlink()
                if original.is_symlink():
                    link.symlink_to(original.readlink())
                elif _is_left_out(original):
                    continue
                elif original.is_dir():
                    _fill_with_links(link, original)
                elif original.is_file() and original.stat().st_size <= room:
                    room -= clone(original, link)


def _fill_with_links(folder: Path, original: Path) -> None:
    folder.mkdir()
    for entry in original.glob("*"):
        (folder / entry.name).symlink_to(entry)


def _is_saved_data(path: str) -> bool:
    return bool(_SAVED_DATA.search(path)) and set(_BUILD_FOLDERS).isdisjoint(path.split("/"))


def _is_left_out(entry: Path) -> bool:
    if entry.name in _LEFT_OUT or not os.access(entry, os.R_OK):
        return True
    if not entry.is_dir() or holds_dependencies(entry):
        return False
    return is_generated_folder(entry) or is_run_folder(entry)


def _size_up_to(entry: Path, limit: int) -> int:
    """What a copy would cost. The counting stops once it has passed the limit."""
    if entry.is_symlink() or _is_left_out(entry) or holds_dependencies(entry):
        return _BYTES_FOR_AN_ENTRY
    if not entry.is_dir():
        return entry.stat().st_size + _BYTES_FOR_AN_ENTRY
    total = _BYTES_FOR_AN_ENTRY
    for inner in entry.iterdir():
        if total > limit:
            break
        with suppress(FileNotFoundError):
            total += _size_up_to(inner, limit - total)
    return total


def _size_of(folder: Path) -> int:
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)


def _copy_over(folder: Path, links: Path) -> None:
    if links.is_symlink():
        links.unlink()
    else:
        shutil.rmtree(links)
    shutil.copytree(folder, links, symlinks=True)


def relocate(folder: Path, original: Path, copy: Path) -> None:
    """Scripts and editable installs hold the project's absolute path, which would lead back to the original."""
    old = re.compile(re.escape(os.fsencode(original)) + rb"(?![\w.-])")
    for file in {file for pattern in _FILES_THAT_NAME_THE_PROJECT for file in folder.glob(pattern)}:
        if file.is_file() and file.resolve() == file:  # a link may lead to the original's own
            content = file.read_bytes()
            if b"\0" not in content and old.search(content):
                file.write_bytes(old.sub(lambda _: os.fsencode(copy), content))


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A run's own, in which its copies lie. One that a killed process left behind is removed by the next."""
    remove_abandoned_folders()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        with exclusive(folder, f"{folder} is in use."):
            (folder / _MARK).touch()
            yield folder


def remove_abandoned_folders() -> None:
    """A folder gets its mark only once it is locked, and the lock dies with its process."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError, Busy):
            if (folder / _MARK).stat().st_uid == os.geteuid():
                with exclusive(folder, f"{folder} is in use."):
                    shutil.rmtree(folder, ignore_errors=True)
