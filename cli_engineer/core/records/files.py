"""States of files, and what a model has seen of them."""

from pathlib import PurePosixPath

from pydantic import Field, field_validator

from cli_engineer.core.records.base import Record


class Version(Record):
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int
    mode: int
    is_link: bool = False
    """The stored content is then the link's target."""


class Change(Record):
    """None stands for a file that is not there."""

    path: str
    before: Version | None
    after: Version | None

    @field_validator("path")
    @classmethod
    def _stays_inside(cls, path: str) -> str:
        if path.startswith("/") or not {"..", ".git"}.isdisjoint(PurePosixPath(path).parts):
            raise ValueError("must lie inside the workspace")
        return path


class Sight(Record):
    """Lines `first` to `last` of `total` were shown."""

    path: str
    sha256: str
    first: int = 1
    last: int = 0
    total: int = 0


class Rejection(Record):
    path: str
    reason: str


FileStates = dict[str, Version | None]
