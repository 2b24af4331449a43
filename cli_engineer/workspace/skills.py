"""Skills: folders with a SKILL.md that says how to do one kind of work. A model reads one when it applies."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.core.text import one_line
from cli_engineer.errors import Refusal
from cli_engineer.workspace.excerpts import OpenFile
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.reach import SKILL_FOLDERS
from cli_engineer.workspace.rules import folders_down_to

# Front matter is meant to be YAML, but a description with a colon in it is common, and a parser would refuse it.
_FRONT_MATTER = re.compile(r"\s*---\n(.*?)\n---", re.DOTALL)
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][+-]?)?(.*(?:\n+[ \t]+.*)*)", re.MULTILINE)
_LONGEST_DESCRIPTION = 1024


@dataclass(frozen=True)
class Skill:
    """What a model is always told about a skill."""

    file: str
    description: str


def skills(workspace: Workspace) -> list[Skill]:
    """The user's own and the project's. Of two with one name, the one nearer to the workspace counts."""
    places = {"~": Path.home(), **{folder: workspace.root / folder for folder in folders_down_to(workspace)}}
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
