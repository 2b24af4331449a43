"""What a project and its user have written for agents: rules in AGENTS.md and the like, and skills."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from cli_engineer.core.documents import read_document
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.storage import user_folder
from cli_engineer.core.text import joined, one_line
from cli_engineer.errors import Refusal, UsageError
from cli_engineer.workspace.context.excerpts import OpenFile
from cli_engineer.workspace.context.readable import top_above
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.home import SKILL_FOLDERS

_FILE_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")

_IN_THE_USERS_HOME = (".codex/AGENTS.md", ".claude/CLAUDE.md")
_IMPORT = re.compile(r"(?:^|\s)@([\w./-]+\.\w+)")

# Front matter is meant to be YAML, but a description with a colon in it is common, and a parser would refuse it.
_FRONT_MATTER = re.compile(r"\s*---\n(.*?)\n---", re.DOTALL)
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][+-]?)?(.*(?:\n+[ \t]+.*)*)", re.MULTILINE)
_LONGEST_DESCRIPTION = 1024


@dataclass(frozen=True)
class Rules:
    """One file of rules."""

    name: str
    text: str
    sha256: str = ""
    flaw: str = ""
    """Why it cannot be read, wholly or in part."""

    @property
    def file_read(self) -> FileRead:
        """A record that these rules were given, which does not say that the file was shown whole."""
        return FileRead(path=self.name, sha256=self.sha256, has_cuts=True)

    def __str__(self) -> str:
        return joined([f'<rules from="{self.name}">', self.text, self.flaw and f"[{self.flaw}]", "</rules>"])


def warnings_about(found: Iterable[Rules]) -> list[str]:
    return [
        f"The rules in {rules.name} do not reach the model as written: {rules.flaw}" for rules in found if rules.flaw
    ]


def standing_rules(workspace: Workspace) -> list[Rules]:
    """Those that hold for all the work: the user's own, then the repository's from its top down to the workspace."""
    return _each_once([*_users_rules(workspace), *_in_folders(workspace, _folders_down_to(workspace))])


def rules_for(workspace: Workspace, paths: Iterable[str]) -> list[Rules]:
    """Those of the folders below the workspace's root that lead to these paths, outermost first."""
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1] if ".." not in folder.parts}
    return _each_once(_in_folders(workspace, sorted(folders)))


def _folders_down_to(workspace: Workspace) -> list[str]:
    """From the repository's top to the workspace, relative to the workspace: `../..`, `..` and `.`, for example."""
    top = top_above(workspace) or workspace.root
    depth = len(workspace.root.relative_to(top).parts)
    return ["/".join([".."] * steps_up) or "." for steps_up in range(depth, -1, -1)]


def _in_folders(workspace: Workspace, folders: Iterable[str]) -> list[Rules]:
    """A file may bring in another by naming it, as in `@docs/style.md`."""
    waiting = [f"{folder}/{name}" for folder in folders for name in _FILE_NAMES]
    found: dict[str, Rules] = {}
    while waiting:
        name = waiting.pop(0)
        try:
            file = OpenFile(workspace, name) if os.path.isfile(workspace.root / name) else None
        except Refusal as refusal:
            found[os.path.normpath(name)] = Rules(os.path.normpath(name), "", flaw=str(refusal))
            continue
        if file and file.name not in found:
            flaw = "Some of the file is not UTF-8. Save it as UTF-8." if file.has_stray_bytes else ""
            found[file.name] = Rules(file.name, file.text.strip(), file.sha256, flaw)
            waiting[:0] = [f"{PurePosixPath(name).parent}/{imported}" for imported in _IMPORT.findall(file.text)]
    return list(found.values())


def _users_rules(workspace: Workspace) -> list[Rules]:
    files = [user_folder("config") / "AGENTS.md", *(Path.home() / name for name in _IN_THE_USERS_HOME)]
    found = []
    for file in filter(Path.is_file, files):
        name = str(file).replace(f"{Path.home()}/", "~/", 1)
        try:
            found.append(Rules(name, workspace.secrets.mask(read_document(file)).strip()))
        except UsageError as error:
            found.append(Rules(name, "", flaw=str(error)))
    return found


def _each_once(found: Iterable[Rules]) -> list[Rules]:
    """Projects often keep the same text under both names."""
    by_text: dict[tuple[str, str], Rules] = {}
    for rules in found:
        by_text.setdefault((os.path.dirname(rules.name), rules.text or rules.flaw), rules)
    return [rules for rules in by_text.values() if rules.text or rules.flaw]


@dataclass(frozen=True)
class Skill:
    """A folder whose SKILL.md says how to do one kind of work. A model is told of it, and reads it when it applies."""

    file: str
    description: str


def skills(workspace: Workspace) -> list[Skill]:
    """The user's own and the project's. Of two with one name, the one nearer to the workspace counts."""
    places = {"~": Path.home(), **{folder: workspace.root / folder for folder in _folders_down_to(workspace)}}
    by_name = {}
    for label, place in places.items():
        for path in sorted(path for folder in SKILL_FOLDERS for path in place.glob(f"{folder}/*/SKILL.md")):
            with suppress(Refusal):
                file = OpenFile(workspace, f"{label}/{path.relative_to(place)}")
                if description := _description("\n".join(file.lines)):
                    by_name[path.parent.name] = Skill(file.name, description)
    return list(by_name.values())


def _description(text: str) -> str:
    front_matter = _FRONT_MATTER.match(text)
    found = _DESCRIPTION.search(front_matter[1]) if front_matter else None
    return one_line(found[1].strip().strip("\"'"), _LONGEST_DESCRIPTION) if found else ""
