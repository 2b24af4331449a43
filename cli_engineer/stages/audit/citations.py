"""The places that a report cites, such as `src/app.py:12` or `app.py, line 12`."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.textfile import bare_lines

_CITATION = re.compile(r"(?<![\w/:.@-])((?:[\w.@\[\]-]+/)*[\w@-][\w.@-]*)`?(?::|,? lines? )(\d+)")


class Citation(NamedTuple):
    """A place as it was written, and the file that it is in. That is None if there is no such place."""

    name: str
    line: int
    path: str | None


class Citations:
    """Looks citations up in a workspace."""

    def __init__(self, workspace: Workspace, likely: frozenset[str] = frozenset()) -> None:
        """Where a name fits several files, one of the `likely` ones is meant."""
        self._workspace = workspace
        self._likely = likely

    def within(self, text: str) -> Iterator[Citation]:
        for name, number in dict.fromkeys(_CITATION.findall(text)):
            suffix = PurePosixPath(name).suffix
            # A citation may leave out folders, and of a name with a space it holds only the last word.
            endings = (f"/{name.removeprefix('./')}", f" {name}")
            candidates = [path for path in self._paths if f"/{path}".endswith(endings)]
            if not candidates and (not suffix or suffix not in self._suffixes):
                continue  # it is something else, such as `example.com:8080`
            candidates.sort(key=lambda path: (path not in self._likely, path != name))
            line = int(number)
            path = next((path for path in candidates if 1 <= line <= len(bare_lines(self._workspace.text(path)))), None)
            if path or suffix:
                yield Citation(name, line, path)

    @cached_property
    def _paths(self) -> list[str]:
        return self._workspace.listing()

    @cached_property
    def _suffixes(self) -> set[str]:
        return {PurePosixPath(path).suffix for path in self._paths}
