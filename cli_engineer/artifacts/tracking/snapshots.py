"""What is known about a workspace from just before a command ran."""

from typing import NamedTuple

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import Version
from cli_engineer.workspace.survey import Stamp


class InGit(NamedTuple):
    """A file whose bytes on disk were found to be those of an object in a repository, so that it needs no copy."""

    repository: str
    object_id: str
    has_crlf: bool
    """Each line feed of the object has a carriage return before it on disk."""


class Snapshot(Record):
    """The workspace at one moment. Of a file that is in neither `copies` nor `in_git`, only the stamp is known."""

    time: float
    stamps: dict[str, Stamp]
    copies: dict[str, Version]
    in_git: dict[str, InGit] = {}
    ignored: frozenset[str] = frozenset()
