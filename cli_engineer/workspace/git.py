"""Asks git about a folder. Only `commit` writes to the repository."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.core.text import listed, one_line
from cli_engineer.errors import Refusal

# A repository can name programs for git to run, and those would run outside the sandbox.
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_NOT_IGNORED = 1  # the exit code of `git check-ignore`


def repository_top(folder: Path) -> Path | None:
    """The top of the repository that the folder lies in."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
    return None


@dataclass(frozen=True)
class Git:
    """Git commands run in `root`, which may be a subfolder of the repository. Paths are relative to it."""

    root: Path

    @classmethod
    def at(cls, root: Path) -> "Git | None":
        """None unless git tracks this folder. One that its repository ignores is on its own."""
        top = repository_top(root)
        if top is None or not shutil.which("git"):
            return None
        git = cls(root)
        if top == root:
            is_tracked = git._run("rev-parse").returncode == 0
        else:
            is_tracked = git._run("check-ignore", ".").returncode == _NOT_IGNORED
        return git if is_tracked else None

    def paths(self, *options: str) -> list[str]:
        """What `git ls-files` lists with these options, each once."""
        output = self._run("ls-files", "-z", "--exclude-standard", *options).stdout
        entries = os.fsdecode(output).split("\0")[:-1]
        return list(dict.fromkeys(entries))

    def index(self) -> dict[str, str]:
        """By path, the mode and the object id in the index, with a space between them."""
        index = {}
        for entry in self.paths("--stage"):
            details, _, path = entry.partition("\t")
            mode, object_id, _stage = details.split(" ")
            index[path] = f"{mode} {object_id}"
        return index

    def content(self, object_name: str, path: str) -> bytes | None:
        """An object as it would be checked out at `path`, or None if git does not have it."""
        top = repository_top(self.root) or self.root
        path_from_top = self.root.relative_to(top) / path
        found = self._run("cat-file", "--filters", f"--path={path_from_top}", object_name)
        return found.stdout if found.returncode == 0 else None

    def commit(self, paths: Sequence[str], message: str) -> None:
        """Commit these paths alone. Whatever else is staged stays staged."""
        for command in (["add"], ["commit", "--only", "-m", message]):
            done = self._run("--literal-pathspecs", *command, "--", *paths)
            if done.returncode != 0:
                reason = (done.stderr or done.stdout).decode(errors="replace")
                raise Refusal(f"git would not take {listed(paths)}: {one_line(reason, 200)}")

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        env = os.environ | {"GIT_OPTIONAL_LOCKS": "0"}  # or even a question would rewrite the index
        return subprocess.run(
            [*_GIT, *arguments], cwd=self.root, env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
