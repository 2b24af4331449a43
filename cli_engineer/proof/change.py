"""The change that is being judged: each file's old and new content, and its part in the project."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from cli_engineer.artifacts.diffs import LineMatcher
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, FileStates, Version
from cli_engineer.proof.source import CodePlace, SourceFile, changed_places
from cli_engineer.toolchains.registry import any_of, gather, is_project_root
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_named_as_a_test, is_prose, is_test_setting, test_folder_of
from cli_engineer.workspace.textfile import TextFile, bare_lines, split_lines

_TEST_HOOKS = gather(lambda t: t.tests.hooks)
_TEST_SCRIPTS = dict(gather(lambda t: t.tests.scripts.items()))
_SELECTOR = re.compile(any_of(lambda t: t.tests.selectors))
_CONTENT_SUFFIXES = (".html", ".json", ".csv")


class Part(Enum):
    """What a file is to the project."""

    CODE = auto()
    TEST = auto()
    TEST_SETTING = auto()
    PROSE = auto()


class Hunk(NamedTuple):
    """Some lines of a file's new text, which may be none, and the text that stood in their place."""

    lines: range
    old_lines: range
    old_text: str


@dataclass(frozen=True)
class Edit:
    """One changed file. The text of a file that is not there, or is binary, is empty."""

    change: Change
    part: Part
    old: SourceFile
    new: SourceFile

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def is_new(self) -> bool:
        return self.change.before is None

    @property
    def is_test_hook(self) -> bool:
        """Whether the runner loads this file's code by itself, as pytest loads `conftest.py`."""
        return self.path.endswith(_TEST_HOOKS)

    @property
    def changes_code(self) -> bool:
        """Whether anything has changed but comments, layout and the tests that share the file."""
        if self.part is not Part.CODE:
            return False
        keeps_its_mode = self.change.before and self.change.after and self.change.before.mode == self.change.after.mode
        if self.new.instrumentation is None or self.new.is_a_page or not keeps_its_mode:
            return True
        return self.old.tokens != self.new.tokens

    @cached_property
    def changed_lines(self) -> list[int]:
        """The numbers of the new text's lines that are new, or that follow lines which were taken out."""
        new_lines = bare_lines(self.new.text)
        numbers: list[int] = []
        for operation, _, _, start, end in self._opcodes:
            if operation != "equal" and new_lines:
                numbers += range(start + 1, end + 1) or [min(start + 1, len(new_lines))]
        return numbers

    @cached_property
    def hunks(self) -> list[Hunk]:
        old_lines = split_lines(self.old.text)
        return [
            Hunk(range(start + 1, end + 1), range(old_start + 1, old_end + 1), "".join(old_lines[old_start:old_end]))
            for operation, old_start, old_end, start, end in self._opcodes
            if operation != "equal"
        ]

    def line_now(self, old_number: int) -> int:
        """The number that a line of the old text has in the new. One that is gone counts as the start of its hunk."""
        for operation, start, end, new_start, _ in self._opcodes:
            if start < old_number <= end:
                return new_start + (old_number - start if operation == "equal" else 1)
        return 0

    @cached_property
    def _opcodes(self) -> Sequence[tuple[str, int, int, int, int]]:
        return LineMatcher(bare_lines(self.old.text), bare_lines(self.new.text)).get_opcodes()

    @property
    def changes_tests(self) -> bool:
        return self.part is Part.TEST or self.old.inline_tests != self.new.inline_tests

    @property
    def test_texts(self) -> tuple[str, str]:
        """The old and the new text of the tests in it."""
        if self.part is Part.TEST:
            return self.old.text, self.new.text
        return self.old.inline_tests, self.new.inline_tests

    @property
    def changes_which_tests_run(self) -> bool:
        return self.part is Part.TEST_SETTING and self._selection(self.old.text) != self._selection(self.new.text)

    def _selection(self, text: str) -> str:
        """The part of a settings file that chooses the tests."""
        name = PurePosixPath(self.path).name.lower()
        if name in _TEST_SCRIPTS:
            return _TEST_SCRIPTS[name](text)
        return "\n".join(line for line in text.split("\n") if _SELECTOR.search(line))


