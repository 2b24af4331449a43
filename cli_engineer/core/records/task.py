"""What the user asked for."""

from enum import StrEnum
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.base import Record


class Kind(StrEnum):
    CREATE = "create"
    CHANGE = "change"
    FIX = "fix"
    TEST = "test"
    REFACTOR = "refactor"
    DOCS = "docs"
    REVIEW = "review"
    SECURITY = "security"
    ASK = "ask"


_REPORTS = {Kind.REVIEW: "code_review.md", Kind.SECURITY: "security_report.md"}


class Task(Record):
    description: str
    """The request, word for word."""
    goal: str
    kind: Kind
    workspace: Path | None = None
    """The project to change in place, or None for a new one in the run's folder."""
    kind_is_fixed: bool = False
    """Set by a subcommand. A kind that was only guessed never restricts anything."""
    history: str = ""
    """Earlier requests and conversation that this request follows up."""

    @property
    def report(self) -> str | None:
        """The one file that a review may write."""
        return _REPORTS.get(self.kind) if self.kind_is_fixed else None

    @property
    def write_limit(self) -> str | None:
        return self.report or ("documentation" if self.kind_is_fixed and self.kind is Kind.DOCS else None)

    def may_write(self, path: str) -> bool:
        if self.report:
            return path == self.report
        return self.write_limit is None or is_documentation(path)


def is_documentation(path: str) -> bool:
    file = PurePosixPath(path.lower())
    if file.suffix in (".md", ".mdx", ".markdown", ".rst", ".adoc"):
        return True
    in_docs = file.parts[0] in ("doc", "docs") and file.suffix in (".txt", ".html", ".css", ".svg", ".yml", ".yaml")
    return in_docs or file.name.removesuffix(".txt") in ("readme", "changelog", "contributing", "mkdocs.yml")
