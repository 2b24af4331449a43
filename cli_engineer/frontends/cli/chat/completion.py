"""Completes `/commands` and `@files`."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from heapq import nsmallest

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from cli_engineer.core.text import printable
from cli_engineer.runs.chat.mentions import mention_of

_MENTION_BEING_TYPED = re.compile(r"(?:^|[\s(])(@\S*)$")
_MOST_OFFERED = 50


class ChatCompleter(Completer):
    """Lists the project's files once, when the first `@` is typed."""

    def __init__(self, commands: Mapping[str, str], list_files: Callable[[], list[str]]) -> None:
        """`commands` holds the purpose of each."""
        self._commands = commands
        self._list_files = list_files

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        for name, purpose in self._commands.items():
            if typed and f"/{name}".startswith(typed):
                yield Completion(f"/{name}", -len(typed), display_meta=purpose)
        if mention := _MENTION_BEING_TYPED.search(typed):
            for path in self._matching(mention[1][1:].lower()):
                yield Completion(mention_of(path), -len(mention[1]), display=printable(path))

    @cached_property
    def _files(self) -> list[str]:
        return self._list_files()

    def _matching(self, part: str) -> list[str]:
        """A match at the start of a file's name comes first, and then the shortest paths."""

        def rank(path: str) -> tuple[bool, int]:
            return not path.rpartition("/")[2].lower().startswith(part), len(path)

        return nsmallest(_MOST_OFFERED, (path for path in self._files if part in path.lower()), key=rank)
