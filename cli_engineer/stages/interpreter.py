"""The Interpreter: turns a request into a Task, by the folder, by a model's advice, or else by its keywords."""

import re
from collections.abc import Callable
from pathlib import Path

from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.text import one_line, well_formed
from cli_engineer.errors import UsageError
from cli_engineer.stages.placing import Placement
from cli_engineer.stages.specifications import documents_named_in, with_specifications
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
            request = with_specifications(request, documents_named_in(request, self._folder))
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
