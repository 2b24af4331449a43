"""Versions of files, changes between them, and what a model has seen of them."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import PurePosixPath

from pydantic import Field, field_validator

from cli_engineer.core.records.base import Record


class Version(Record):
    """One state of a file. Its content is kept in the run's `objects` folder, under its hash."""

    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int
    mode: int
    is_link: bool = False
    """The content is then the link's target."""


FileStates = dict[str, Version | None]
"""Versions by path. None stands for a file that is not there."""


def deletions_first(files: Mapping[str, object | None]) -> list[str]:
    """The paths in an order in which they can be written, since a file and a folder may take each other's names."""
    return sorted(files, key=lambda path: files[path] is not None)


class Change(Record):
    """A file going from one version to another. None stands for a file that is not there."""

    path: str
    before: Version | None
    after: Version | None

    @field_validator("path")
    @classmethod
    def _stays_inside(cls, path: str) -> str:
        parts = PurePosixPath(path).parts
        if path.startswith("/") or ".." in parts or ".git" in parts:
            raise ValueError("must lie inside the workspace")
        return path


class KeptFile(Record):
    """A file that a command changed, and whose earlier content lies outside the run's folder."""

    copy_name: str
    """Its path in the run's folder of kept files."""
    left_as: tuple[int, int, int] | None
    """Its size, the time of its latest write in nanoseconds and its mode, after the command. None if it was gone."""
    is_the_users: bool = False
    """For what a forced undo has replaced: whether it was written after the run."""


class Origin(StrEnum):
    """What made a change."""

    STEP = "step"
    """A step of the plan, with a block or a command."""
    CHECK = "check"
    """Whatever changed the file while a check ran."""
    RESTORE = "restore"
    """Going back to the best iteration, or forward again on a resume."""
    UNDO = "undo"


class FileRead(Record):
    """A model was shown lines `first` to `last` of a file that has `total`. With no lines given, it knows them all."""

    path: str
    sha256: str
    first: int = 1
    last: int = 0
    total: int = 0
    has_cuts: bool = False
    """Whether some of that was left out, as the end of a very long line is."""

    @property
    def as_a_step_names_it(self) -> str:
        """As a step's `reads` would name it: `path` or `path:10-40`."""
        is_whole = self.first == 1 and self.last == self.total
        return self.path if is_whole else f"{self.path}:{self.first}-{self.last}"


class Rejection(Record):
    """A file that was not written, and the reason in words that a model can act on."""

    path: str
    reason: str
