"""The keys by which a resumed run finds its earlier work in the journal.

A key is stored only as its hash, so the names of these fields are part of the format, and the names of the classes are
not. A field that has its default is left out of the hash, so one can be added without changing any key.
"""

import json

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import Phase
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.storage import digest

KEY_SCHEME = 2
"""Names the way in which `hash_of` works. A journal keeps to the scheme with which it began."""

_LENGTH_OF_A_HASH = 16


class CheckKey(Record):
    """One run of a check, on one state of the project."""

    command: str
    folder: str
    test_files: tuple[str, ...]
    phase: Phase
    changed_files: FileStates = {}
    """Those that are not as they were before the change."""
    other_edits: dict[str, float] | None = None
    """When each file was last written that someone else has changed during the run."""
    scenarios: str = ""


class EnvironmentKey(Record):
    """What a check's result depends on, beside the project's files."""

    packages: tuple[str, ...]
    times_unknown: int
    """How often the run has ended with "Could not tell", after which the user may have put anything right."""


class FilesKey(Record):
    """Some files, in exactly these versions."""

    files: FileStates


class PathsKey(Record):
    """Which files there are, whatever they hold."""

    paths: tuple[str, ...]


class CommandKey(Record):
    """A command that a model has given."""

    command: str


class ThreadKey(Record):
    """What conversations must have in common in order to carry each other on."""

    thread: str
    model: str
    tools: tuple[str, ...]


Key = CheckKey | FilesKey | PathsKey | CommandKey | ThreadKey


def hash_of(key: Key | EnvironmentKey) -> str:
    fields = key.model_dump(mode="json", exclude_defaults=True)
    return digest(json.dumps(fields, sort_keys=True).encode())[:_LENGTH_OF_A_HASH]
