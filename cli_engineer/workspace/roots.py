"""Finds the folder that a command is to work in."""

import re
from pathlib import Path

from cli_engineer.errors import UsageError
from cli_engineer.toolchains.registry import is_project_root
from cli_engineer.workspace.git import Git, repository_top
from cli_engineer.workspace.survey import walk

_PAPERS = re.compile(r"[^/]*\.(md|markdown|rst|adoc)|(LICEN[CS]E|README|SPEC)[^/.]*(\.txt)?|\.git\w+", re.IGNORECASE)


def project_root(folder: Path) -> Path:
    """The nearest folder, from this one up, that has a manifest or is the top of the repository.

    Every command finds its project here. A folder that no repository tracks is on its own.
    """
    top = repository_around(folder)
    if top in (None, folder) or is_project_root(folder) or not Git.at(folder):
        return folder
    return next(parent for parent in folder.parents if parent == top or is_project_root(parent))


def repository_around(folder: Path) -> Path | None:
    """The top of the repository that the folder lies in. A home that is kept in git does not count."""
    top = repository_top(folder)
    return None if top == Path.home() else top


def is_no_place_for_a_project(folder: Path) -> bool:
    """These hold far too much to list."""
    return folder in (Path.home(), Path(folder.anchor))


def looks_like_a_project(folder: Path) -> bool:
    return repository_top(folder) is not None or is_project_root(folder)


def existing_folder(workspace: Path) -> Path:
    """The absolute path of a workspace that the user named."""
    folder = workspace.expanduser().resolve()
    if not folder.is_dir():
        raise UsageError(f"The workspace {folder} is not a folder. Create it first, or use --new.")
    return folder


def new_or_existing_folder(workspace: Path, may_be_new: bool) -> Path:
    """A new one is not made yet. Its parent has to exist, which catches most slips of the pen."""
    folder = workspace.expanduser().resolve()
    if may_be_new and not folder.exists() and folder.parent.is_dir():
        return folder
    return existing_folder(workspace)


def has_no_code_yet(folder: Path) -> bool:
    """Whether it holds no more than a fresh repository or a specification does."""
    return all(_PAPERS.fullmatch(path) for path in walk(folder))
