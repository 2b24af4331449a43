"""Tells a new project's own files from what building and running it leave behind, even with no `.gitignore`."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from cli_engineer.toolchains.registry import gather, language_of, toolchains
from cli_engineer.workspace.names import on_disk
from cli_engineer.workspace.walk import ignore_rules, lines_of_gitignore

_IN_ANY_PROJECT = (".env", "*.log", "*.db", "*.db-*", "*.sqlite", "*.sqlite3", "*.o", "*.so", "*.exe", "a.out")
_STARTS_OF_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # on Linux and on macOS


def build_output_among(root: Path, paths: Iterable[str]) -> set[str]:
    """A line of the project's `.gitignore` that starts with `!` keeps a file from counting."""
    exceptions = [line for line in lines_of_gitignore(root) if line.startswith("!")]
    rules = ignore_rules([*_IN_ANY_PROJECT, *gather(lambda t: t.generated.ignored), *exceptions])
    return {path for path in paths if rules.match_file(path) or _is_a_compiled_program(root / on_disk(path))}


def gitignore_for(paths: Collection[str]) -> str:
    """The text of a `.gitignore` that suits a project with these files."""
    languages = {language_of(path) for path in paths}
    used = [toolchain for toolchain in toolchains() if languages.intersection(toolchain.languages)]
    patterns = [*(pattern for toolchain in used for pattern in toolchain.generated.ignored), *_IN_ANY_PROJECT]
    return "".join(f"{pattern}\n" for pattern in dict.fromkeys(patterns))


def _is_a_compiled_program(file: Path) -> bool:
    if PurePosixPath(file).suffix or not file.is_file() or not os.access(file, os.R_OK | os.X_OK):
        return False
    with file.open("rb") as stream:
        return stream.read(4) in _STARTS_OF_PROGRAMS
