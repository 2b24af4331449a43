"""Which tests bear on a change, as far as the project's text can tell. It is for tests that cannot be watched running.

A test *meets* the change if it is new or edited, or names a changed function or constant. It *may reach* the change
if its file names a changed file, or a file that does, and so on. Files go by their bare names, which errs towards yes.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from cli_engineer.proof.assertions import body_of
from cli_engineer.proof.change import ChangeSet, Part
from cli_engineer.proof.checks.names import file_of, function_of, is_within, subject_of
from cli_engineer.proof.source import CodePlace, name_of
from cli_engineer.toolchains.registry import is_project_root, is_source_code, language_of
from cli_engineer.workspace.paths import is_test_setting

_WORD = re.compile(r"\w+")
_NAMED_AFTER_THEIR_FOLDER = ("__init__", "__main__", "index", "mod", "lib", "main")
_SOURCE_FOLDERS = ("src", "lib", "source")


class Bearing:
    """The tests may be given by their own names, or by those of their files or folders."""

    def __init__(self, change: ChangeSet, absent: Mapping[str, str]) -> None:
        """`absent` has the text of each test file that the checkout leaves out."""
        self._change = change
        self._texts = dict(absent)
        self._absent = list(absent)
        self._words: dict[str, set[str]] = {}

    def meets(self, test: str) -> bool:
        is_a_whole_file = "::" not in test
        subjects = {subject_of(edit.path) for edit in self._change.edits if edit.changes_code}
        if is_a_whole_file and subject_of(test) in subjects:
            return True
        return self.is_new_or_edited(test) or self.names_any_of(self._changed_names, test)

    def is_new_or_edited(self, test: str) -> bool:
        edits = [edit for edit in map(self._change.edit_of, self._files_of(test)) if edit and edit.changes_tests]
        if "::" not in test:
            return bool(edits)
        function = function_of(test)
        return any(
            edit.is_new or body_of(function, edit.old.text) != body_of(function, edit.new.text) for edit in edits
        )

    def names_any_of(self, names: Collection[str], test: str) -> bool:
        """In its own body if that can be found, and otherwise anywhere in its file."""
        for file in self._files_of(test):
            if self._words_in(file).isdisjoint(names):
                continue
            body = body_of(function_of(test), self.text_of(file)) if "::" in test else []
            if not body or not set(_WORD.findall(" ".join(body))).isdisjoint(names):
                return True
        return False

    def names_a_changed_file(self, file: str) -> bool:
        names = {name for edit in self._change.edits if edit.changes_code for name in _names_for(edit.path)}
        return not self._words_in(file).isdisjoint(names)

    def may_reach(self, test: str) -> bool:
        """A test whose file is not known may reach anything."""
        if not self._changed_files:
            return False
        files = self._files_of(test)
        return not files or not self._users_of_the_change.isdisjoint(files)

    def users_of(self, files: Iterable[str]) -> set[str]:
        """These files, and all that may use them."""
        users = set(files)
        latest = set(users)
        while latest:
            names = {name for path in latest for name in _names_for(path)}
            folders = {folder for folder in map(self._folder_that_sees, latest) if folder is not None}
            others = [path for path in self.source_files if path not in users]
            latest = {path for path in others if not self._words_in(path).isdisjoint(names)}
            latest.update(path for path in others for folder in folders if is_within(path, folder))
            users |= latest
        return users

    def files_that_name(self, word: str) -> list[str]:
        return [path for path in self.source_files if word in self._words_in(path)]

    @cached_property
    def source_files(self) -> list[str]:
        paths = [*self._change.listing, *self._absent]
        return [path for path in paths if is_source_code(path) or self._change.is_test(path)]

    def text_of(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = self._change.workspace.text(path)
        return self._texts[path]

    @cached_property
    def _changed_names(self) -> set[str]:
        """Those of functions, and of whatever is assigned outside of them."""
        places = self._change.places
        return functions_at(places).union(place.assigned_name for place in places if not place.function) - {""}

    @cached_property
    def _changed_files(self) -> list[str]:
        edits = self._change.edits
        return [edit.path for edit in edits if edit.changes_code or edit.part in (Part.TEST, Part.TEST_SETTING)]

    @cached_property
    def _users_of_the_change(self) -> set[str]:
        """A test that has changed matters to no other, unless it is imported. Without a grammar, nothing is known."""
        is_in_the_dark = any(map(_is_unreadable_code, self._changed_files))
        return set(self.source_files) if is_in_the_dark else self.users_of(self._changed_files)

    def _folder_that_sees(self, path: str) -> str | None:
        """The one in which this file is used without being named, as a `conftest.py` or a package's entry is."""
        file = PurePosixPath(path)
        if is_test_setting(path):
            return str(file.parent)
        if self._change.is_test(path):
            return None
        language = language_of(path)
        package = file.parent.parent if file.parent.name in _SOURCE_FOLDERS else file.parent
        is_an_entry = file.stem in _NAMED_AFTER_THEIR_FOLDER and is_project_root(self._change.workspace.root / package)
        if is_an_entry:
            return str(package)
        return str(file.parent) if language and language.folder_is_a_package else None

    def _files_of(self, test: str) -> list[str]:
        path = file_of(test)
        if path in self._absent or (self._change.workspace.root / path).is_file():
            return [path]
        return [file for file in self.source_files if is_within(file, path) and self._change.is_test(file)]

    def _words_in(self, path: str) -> set[str]:
        if path not in self._words:
            self._words[path] = set(_WORD.findall(self.text_of(path)))
        return self._words[path]


def functions_at(places: Iterable[CodePlace]) -> set[str]:
    return {name_of(place.function) for place in places if place.function} - {""}


def _names_for(path: str) -> list[str]:
    """The words by which other files would refer to this one: `cart` for `shop/cart.py`, `shop` for its package."""
    file = PurePosixPath(path)
    language = language_of(path)
    names = [file.name.partition(".")[0]]
    if names[0] in _NAMED_AFTER_THEIR_FOLDER or (language and language.folder_is_a_package):
        names.append(next((folder.name for folder in file.parents if folder.name not in _SOURCE_FOLDERS), ""))
    return [max(_WORD.findall(name), key=len) for name in names if _WORD.search(name)]


def _is_unreadable_code(path: str) -> bool:
    """Code that is compiled into a program, which a test can use under any name."""
    return path.endswith((".c", ".h", ".cc", ".cpp", ".hpp", ".pyx", ".kt", ".scala", ".cs", ".swift", ".php"))
