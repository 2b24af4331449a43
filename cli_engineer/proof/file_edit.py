"""A changed file as text, and what the change means for the tests."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from cli_engineer.toolchains.registry import any_of, gather
from cli_engineer.workspace.file_kinds import is_prose, is_test, is_test_setting

_TEST_HOOKS = gather(lambda t: t.tests.hooks)
_TEST_SCRIPTS = dict(gather(lambda t: t.tests.scripts.items()))
_SELECTOR = re.compile(any_of(lambda t: t.tests.selectors))
_CONTENT_SUFFIXES = (".html", ".json", ".csv")


@dataclass(frozen=True)
class FileEdit:
    """A file's text at the start of the run and now."""

    path: str
    old: str | None
    """None for a new file."""
    new: str
    """Empty for a deleted file."""

    @property
    def is_about_tests(self) -> bool:
        return is_test(self.path) or is_test_setting(self.path)

    @property
    def is_test_hook(self) -> bool:
        """Whether the runner loads this file's code by itself, as pytest loads `conftest.py`."""
        return self.path.endswith(_TEST_HOOKS)

    @property
    def is_code(self) -> bool:
        """A page or a data file counts if it was there before, since a test may be about it."""
        if self.is_about_tests:
            return False
        is_existing_content = self.old is not None and self.path.endswith(_CONTENT_SUFFIXES)
        return is_existing_content or not is_prose(self.path)

    @property
    def lines_lost(self) -> list[str]:
        """The old lines that were changed or removed."""
        old = _stripped_lines(self.old or "")
        new = _stripped_lines(self.new)
        lost = []
        for operation, start, end, _, _ in SequenceMatcher(None, old, new).get_opcodes():
            if operation in ("replace", "delete"):
                lost += old[start:end]
        return lost

    @property
    def changes_which_tests_run(self) -> bool:
        return is_test_setting(self.path) and self._selection(self.old or "") != self._selection(self.new)

    def _selection(self, text: str) -> str:
        """The part of a settings file that chooses the tests."""
        name = self.path.rpartition("/")[2].lower()
        if name in _TEST_SCRIPTS:
            return _TEST_SCRIPTS[name](text)
        return "\n".join(line for line in text.split("\n") if _SELECTOR.search(line))


def _stripped_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
