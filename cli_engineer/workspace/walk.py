"""Lists a folder that git does not track, obeying its `.gitignore` files as git would."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cli_engineer.workspace.file_kinds import is_clutter, is_generated_folder

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = dict[str, "GitIgnoreSpec"]
"""The `.gitignore` of each folder on the way down that has one, by the folder's path."""


def walk(root: Path) -> Iterator[str]:
    """The paths of the files under `root`, relative to it. Links to folders are not followed."""
    return _walk(root, "", {})


def _walk(root: Path, folder: str, rules: _Rules) -> Iterator[str]:
    try:
        entries = list(os.scandir(root / folder))
    except OSError:
        return
    if any(entry.name == ".gitignore" for entry in entries):
        rules = rules | {folder: ignore_rules(lines_of_gitignore(root / folder))}
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        path = f"{folder}{entry.name}/" if is_folder else f"{folder}{entry.name}"
        if is_clutter(path) or _is_ignored(path, rules):
            continue
        if not is_folder:
            yield path
        elif not is_generated_folder(Path(entry.path)):
            yield from _walk(root, path, rules)


def lines_of_gitignore(folder: Path) -> list[str]:
    """There are none if the folder has no such file, or if it cannot be read."""
    try:
        return (folder / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return []


def ignore_rules(lines: Iterable[str]) -> "GitIgnoreSpec":
    """As in git, a line that is no valid pattern matches nothing."""
    from pathspec import GitIgnoreSpec

    valid = []
    for line in lines:
        with suppress(ValueError, re.error):
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return GitIgnoreSpec.from_lines(valid)


def _is_ignored(path: str, rules: _Rules) -> bool:
    """The nearest `.gitignore` that mentions the path decides."""
    for folder, spec in reversed(rules.items()):
        verdict = spec.check_file(path.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False