class ChangeSet:
    """Changed files, from a run or from git. The workspace holds their new versions, and the store holds both."""

    def __init__(
        self, changes: Iterable[Change], workspace: Workspace, store: VersionStore, out_of_sight: Sequence[str] = ()
    ) -> None:
        self.out_of_sight = out_of_sight
        """Further paths that have changed, and that this checkout does not have."""
        self.workspace = workspace
        self.store = store
        self._changes = list(changes)

    @cached_property
    def listing(self) -> list[str]:
        return self.workspace.listing()

    @cached_property
    def edits(self) -> list[Edit]:
        return list(map(self._edit, self._changes))

    def edit_of(self, path: str) -> Edit | None:
        return self._edits_by_path.get(path)

    @cached_property
    def _edits_by_path(self) -> dict[str, Edit]:
        return {edit.path: edit for edit in self.edits}

    @property
    def new_files(self) -> FileStates:
        return {change.path: change.after for change in self._changes}

    @property
    def old_files(self) -> FileStates:
        return {change.path: change.before for change in self._changes}

    @property
    def adds_every_file(self) -> bool:
        """If so, there is no old code to compare with. That need not be a new project: it may be a first commit."""
        old_files = self.old_files
        return not any(old_files.values()) and old_files.keys() >= set(self.listing)

    @property
    def is_only_prose(self) -> bool:
        return all(edit.part is Part.PROSE for edit in self.edits)

    @property
    def changes_code(self) -> bool:
        return any(edit.changes_code for edit in self.edits)

    @cached_property
    def places(self) -> list[CodePlace]:
        """The code that has changed."""
        return [place for edit in self.edits if edit.changes_code for place in changed_places(edit.old, edit.new)]

    @cached_property
    def old_code_with_new_tests(self) -> FileStates:
        files: FileStates = {}
        for edit in self.edits:
            if edit.part in (Part.TEST, Part.TEST_SETTING):
                continue
            files[edit.path] = edit.change.before
            if edit.changes_tests and not edit.is_new:
                files[edit.path] = self.version_of(edit.path, edit.old.with_inline_tests(edit.new.inline_tests))
        return files

    def version_of(self, path: str, text: str) -> Version:
        """Store other text for one of the project's files, or for a new one."""
        present = self.new_files.get(path) or self.store.keep(path)
        file = TextFile.decode(self.store.content(present)) or TextFile()
        return self.store.add(file.bytes_for(text), replacing=present)

    def source(self, path: str, version: Version | None) -> SourceFile:
        file = TextFile.decode(self.store.content(version))
        return SourceFile(path, file.text if file else "")

    def is_test(self, path: str) -> bool:
        """A `test` or `spec` deep in a package may be the product's folder, unless it holds a file named as a test."""
        folder = test_folder_of(path)
        if folder is None or is_named_as_a_test(path):
            return is_named_as_a_test(path)
        parent = PurePosixPath(folder).parent
        if not parent.name or PurePosixPath(folder).name == "tests":
            return True
        return folder in self._folders_with_tests or is_project_root(self.workspace.root / parent)

    @cached_property
    def _folders_with_tests(self) -> set[str | None]:
        return {test_folder_of(path) for path in [*self.listing, *self.old_files] if is_named_as_a_test(path)}

    def _edit(self, change: Change) -> Edit:
        path = change.path
        return Edit(change, self._part(change), self.source(path, change.before), self.source(path, change.after))

    def _part(self, change: Change) -> Part:
        if is_test_setting(change.path):
            return Part.TEST_SETTING
        if self.is_test(change.path):
            return Part.TEST
        if self.workspace.from_scratch and change.path.endswith(".html"):
            return Part.CODE
        may_be_tested = change.before is not None and change.path.endswith(_CONTENT_SUFFIXES)
        return Part.PROSE if is_prose(change.path) and not may_be_tested else Part.CODE
