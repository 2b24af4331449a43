"""Asks git about a folder. Only `commit` writes to the repository."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.core.text import listed, one_line
from cli_engineer.errors import Refusal

# Programs that a repository names would run outside the sandbox.
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")


def top_of(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


@dataclass(frozen=True)
class Git:
    root: Path

    @classmethod
    def at(cls, root: Path) -> "Git | None":
        """None unless git tracks this folder; one that a repository ignores is on its own."""
        if not (top := top_of(root)) or not shutil.which("git"):
            return None
        git = cls(root)
        tracked = (
            git._run("rev-parse").returncode == 0 if top == root else git._run("check-ignore", ".").returncode == 1
        )
        return git if tracked else None

    def paths(self, *which: str) -> list[str]:
        listing = self._run("ls-files", "-z", "--exclude-standard", *which).stdout
        return list(dict.fromkeys(os.fsdecode(listing).split("\0")[:-1]))

    def index(self) -> dict[str, str]:
        """`MODE OBJECT` by path."""
        entries = (entry.partition("\t") for entry in self.paths("--stage"))
        return {path: details.rpartition(" ")[0] for details, _, path in entries}

    def content(self, name: str, path: str) -> bytes | None:
        """An object as it would be checked out at `path`."""
        inside = self.root.relative_to(top_of(self.root) or self.root) / path
        found = self._run("cat-file", "--filters", f"--path={inside}", name)
        return found.stdout if found.returncode == 0 else None

    def commit(self, paths: Sequence[str], message: str) -> None:
        """Commits these paths alone; whatever else is staged stays staged."""
        for words in (("add", "--"), ("commit", "--only", "-m", message, "--")):
            done = self._run("--literal-pathspecs", *words, *paths)
            if done.returncode != 0:
                said = (done.stderr or done.stdout).decode(errors="replace")
                raise Refusal(f"git would not take {listed(paths)}: {one_line(said, 200)}")

    def _run(self, *words: str) -> subprocess.CompletedProcess[bytes]:
        env = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}
        return subprocess.run([*_GIT, *words], cwd=self.root, env=env, stdin=subprocess.DEVNULL, capture_output=True)
