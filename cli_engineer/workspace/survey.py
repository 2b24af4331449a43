"""Sorts all that lies in a project's folder into its own files and the rest, with git or as git would."""

import os
import re
import stat
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from cli_engineer.core.secrets import is_secret_file
from cli_engineer.toolchains.registry import gather, language_of, toolchains
from cli_engineer.workspace.git import SUBMODULE, Git
from cli_engineer.workspace.paths import (
    is_clutter,
    is_generated_folder,
    is_run_folder,
    lies_in,
    on_disk,
    own_files_among,
    recordable,
)

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MOST_IGNORED_FILES = 20_000
"""A data set can hold millions, and a survey is made around every command."""
_MOST_FOLDERS_OUTSIDE = 2000
_CLOCK_SLACK = 0.05
"""In seconds. File times come from a coarser clock than ours."""
_COARSEST_TICK = 2
"""In seconds, on a file system that keeps no fractions of them."""

Entries = set[tuple[str, bool, bool]]
"""Each name in a folder, whether it is a folder, and whether it is a link."""

_Rules = dict[str, "GitIgnoreSpec"]
"""The `.gitignore` of each folder on the way down that has one, by the folder's path."""

_IN_ANY_PROJECT = (".env", "*.log", "*.db", "*.db-*", "*.sqlite", "*.sqlite3", "*.o", "*.so", "*.exe", "a.out")
_STARTS_OF_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # on Linux and on macOS


class Stamp(NamedTuple):
    """What shows that a file has changed, without reading it."""

    size: int
    modified_ns: int
    changed_ns: int
    inode: int
    mode: int

    @classmethod
    def of(cls, root: Path, path: str, follow_links: bool = False) -> "Stamp | None":
        """None unless there is a file or a link."""
        try:
            status = os.stat(f"{root}/{on_disk(path)}", follow_symlinks=follow_links)  # a Path would be slow
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
            return None
        return cls.from_status(status)

    @classmethod
    def from_status(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, status.st_mode)

    @property
    def identity(self) -> tuple[int, int, int]:
        """What stays the same when a file is renamed, and changes when it is written."""
        return self.inode, self.size, self.modified_ns

    @property
    def state(self) -> tuple[int, int, int]:
        """What an exact copy of the file has too."""
        return self.size, self.modified_ns, self.mode

    @property
    def changed_at(self) -> float:
        """As `st_ctime` has it, to the last digit."""
        seconds, nanoseconds = divmod(self.changed_ns, 10**9)
        return seconds + 1e-9 * nanoseconds

    def is_older_than(self, moment: float) -> bool:
        has_fine_times = self.changed_ns % 10**9
        return self.changed_ns / 1e9 < moment - (_CLOCK_SLACK if has_fine_times else _COARSEST_TICK)


class Blob(NamedTuple):
    """A file's content as a repository has it."""

    repository: str
    """The folder in which to ask git."""
    object_id: str


@dataclass
class Survey:
    """The paths in a project, by kind. Caches and installed packages are left out."""

    own: dict[str, Blob | None] = field(default_factory=dict)
    """The project's own files, each with its entry in git's index if it has one."""
    others: list[str] = field(default_factory=list)
    """The files that are ignored or secret."""
    unlisted: list[str] = field(default_factory=list)
    """The ignored folders whose files are not all among the `others`, as there are too many."""
    empty_folders: list[str] = field(default_factory=list)
    git_folders: list[str] = field(default_factory=list)
    run_folders: set[str] = field(default_factory=set)
    entries: dict[str, Entries] = field(default_factory=dict)
    """Of each folder that was looked into."""

    @property
    def secret_files(self) -> list[str]:
        return list(filter(is_secret_file, self.others))

    @cached_property
    def own_folders(self) -> set[str]:
        """The folders that lead to one of the project's own files. The root is the empty string."""
        folders = {""}
        for path in self.own:
            folder = path.rpartition("/")[0]
            while folder not in folders:
                folders.add(folder)
                folder = folder.rpartition("/")[0]
        return folders


def survey(
    root: Path, git: Git | None, also_ignored: Callable[[Collection[str]], set[str]], in_full: Collection[str]
) -> Survey:
    """The files under the paths `in_full` are listed however many there are."""
    own = _own_files(root, "", git)
    ignored = also_ignored(own)
    found = Survey(own={path: blob for path, blob in own.items() if path not in ignored})
    _add_the_rest(root, found, in_full)
    return found


def _own_files(folder: Path, prefix: str, git: Git | None) -> dict[str, Blob | None]:
    """`prefix` is the folder's path in the project, with a final slash unless it is the root."""
    index = git.index() if git else {}
    names = [*index, *git.paths("--others")] if git else walk(folder)
    files: dict[str, Blob | None] = {}
    for name in own_files_among(folder, names):
        entry = index.get(name)
        path = prefix + recordable(name)
        if name.endswith("/") or (entry and entry.mode == SUBMODULE):
            nested = folder / name
            nested_git = Git.at(nested) if (nested / ".git").exists() else None
            files |= _own_files(nested, path.rstrip("/") + "/", nested_git)
        else:
            files[path] = Blob(prefix, entry.object_id) if entry else None
    return files


