"""Asks the summary model where a request belongs: in this project, in one below it, or in a new one."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.agent import prompts
from cli_engineer.agent.fitting import Priority, Section, fit
from cli_engineer.agent.windows import prompt_budget
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Request, Role
from cli_engineer.core.records.task import Kind
from cli_engineer.core.shares import Share
from cli_engineer.errors import Refusal
from cli_engineer.models.gateway import Models
from cli_engineer.models.structured import json_values
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.roots import project_root

_REQUEST = Share(1, 2, at_most=8000)
_FILES = Share(1, 4, at_most=1500)
_README = Share(1, 4, at_most=600)
_DEEPEST_SHOWN = 3


@dataclass(frozen=True)
class Placement:
    """Where the work belongs, and what kind it is."""

    workspace: Path | None
    """None for a new project."""
    kind: Kind | None


def ask_where(span: Span, models: Models, request: str, folder: Workspace) -> Placement | None:
    """`folder` is where the user is. None if the model gives no usable answer."""
    paths = sorted(folder.listing(), key=lambda path: (path.count("/"), path))
    entries = dict.fromkeys("/".join(path.split("/")[:_DEEPEST_SHOWN]) for path in paths)
    readme = next((path for path in paths if path.lower().startswith("readme")), None)
    budget = prompt_budget(models.profile(Role.SUMMARY).window)
    sections = [
        Section(f"The folder {folder.root.name}", ", ".join(entries)[: _FILES.of(budget)]),
        Section("The start of its README", folder.text(readme)[: _README.of(budget)] if readme else ""),
        Section("Request", request, Priority.EVIDENCE, _REQUEST),
    ]
    reply = models.ask(span, Role.SUMMARY, Request(prompts.render("placing"), fit(sections, budget).text))
    for answer in json_values(reply.text):
        if isinstance(answer, dict) and isinstance(answer.get("place"), str):
            with suppress(Refusal):
                kind = Kind(answer["kind"]) if answer.get("kind") in list(Kind) else None
                return Placement(_workspace(answer["place"].strip(), folder, paths), kind)
    return None


def _workspace(place: str, folder: Workspace, paths: list[str]) -> Path | None:
    """Raises Refusal for any place but a folder of the project's own below this one."""
    if place.lower() == "new":
        return None
    below = "." if place.lower() == "here" else folder.locate(place)
    if below == ".":
        return project_root(folder.root)
    if not any(path.startswith(f"{below}/") for path in paths):
        raise Refusal(f"{place} is no folder of the project.")
    return project_root(folder.root / below)
