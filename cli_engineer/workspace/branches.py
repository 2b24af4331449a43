"""Makes and removes branches in the user's repository, without touching its working tree, index or stash."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.core.records.files import Version, deletions_first
from cli_engineer.core.text import listed
from cli_engineer.errors import Refusal
from cli_engineer.workspace.git import SUBMODULE, Git, mode_in_git
from cli_engineer.workspace.names import on_disk

Contents = Mapping[str, tuple[Version, bytes] | None]
"""By path, each changed file's version and its bytes, or None for one that is deleted."""

_HEADS = "refs/heads/"


def cannot_both_exist(name: str, other: str) -> bool:
    """Git keeps a branch as a file, so `night` rules out `night/a`."""
    return f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/")


@dataclass(frozen=True)
class Branches:
    """The branches of one repository. What git will not do raises Refusal."""

    git: Git

    def tip(self, name: str) -> str | None:
        return self.git.commit_of(_HEADS + name)

    def is_a_valid_name(self, name: str) -> bool:
        is_well_formed = name.isprintable() and self.git.run("check-ref-format", _HEADS + name).returncode == 0
        return is_well_formed and not name.startswith("-") and name not in ("HEAD", "@")

    def in_the_way_of(self, name: str) -> str | None:
        """An existing branch that keeps one of this name from being made."""
        existing = self.git.require("for-each-ref", "--format=%(refname:strip=2)", _HEADS).splitlines()
        return next((other for other in existing if cannot_both_exist(name, other)), None)

    def is_checked_out(self, name: str) -> bool:
        """In any of the repository's working trees."""
        return f"branch {_HEADS}{name}" in self.git.require("worktree", "list", "--porcelain").splitlines()

    def knows_the_author(self) -> bool:
        return all(self.git.run("var", who).returncode == 0 for who in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"))

    def tree_with(self, contents: Contents, start: str) -> str:
        """Store the tree of the commit `start` with these files changed, and return its id."""
        prefix = self.git.require("rev-parse", "--show-prefix")
        with tempfile.TemporaryDirectory() as folder:
            git = Git(self.git.root, index_file=Path(folder) / "index")
            git.require("read-tree", start)
            _refuse_paths_in_submodules(contents, git)
            entries = [
                f"{self._entry(path, contents[path], start)}\t{prefix}{on_disk(path)}\0"
                for path in deletions_first(contents)
            ]
            git.require("update-index", "-z", "--index-info", given=os.fsencode("".join(entries)))
            return git.require("write-tree")

    def commit(self, tree: str, parent: str, message: str) -> str:
        """Store a commit that no branch holds yet, and return its id."""
        return self.git.require("commit-tree", tree, "-p", parent, given=message.encode(errors="replace"))

    def holds(self, commit: str, tree: str, parent: str) -> bool:
        """Whether the commit is this very tree on top of this parent."""
        return self.git.run("rev-parse", f"{commit}^{{tree}}", f"{commit}^").stdout.decode().split() == [tree, parent]

    def move(self, name: str, old: str | None, new: str | None) -> None:
        """Only if it is still at `old`. None stands for a branch that is not there."""
        change = [_HEADS + name, new, old or ""] if new else ["-d", _HEADS + name, old or ""]
        self.git.require("update-ref", "-m", "cli-engineer", *change)

    def _entry(self, path: str, content: tuple[Version, bytes] | None, any_id: str) -> str:
        """A mode and an object's id. The bytes pass through the repository's filters, as with `git add`."""
        if content is None:
            return f"0 {any_id}"
        version, data = content
        filters = "--no-filters" if version.is_link else f"--path={on_disk(path)}"
        object_id = self.git.require("hash-object", "-w", "--stdin", filters, given=data)
        return f"{mode_in_git(version)} {object_id}"


def _refuse_paths_in_submodules(contents: Contents, git: Git) -> None:
    submodules = tuple(f"{path}/" for path, entry in git.index().items() if entry.mode == SUBMODULE)
    if inside := [path for path in contents if on_disk(path).startswith(submodules)]:
        raise Refusal(f"a branch cannot hold changes inside a submodule, such as {listed(inside, 3)}")
