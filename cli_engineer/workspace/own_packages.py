"""Gives a copy of a project installed packages of its own, which its tools can write to and add to."""

import os
import re
import shutil
from pathlib import Path

from cli_engineer.core.storage import writing
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace.scratch import ScratchTree

_MOST_BYTES = 1_000_000_000
_COPIES_THAT_MUST_FIT = 10  # since several runs may be making theirs at once
_FILES_THAT_NAME_THE_PROJECT = gather(lambda t: t.generated.name_the_project)


def replace_links_to_packages(tree: ScratchTree, original: Path) -> None:
    """A folder that is too large stays a link, and so read-only."""
    allowance = min(_MOST_BYTES, shutil.disk_usage(tree.root).free // _COPIES_THAT_MUST_FIT)
    for folder in tree.linked_packages:
        size = _size_of(original / folder)
        if size <= allowance:
            allowance -= size
            with writing(tree.root / folder):
                _copy_over(original / folder, tree.root / folder)
                _relocate(tree.root / folder, original, tree.root)


def _size_of(folder: Path) -> int:
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)


def _copy_over(folder: Path, links: Path) -> None:
    if links.is_symlink():
        links.unlink()
    else:
        shutil.rmtree(links)
    shutil.copytree(folder, links, symlinks=True)


def _relocate(folder: Path, original: Path, copy: Path) -> None:
    """Scripts and editable installs hold the project's absolute path, which would lead back to the original."""
    old = re.compile(re.escape(os.fsencode(original)) + rb"(?![\w.-])")
    for file in {file for pattern in _FILES_THAT_NAME_THE_PROJECT for file in folder.glob(pattern)}:
        if file.is_file() and file.resolve() == file:  # a link may lead to the original's own
            content = file.read_bytes()
            if b"\0" not in content and old.search(content):
                file.write_bytes(old.sub(lambda _: os.fsencode(copy), content))
