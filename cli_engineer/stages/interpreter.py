"""The Interpreter: turns a request into a Task, by the folder, by a model's advice, or else by its keywords.

A specification in a file becomes part of the request, so that every stage has all of it.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.agent import prompts
from cli_engineer.agent.context import prompt_budget
from cli_engineer.agent.fitting import Priority, Section, fit
from cli_engineer.core.bus import Span
from cli_engineer.core.documents import read_document
from cli_engineer.core.records.messages import Request, Role
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.text import Share, one_line, well_formed
from cli_engineer.errors import Refusal, UsageError
from cli_engineer.models.gateway import Models
from cli_engineer.models.structured import json_values
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.roots import (
    has_no_code_yet,
    is_no_place_for_a_project,
    looks_like_a_project,
    new_or_existing_folder,
    project_root,
)

LONGEST_REQUEST = 200_000

_COURTESY = re.compile(
    r"^(?:(?:please|kindly|now|actually|(?:can|could|would) you|i(?:'d)? (?:want|need|like)(?: you)? to)\W+)+"
)
_GOES_WRONG = r"(fails?|failed|crash\w*|breaks?|broke|hangs?|(is|are) (broken|failing|red))"
# Each is matched at the start of the request, and the first that matches decides.
_KIND_PATTERNS = (
    (Kind.ASK, r"(what|why|how|where|which|who|is|are|does|explain|describe|tell me|summari[sz]e)\b"),
    (Kind.SECURITY, r"(audit|review|check|scan)\b.*\b(security|vulnerab)"),
    (Kind.REVIEW, r"(review|audit|critique)\b"),
    (Kind.FIX, r"(fix|repair|debug|resolve|correct|mend)\b|(make|get)\b.*\btests? .*\b(pass|green)"),
    (Kind.FIX, rf"(a )?(build|tests?|design|plan) {_GOES_WRONG}\b"),
    (Kind.FIX, r"an?\b.*[.!?:] (please )?fix\b"),  # a report of a fault, though it begins as a wish for something does
    (Kind.REFACTOR, r"(refactor|rename|restructure|extract|simplify|clean|split|move)\b"),
    (Kind.TEST, r"(test|(add|write|create)( \w+){0,2} tests?)\b"),
    (Kind.DOCS, r"(document|(add|write|update|improve|create)( \w+){0,2} (docs|documentation|readme|docstrings))\b"),
    (Kind.CREATE, r"(build|create|generate|write|implement|scaffold|develop|design|plan|make (me )?an?|an?)\b"),
    (Kind.CHANGE, r"(add|change|update|remove|delete|make|set|replace|improve|upgrade|migrate|convert)\b"),
    (Kind.CHANGE, r"(support|use|bump)\b"),
    (Kind.FIX, r".*\b(fix\b|bug|crash|broken|fails|failing|error|wrong|traceback|regression)"),
    (Kind.REFACTOR, r".*\brefactor\b"),
)
_POINTS_HERE = re.compile(
    r"\b(this|the|our|my|current|existing) (project|repo|repository|code ?base|package|folder|directory)\b"
    r"|\b(the|our|my) existing\b"
)
_MENTIONS_SOMETHING_NEW = re.compile(r"\b(new (project|app|application|repo)|from scratch)\b")
_ABOUT_WHAT_IS_THERE = re.compile(r"(fix|repair|debug|refactor|review|why)\b")
_FILE_NAME = r"[\w./-]+\.\w+|\b(?:Makefile|Dockerfile|README)\b"
_END_OF_SENTENCE = re.compile(r"(?<=[.!?:])\s|\n")
_CHARACTERS_READ_FOR_KEYWORDS = 2000
_CHARACTERS_READ_FOR_NAMES = 20_000

_REQUEST = Share(1, 2, at_most=8000)
_FILES = Share(1, 4, at_most=1500)
_README = Share(1, 4, at_most=600)
_DEEPEST_SHOWN = 3

_HEADING = "The specification, from {}:"
_DOCUMENT_NAME = re.compile(r"(?<![\w./~-])[\w./~-]+\.(?:md|markdown|rst|adoc)\b", re.IGNORECASE)
_PART_OF_ANY_PROJECT = ("readme", "changelog", "contributing", "license", "security", "agents", "claude")


@dataclass(frozen=True)
class Placement:
    """Where the work belongs, and what kind it is."""

    workspace: Path | None
    """None for a new project."""
    kind: Kind | None


class Interpreter:
    """Decides what kind of work a request is, and whether it is about the project in a folder or a new one."""

    def __init__(
        self,
        folder: str | Path = ".",
        in_doubt: Callable[[Path], bool] = lambda project: False,
        consult: Callable[[str, Path], Placement | None] = lambda request, folder: None,
    ) -> None:
        """`folder` is where the user is. If that does not settle where a request belongs, `consult` is asked.

        If it has no answer and the keywords leave it unclear whether to work in place, `in_doubt` is asked.
        """
        self._consult = consult
        self._folder = Path(folder).resolve()
        self._in_doubt = in_doubt

    def interpret(
        self,
        request: str,
        *,
        kind: Kind | None = None,
        workspace: str | Path | None = None,
        new: bool = False,
        history: str = "",
    ) -> Task:
        """`kind` fixes the kind, and `workspace` or `new` the place. What is not fixed is guessed."""
        _check_request(request)
        if workspace and new:
            raise UsageError("--workspace and --new contradict each other. Give one of them.")
        request = well_formed(request)
        words = _normalised(request)
        recognised_kind = kind or _guess_kind(words)

        place = None
        if workspace:
            place = new_or_existing_folder(Path(workspace), may_be_new=recognised_kind is Kind.CREATE)
        elif not new and (placement := self._advice(request, recognised_kind, is_fixed=kind is not None)):
            place = placement.workspace
            recognised_kind = kind or placement.kind or recognised_kind
        elif not new and self._is_about_this_project(request, words, recognised_kind):
            place = project_root(self._folder)

        final_kind = recognised_kind or (Kind.ASK if words.endswith("?") else Kind.CHANGE)
        may_be_a_build = final_kind is Kind.CREATE or (recognised_kind is None and final_kind is Kind.CHANGE)
        from_scratch = place is None or (may_be_a_build and has_no_code_yet(place))
        if from_scratch and kind is None and final_kind in (Kind.CHANGE, Kind.FIX):
            final_kind = Kind.CREATE  # there is nothing to change
        if from_scratch:
            request = with_specifications(request, _documents_named_in(request, self._folder))
            _check_request(request)
        first_sentence = _END_OF_SENTENCE.split(request.strip(), maxsplit=1)[0]
        return Task(
            description=request,
            goal=one_line(first_sentence, 120),
            kind=final_kind,
            workspace=place,
            from_scratch=from_scratch,
            kind_is_fixed=kind is not None,
            history=history,
        )

    def _advice(self, request: str, kind: Kind | None, is_fixed: bool) -> Placement | None:
        """Nobody is asked if there is no project here, or if the request can only be about this one."""
        root = project_root(self._folder)
        if (is_fixed and kind is not Kind.CREATE) or is_no_place_for_a_project(root):
            return None
        paths = Workspace(root).listing()
        names = _file_names(request)
        changes_a_file_here = kind in (Kind.FIX, Kind.REFACTOR, Kind.CHANGE) and _has_one_of(paths, names)
        if not paths or changes_a_file_here:
            return None
        return self._consult(request, self._folder)

    def _is_about_this_project(self, request: str, words: str, kind: Kind | None) -> bool:
        root = project_root(self._folder)
        names = _file_names(request)
        if is_no_place_for_a_project(root):
            names_a_file_here = any((root / name.lstrip("/")).is_file() for name in names)
            return names_a_file_here and self._in_doubt(root)
        paths = Workspace(root).listing()
        if not paths:
            return False

        names_a_file = _has_one_of(paths, names)
        # In "fix the crash when the user creates a new project", the new project is mentioned only in passing.
        is_about_existing_code = _ABOUT_WHAT_IS_THERE.match(words) or (names_a_file and kind is not Kind.CREATE)
        if _MENTIONS_SOMETHING_NEW.search(words) and not is_about_existing_code:
            return False
        if _POINTS_HERE.search(words) or names_a_file:
            return True
        may_extend_the_project = words.startswith("implement")  # unlike "build" or "create"
        if kind is Kind.CREATE and not may_extend_the_project:
            return False
        if kind in (None, Kind.CREATE) or (kind is Kind.CHANGE and not looks_like_a_project(root)):
            return self._in_doubt(root)
        return True


def _has_one_of(paths: list[str], names: tuple[str, ...]) -> bool:
    return any(f"/{path}".endswith(names) for path in paths)


def _check_request(request: str) -> None:
    if not request.strip():
        raise UsageError('The request is empty. Say what to do, as in: cli-engineer "build a to-do list".')
    if len(request) > LONGEST_REQUEST:
        raise UsageError(f"The request is over {LONGEST_REQUEST:,} characters. Shorten it, or split the work.")


def _normalised(request: str) -> str:
    """The start of the request in lower case, on one line, and without a leading "please" or the like."""
    words = request[:_CHARACTERS_READ_FOR_KEYWORDS].lower().split()
    return _COURTESY.sub("", " ".join(words))


def _guess_kind(words: str) -> Kind | None:
    for kind, pattern in _KIND_PATTERNS:
        if re.match(pattern, words):
            return kind
    return None


def _file_names(request: str) -> tuple[str, ...]:
    """Each with a leading slash, so that `a.py` cannot match the end of `data.py`."""
    start = request[:_CHARACTERS_READ_FOR_NAMES]
    # Chinese and Japanese put no space around a name, so it is also looked for among the ASCII characters alone.
    found = [*re.findall(_FILE_NAME, start), *re.findall(_FILE_NAME, start, re.ASCII)]
    return tuple(f"/{name.removeprefix('./')}" for name in found)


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


def with_specifications(request: str, files: Iterable[Path]) -> str:
    """One that the request holds already, as that of a saved plan does, is not added again."""
    parts = [request]
    for file in files:
        heading = _HEADING.format(file.name)
        if heading in request:
            continue
        text = read_document(file.expanduser()).strip()
        if not text or "\0" in text:
            raise UsageError(f"{file} holds no text. Save the specification as plain text or Markdown.")
        parts += [heading, text]
    return "\n\n".join(parts)


def without_specifications(request: str) -> str:
    """The user's own words, without the names of the specifications that have been added to them."""
    words = _own_words(request)
    for name in _DOCUMENT_NAME.findall(words):
        if _HEADING.format(Path(name).name) in request:
            words = words.replace(name, "")
    return words


def _own_words(request: str) -> str:
    return request.partition(_HEADING.partition("{")[0])[0]


def _documents_named_in(request: str, folder: Path) -> list[Path]:
    """Those that the user has at hand. A request for a README is not about the one that happens to be here."""
    names = dict.fromkeys(_DOCUMENT_NAME.findall(_own_words(request)))
    files = [folder / name for name in names if Path(name).stem.lower() not in _PART_OF_ANY_PROJECT]
    return [file for file in files if file.resolve().is_relative_to(folder) and file.is_file()]
