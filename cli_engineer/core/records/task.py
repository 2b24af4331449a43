"""What the user asked for."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import Start
from cli_engineer.core.records.messages import Image


class Kind(StrEnum):
    """The kind of work that a request asks for."""

    CREATE = "create"
    CHANGE = "change"
    FIX = "fix"
    TEST = "test"
    REFACTOR = "refactor"
    DOCS = "docs"
    REVIEW = "review"
    SECURITY = "security"
    ASK = "ask"


REPORT_FILES = {Kind.REVIEW: "code_review.md", Kind.SECURITY: "security_report.md"}
_DOCUMENT_SUFFIXES = (".md", ".mdx", ".markdown", ".rst", ".adoc")
_DOCUMENT_NAMES = ("readme", "changelog", "contributing", "mkdocs.yml")
_DOCS_FOLDERS = ("doc", "docs")
_DOCS_FOLDER_SUFFIXES = (".txt", ".html", ".css", ".svg", ".yml", ".yaml")


class Base(Record):
    """What an audit of one change compares the project with."""

    name: str
    commit: str
    """The one at which HEAD left it."""


class Task(Record):
    """A request, with its kind and the place where it is to be carried out."""

    description: str
    """The request, word for word."""
    goal: str
    """Its first sentence, for titles."""
    kind: Kind
    workspace: Path | None = None
    """The project to change in place, or None for a new one in the run's folder."""
    from_scratch: bool = False
    """Whether this is a new project, in the run's folder or in a `workspace` that has no code yet."""
    kind_is_fixed: bool = False
    """Whether a command such as `docs` set the kind. A kind that was only guessed never restricts anything."""
    history: str = ""
    """The earlier requests and conversation that this request follows up."""
    reads: tuple[str, ...] = ()
    """What that conversation has read, each as `path` or `path:10-40`. The planner is shown it."""
    scenarios: dict[str, str] = {}
    """By their names, the files of scenarios that the earlier runs have left. The work is held to them."""
    start: Start | None = None
    """How those runs have started the project."""
    images: tuple[Image, ...] = ()
    """Pictures that go with the request."""
    base: Base | None = None
    """If there is one, `review` or `security` reads only what has changed since then."""
    start_commit: str | None = None
    """The commit in a copy of which the work is done, so that the workspace itself stays as it is."""
    branch: str | None = None
    """The branch that gets a ready result, as a commit on top of that one."""
    attempt: int | None = None
    """Its number, if this is one of a run's several attempts."""

    @property
    def works_in_the_run_folder(self) -> bool:
        return self.workspace is None

    @property
    def works_in_a_copy(self) -> bool:
        return not self.works_in_the_run_folder and (self.start_commit is not None or self.attempt is not None)

    @property
    def asks_for_a_change(self) -> bool:
        """Beyond doubt. The other kinds are also guessed for a wish such as "run the tests"."""
        is_named = self.kind_is_fixed and self.kind not in (Kind.ASK, *REPORT_FILES)
        return is_named or self.kind in (Kind.FIX, Kind.REFACTOR, Kind.DOCS)

    @property
    def report(self) -> str | None:
        """The one file that `review` or `security` writes. None for any other task."""
        if not self.kind_is_fixed:
            return None
        return REPORT_FILES.get(self.kind)

    @property
    def write_limit(self) -> str | None:
        """In words, the only thing that this task may write. None if it may write anything."""
        if self.kind_is_fixed and self.kind is Kind.DOCS:
            return "documentation"
        return self.report

    def with_additions(self, additions: Sequence[str]) -> "Task":
        """As it stands after what the user has said during the work."""
        if not additions:
            return self
        return self.but(description=f"{self.description}\n\n{about_additions(additions)}")

    def may_write(self, path: str) -> bool:
        if self.report:
            return path == self.report
        return self.write_limit is None or is_documentation(path)


def about_additions(additions: Sequence[str]) -> str:
    heading = "Added to the request by the user during the work, and overriding whatever it contradicts:"
    return "\n".join([heading, *(f"- {addition}" for addition in additions)]) if additions else ""


def is_documentation(path: str) -> bool:
    file = PurePosixPath(path.lower())
    if file.suffix in _DOCUMENT_SUFFIXES or file.name.removesuffix(".txt") in _DOCUMENT_NAMES:
        return True
    return file.suffix in _DOCS_FOLDER_SUFFIXES and file.parts[0] in _DOCS_FOLDERS
