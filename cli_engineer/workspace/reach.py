"""What a model may read: the workspace, the rest of its repository, and the user's own skills."""

import os
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.roots import repository_around

SKILL_FOLDERS = (".agents/skills", ".claude/skills")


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

    if workspace.is_a_copy and name.isprintable() and not os.path.isabs(name):
        real = Path(os.path.realpath(workspace.root / name))
        if real.is_relative_to(workspace.origin):  # a working copy has only links to what is large
            holder = Workspace(workspace.origin, workspace.secrets)
            return Readable(holder, holder.locate(str(real)), workspace.origin)

    top = top_above(workspace)
    if top and name.isprintable():
        real = Path(os.path.realpath(workspace.root / name))
        if real.is_relative_to(top) and not real.is_relative_to(workspace.root):
            holder = Workspace(top, workspace.secrets)
            return Readable(holder, holder.locate(str(workspace.root / name)), workspace.root)
    return Readable(workspace, workspace.locate(name), workspace.root)


def top_above(workspace: Workspace) -> Path | None:
    """The repository's top, if the workspace is one folder of it."""
    top = repository_around(workspace.root) if workspace.git else None
    return None if top == workspace.root else top