def _add_the_rest(root: Path, found: Survey, in_full: Collection[str]) -> None:
    """Goes level by level, so that the limit cuts off the deepest files of ignored folders."""
    own_folders = found.own_folders
    waiting = deque([""])
    while waiting:
        folder = waiting.popleft()
        place = f"{root}/{on_disk(folder)}"  # a Path for each of many thousand folders would be slow
        if folder in own_folders:
            waiting += _sort_entries(place, folder, found, is_limited=False)
        elif is_run_folder(Path(place)):
            found.run_folders.add(folder)
        elif is_generated_folder(Path(place)):
            found.entries[folder] = entries_of(place)
        else:
            waiting += _sort_entries(place, folder, found, is_limited=not lies_in(folder, in_full))


def _sort_entries(place: str, folder: str, found: Survey, is_limited: bool) -> list[str]:
    """Add one folder's files to the survey, and return its subfolders."""
    subfolders = []
    seen = found.entries[folder] = set()
    with suppress(OSError), os.scandir(place) as entries:
        entry = None
        for entry in entries:
            if is_limited and len(found.others) >= _MOST_IGNORED_FILES:
                found.unlisted.append(folder)
                break
            seen.add(_described(entry))
            path = recordable(f"{folder}/{entry.name}" if folder else entry.name)
            if entry.name == ".git":
                found.git_folders.append(path)
            elif path in found.own or is_clutter(path):
                continue
            elif entry.is_dir(follow_symlinks=False):
                subfolders.append(path)
            else:
                found.others.append(path)
        if entry is None and folder:
            found.empty_folders.append(folder)
    return subfolders


def entries_of(place: str) -> Entries:
    with suppress(OSError), os.scandir(place) as entries:
        return set(map(_described, entries))
    return set()


def _described(entry: os.DirEntry[str]) -> tuple[str, bool, bool]:
    return entry.name, entry.is_dir(follow_symlinks=False), entry.is_symlink()


def secret_files_under(root: Path) -> Iterator[Path]:
    """For a folder outside the project, which may be vast. So it goes level by level, and only so far."""
    folders = [str(root)]
    for folder in islice(folders, _MOST_FOLDERS_OUTSIDE):  # which grows meanwhile
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders += [] if is_clutter(entry.name) else [entry.path]
                elif is_secret_file(entry.name) and entry.is_file():
                    yield Path(entry)


def walk(root: Path) -> Iterator[str]:
    """The paths of the files under `root`, relative to it. Links to folders are not followed."""
    return _walk(root, "", {})


def _walk(root: Path, folder: str, rules: _Rules) -> Iterator[str]:
    try:
        entries = list(os.scandir(root / folder))
    except OSError:
        return
    if any(entry.name == ".gitignore" for entry in entries):
        rules = rules | {folder: _ignore_rules(*_lines_of_gitignore(root / folder))}
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        path = f"{folder}{entry.name}/" if is_folder else f"{folder}{entry.name}"
        if is_clutter(path) or _is_ignored(path, rules):
            continue
        if not is_folder:
            yield path
        elif not is_generated_folder(Path(entry.path)):
            yield from _walk(root, path, rules)


def _lines_of_gitignore(folder: Path) -> list[str]:
    """There are none if the folder has no such file, or if it cannot be read."""
    try:
        return (folder / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return []


@lru_cache
def _ignore_rules(*lines: str) -> "GitIgnoreSpec":
    """As in git, a line that is no valid pattern matches nothing."""
    from pathspec import GitIgnoreSpec

    valid = []
    for line in lines:
        with suppress(ValueError, re.error):
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return GitIgnoreSpec.from_lines(valid)


def _is_ignored(path: str, rules: _Rules) -> bool:
    """The nearest `.gitignore` that mentions the path decides."""
    for folder, spec in reversed(rules.items()):
        verdict = spec.check_file(path.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False


def build_output_among(root: Path, paths: Iterable[str]) -> set[str]:
    """A line of the project's `.gitignore` that starts with `!` keeps a file from counting."""
    exceptions = [line for line in _lines_of_gitignore(root) if line.startswith("!")]
    rules = _ignore_rules(*_IN_ANY_PROJECT, *gather(lambda t: t.generated.ignored), *exceptions)
    return {path for path in paths if rules.match_file(path) or _is_a_compiled_program(root / on_disk(path))}


def gitignore_for(paths: Collection[str]) -> str:
    """The text of a `.gitignore` that suits a project with these files."""
    languages = {language_of(path) for path in paths}
    used = [toolchain for toolchain in toolchains() if languages.intersection(toolchain.languages)]
    patterns = [*(pattern for toolchain in used for pattern in toolchain.generated.ignored), *_IN_ANY_PROJECT]
    return "".join(f"{pattern}\n" for pattern in dict.fromkeys(patterns))


def _is_a_compiled_program(file: Path) -> bool:
    if PurePosixPath(file).suffix or not file.is_file() or not os.access(file, os.R_OK | os.X_OK):
        return False
    with file.open("rb") as stream:
        return stream.read(4) in _STARTS_OF_PROGRAMS
