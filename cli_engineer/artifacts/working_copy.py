"""A copy of a project in which a whole run can work, while its owner goes on working in the original."""

import os
import re
from pathlib import Path

from cli_engineer.artifacts.uncommitted import changes_from
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.storage import write_atomically
from cli_engineer.errors import Refusal, StorageError
from cli_engineer.workspace.copies import ProjectCopy, Purpose
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Git, repository_top
from cli_engineer.workspace.reach import top_above

_SPECIAL_IN_A_PATTERN = re.compile(r"[\\*?\[ ]")


def make_working_copy(project: Workspace, commit: str | None, folder: Path) -> Path:
    """Copy the project into an empty folder, as `commit` has it or else as it stands. Returns its place there.

    The rest of its repository comes along. What git ignores, such as installed packages, is copied or linked.
    """
    top = repository_top(project.root) if commit else top_above(project)
    original = Workspace(top or project.root)
    copy = folder / "copy" / original.root.name
    git = original.git if (original.root / ".git").exists() else None
    try:
        if git:
            _clone_without_files(git, copy)
        tree = ProjectCopy(original, copy, Purpose.WORKING)
        if git and (start := commit or git.commit_of("HEAD")):
            _start_from(start, Git(copy))
        if git and commit:
            _leave_out_uncommitted_work(tree, commit, git, folder / "objects")
    except Refusal as refusal:
        raise StorageError(f"git could not copy {original.root}: {refusal}") from None
    place = copy / project.root.relative_to(original.root)
    place.mkdir(parents=True, exist_ok=True)
    return place


def _clone_without_files(git: Git, copy: Path) -> None:
    """The clone borrows the repository's objects, so it costs little, and it cannot push back."""
    options = ["--quiet", "--shared", "--no-checkout", "--template=", "--origin=origin"]
    git.require("clone", *options, f"--config=remote.origin.pushurl={os.devnull}", "--", ".", str(copy))

    # A link to an ignored folder does not match a pattern that ends with a slash.
    ignored = [path.rstrip("/") for path in git.paths("--others", "--ignored", "--directory") if "\n" not in path]
    patterns = ["/" + _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", path) for path in ignored]
    write_atomically(copy / ".git/info/exclude", os.fsencode("\n".join(patterns)), durably=False)


def _start_from(commit: str, git: Git) -> None:
    git.require("update-ref", "--no-deref", "HEAD", commit)
    git.require("read-tree", commit)
    git.run("update-index", "-q", "--refresh")


def _leave_out_uncommitted_work(tree: ProjectCopy, commit: str, original: Git, objects: Path) -> None:
    """It is the copy that is compared with the commit, since the original may be changing all the while."""
    copy = Workspace(tree.root)
    store = VersionStore(copy, objects)
    changes = changes_from(commit, Git(tree.root), copy, store, filters_of=original)
    store.replace_in(tree, {change.path: change.before for change in changes})
