"""The rules that a project and its user have written for agents, in AGENTS.md, CLAUDE.md and the like."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from cli_engineer.core.documents import read_document
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.storage import user_folder
from cli_engineer.errors import Refusal
from cli_engineer.workspace.excerpts import OpenFile
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.reach import top_above

FILE_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")

_IN_THE_USERS_HOME = (".codex/AGENTS.md", ".claude/CLAUDE.md")
_IMPORT = re.compile(r"(?:^|\s)@([\w./-]+\.\w+)")


@dataclass(frozen=True)
class Rules:
    """One file of rules."""

    name: str
    text: str
    sha256: str = ""

    @property
    def file_read(self) -> FileRead:
        """A record that these rules were given, which does not say that the file was shown whole."""
        return FileRead(path=self.name, sha256=self.sha256, has_cuts=True)

    def __str__(self) -> str:
        return f'<rules from="{self.name}">\n{self.text}\n</rules>'


def standing_rules(workspace: Workspace) -> list[Rules]:
    """Those that hold for all the work: the user's own, then the repository's from its top down to the workspace."""
    return _each_once([*_users_rules(workspace), *_in_folders(workspace, folders_down_to(workspace))])


def rules_for(workspace: Workspace, paths: Iterable[str]) -> list[Rules]:
    """Those of the folders below the workspace's root that lead to these paths, outermost first."""
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1] if ".." not in folder.parts}
    return _each_once(_in_folders(workspace, sorted(folders)))


def folders_down_to(workspace: Workspace) -> list[str]:
    """From the repository's top to the workspace, relative to the workspace: `../..`, `..` and `.`, for example."""
    top = top_above(workspace) or workspace.root
    depth = len(workspace.root.relative_to(top).parts)
    return ["/".join([".."] * steps_up) or "." for steps_up in range(depth, -1, -1)]


def _in_folders(workspace: Workspace, folders: Iterable[str]) -> list[Rules]:
    """A file may bring in another by naming it, as in `@docs/style.md`."""
    waiting = [f"{folder}/{name}" for folder in folders for name in FILE_NAMES]
    found: dict[str, Rules] = {}
    while waiting:
        name = waiting.pop(0)
        try:
            file = OpenFile(workspace, name) if os.path.isfile(workspace.root / name) else None
        except Refusal:
            continue
        if file and file.name not in found:
            found[file.name] = Rules(file.name, file.text.strip(), file.sha256)
            waiting[:0] = [f"{PurePosixPath(name).parent}/{imported}" for imported in _IMPORT.findall(file.text)]
    return list(found.values())


def _users_rules(workspace: Workspace) -> list[Rules]:
    files = [user_folder("config") / "AGENTS.md", *(Path.home() / name for name in _IN_THE_USERS_HOME)]
    return [
        Rules(str(file).replace(f"{Path.home()}/", "~/", 1), workspace.secrets.mask(read_document(file)).strip())
        for file in files
        if file.is_file()
    ]


def _each_once(found: Iterable[Rules]) -> list[Rules]:
    """Projects often keep the same text under both names."""
    by_text: dict[tuple[str, str], Rules] = {}
    for rules in found:
        by_text.setdefault((os.path.dirname(rules.name), rules.text), rules)
    return [rules for rules in by_text.values() if rules.text]
