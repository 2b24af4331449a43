"""What a model may read, and which files a path or a glob from it means."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from cli_engineer.core.secrets import is_secret_file
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.home import SKILL_FOLDERS
from cli_engineer.workspace.paths import can_be_a_name, is_binary, is_run_folder
from cli_engineer.workspace.roots import repository_around

_INNERMOST_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_FIRST_WILD_PART = re.compile(r"[^/]*[*?\[{].*")
_MOST_ALTERNATIVES = 200
_MOST_IGNORED_FILES = 5000


@dataclass(frozen=True)
class Readable:
    """A path that may be read, inside the folder that holds it."""

    holder: Workspace
    path: str
    origin: Path | str
    """The workspace's root, to which names are relative, or the name that stands for the holder."""

    @property
    def name(self) -> str:
        return self.name_of(self.path)

    def name_of(self, path: str) -> str:
        """What a model calls one of the holder's paths, such as `../core/money.py`."""
        if isinstance(self.origin, str):
            return f"{self.origin}/{path}"
        if self.origin == self.holder.root:
            return path
        return os.path.relpath(self.holder.root / path, self.origin)


def readable(workspace: Workspace, name: str) -> Readable:
    """Raises Refusal if the name is out of reach."""
    for folder in SKILL_FOLDERS:
        if name.startswith(f"~/{folder}/"):
            skill, _, inside = name.removeprefix(f"~/{folder}/").partition("/")
            if (Path.home() / folder / skill / "SKILL.md").is_file():
                holder = Workspace(Path.home() / folder / skill, workspace.secrets)
                return Readable(holder, holder.locate(inside or "."), f"~/{folder}/{skill}")

    if workspace.is_a_copy and can_be_a_name(name) and not os.path.isabs(name):
        real = Path(os.path.realpath(workspace.root / name))
        if real.is_relative_to(workspace.origin):  # a working copy has only links to what is large
            holder = Workspace(workspace.origin, workspace.secrets)
            return Readable(holder, holder.locate(str(real)), workspace.origin)

    top = top_above(workspace)
    if top and can_be_a_name(name):
        real = Path(os.path.realpath(workspace.root / name))
        if real.is_relative_to(top) and not real.is_relative_to(workspace.root):
            holder = Workspace(top, workspace.secrets)
            return Readable(holder, holder.locate(str(workspace.root / name)), workspace.root)

    if can_be_a_name(name) and (opened := _among_the_opened(workspace, name)):
        return opened
    return Readable(workspace, workspace.locate(name), workspace.root)


def _among_the_opened(workspace: Workspace, name: str) -> Readable | None:
    """What `--readable` shows is named by its whole path."""
    real = Path(os.path.realpath(workspace.root / os.path.expanduser(name)))
    for opened in map(Path.resolve, () if real.is_relative_to(workspace.root) else workspace.readable):
        if real.is_relative_to(opened):
            holder = Workspace(opened if opened.is_dir() else opened.parent, workspace.secrets)
            return Readable(holder, holder.locate(str(real)), str(holder.root))
    return None


def top_above(workspace: Workspace) -> Path | None:
    """The repository's top, if the workspace is one folder of it."""
    top = repository_around(workspace.root) if workspace.git else None
    return None if top == workspace.root else top


def files_under(workspace: Workspace, path: str) -> list[str]:
    """The project's own files there. If it has none there, the ignored ones, since the place was named outright."""
    own = workspace.listing()
    if path == ".":
        return own
    is_a_name = (workspace.root / path).exists()
    folder = path if is_a_name else _FIRST_WILD_PART.sub("", path).rstrip("/")
    found = _among(own, path, is_a_name)
    if found or not folder:
        return found
    return _among(_all_files(workspace, folder), path, is_a_name)


def _among(names: list[str], path: str, is_a_name: bool) -> list[str]:
    if is_a_name:
        return [name for name in names if name == path or name.startswith(f"{path}/")]
    globs = {spelling for glob in _without_braces(path) for spelling in _spellings(glob)}
    return [name for name in names if any(fnmatchcase(name, glob) for glob in globs)]


def _without_braces(glob: str) -> list[str]:
    """`*.{ts,tsx}` is `*.ts` and `*.tsx`."""
    globs = [glob]
    while len(globs) < _MOST_ALTERNATIVES and (braces := _INNERMOST_BRACES.search(globs[0])):
        first = globs.pop(0)
        globs += [first[: braces.start()] + choice + first[braces.end() :] for choice in braces[1].split(",")]
        globs.sort(key=lambda glob: not _INNERMOST_BRACES.search(glob))
    return globs


def _spellings(glob: str) -> list[str]:
    """`**/` may stand for no folder at all, and brackets may be part of a name, as in `app/[id]/*.tsx`."""
    anywhere = [glob, f"*/{glob}", glob.replace("**/", ""), f"{glob}/*"]
    return [*anywhere, *(spelling.replace("[", "[[]") for spelling in anywhere)]


def _all_files(workspace: Workspace, path: str) -> list[str]:
    """Ignored or not, but never a secret file, a repository or a run's records."""
    if (workspace.root / path).is_file():
        return [path]
    found: list[str] = []
    for folder, subfolders, names in os.walk(workspace.root / path):
        if is_run_folder(workspace.root / folder) or len(found) > _MOST_IGNORED_FILES:
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if name != ".git")
        found += [os.path.relpath(f"{folder}/{name}", workspace.root) for name in sorted(names)]
    return [name for name in found if can_be_a_name(name) and not is_secret_file(name) and not is_binary(name)]
