"""The Interpreter: a request becomes a Task, by keywords and by what it names. No model is asked."""

import re
from collections.abc import Callable
from pathlib import Path

from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.text import one_line, well_formed
from cli_engineer.errors import UsageError
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import repository_top

LONGEST_REQUEST = 200_000
_COURTESY = re.compile(
    r"^(?:(?:please|kindly|now|actually|(?:can|could|would) you|i(?:'d)? (?:want|need|like)(?: you)? to)\W+)+"
)
_KINDS = (
    (Kind.ASK, r"(what|why|how|where|which|who|is|are|does|explain|describe|tell me|summari[sz]e)\b"),
    (Kind.SECURITY, r"(audit|review|check|scan)\b.*\b(security|vulnerab)"),
    (Kind.REVIEW, r"(review|audit|critique)\b"),
    (Kind.FIX, r"(fix|repair|debug|resolve|correct|mend)\b|(make|get)\b.*\btests? .*\b(pass|green)"),
    (Kind.REFACTOR, r"(refactor|rename|restructure|extract|simplify|clean|split|move)\b"),
    (Kind.TEST, r"(test|(add|write|create)( \w+){0,2} tests?)\b"),
    (Kind.DOCS, r"(document|(add|write|update|improve|create)( \w+){0,2} (docs|documentation|readme|docstrings))\b"),
    (Kind.CREATE, r"(build|create|generate|write|implement|scaffold|develop|design|plan|make (me )?an?|an?)\b"),
    (
        Kind.CHANGE,
        r"(add|change|update|remove|delete|make|set|replace|improve|upgrade|migrate|convert|support|use|bump)\b",
    ),
    (Kind.FIX, r".*\b(fix\b|bug|crash|broken|fails|failing|error|wrong|traceback|regression)"),
    (Kind.REFACTOR, r".*\brefactor\b"),
)
_POINTS_HERE = re.compile(
    r"\b(this|the|our|my|current|existing) (project|repo|repository|code ?base|package|folder|directory)\b"
    r"|\b(the|our|my) existing\b"
)
_ASKS_FOR_NEW = re.compile(r"\b(new (project|app|application|repo)|from scratch)\b")
_ABOUT_WHAT_IS_THERE = re.compile(r"(fix|repair|debug|refactor|review|why)\b")
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "pom.xml", "build.gradle")


class Interpreter:
    def __init__(self, folder: Path, in_doubt: Callable[[Path], bool] = lambda _: False) -> None:
        """`in_doubt` is asked whether to work in place when the request could mean either."""
        self._folder, self._in_doubt = folder.resolve(), in_doubt

    def interpret(
        self,
        request: str,
        *,
        kind: Kind | None = None,
        workspace: Path | None = None,
        new: bool = False,
        history: str = "",
    ) -> Task:
        if not request.strip():
            raise UsageError('The request is empty. Say what to do, as in: cli-engineer "build a to-do list".')
        if len(request) > LONGEST_REQUEST:
            raise UsageError(
                f"The request is over {LONGEST_REQUEST:,} characters. Put the details in a file and name it."
            )
        if workspace and new:
            raise UsageError("--workspace and --new contradict each other. Give one of them.")
        request = well_formed(request)
        words = _COURTESY.sub("", " ".join(request[:2000].lower().split()))
        guess = next((found for found, pattern in _KINDS if re.match(pattern, words)), None)
        meant = kind or guess or (Kind.ASK if words.endswith("?") else Kind.CHANGE)
        if workspace:
            workspace = existing_workspace(workspace)
        elif not new and self._is_about_here(request, words, kind or guess):
            workspace = project_root(self._folder)
        if not workspace and meant in (Kind.CHANGE, Kind.FIX) and not kind:
            meant = Kind.CREATE
        goal = one_line(re.split(r"(?<=[.!?:])\s|\n", request.strip(), maxsplit=1)[0], 120)
        return Task(
            description=request, goal=goal, kind=meant, workspace=workspace, kind_is_fixed=bool(kind), history=history
        )

    def _is_about_here(self, request: str, words: str, kind: Kind | None) -> bool:
        root = project_root(self._folder)
        if root in (Path.home(), Path(root.anchor)):  # far too much to list, and no project
            return any(Path(f"{root}{name}").is_file() for name in _file_names(request)) and self._in_doubt(root)
        paths = Workspace(root).listing()
        names = _file_names(request)
        names_a_file = any(f"/{path}".endswith(names) for path in paths)
        in_passing = _ABOUT_WHAT_IS_THERE.match(words) or (names_a_file and kind is not Kind.CREATE)
        if not paths or (_ASKS_FOR_NEW.search(words) and not in_passing):
            return False
        if _POINTS_HERE.search(words) or names_a_file:
            return True
        if kind is Kind.CREATE and not words.startswith("implement"):
            return False
        is_project = repository_top(root) is not None or any((root / mark).exists() for mark in _PROJECT_MARKS)
        if kind in (None, Kind.CREATE) or (kind is Kind.CHANGE and not is_project):
            return self._in_doubt(root)
        return True


def _file_names(request: str) -> tuple[str, ...]:
    found = re.findall(r"[\w./-]+\.\w+|\b(?:Makefile|Dockerfile|README)\b", request[:20_000])
    return tuple(f"/{name.removeprefix('./')}" for name in found)


def project_root(folder: Path) -> Path:
    """From a subfolder of a repository, the nearest folder above that is marked as a project."""
    top = repository_top(folder)
    around = [
        parent for parent in (folder, *folder.parents) if top and top != Path.home() and parent.is_relative_to(top)
    ]
    marked = next((parent for parent in around if any((parent / mark).exists() for mark in _PROJECT_MARKS)), folder)
    return marked if marked == folder or Workspace(folder).git else folder


def existing_workspace(workspace: Path) -> Path:
    if not (workspace := workspace.expanduser().resolve()).is_dir():
        raise UsageError(f"The workspace {workspace} is not a folder. Create it first, or use --new.")
    return workspace
