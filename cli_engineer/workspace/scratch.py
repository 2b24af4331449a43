"""A scratch copy of a workspace, for trying something without touching the original."""

import os
import shutil
from pathlib import Path

from cli_engineer.core.secrets import is_secret_file
from cli_engineer.core.storage import writing
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace.file_kinds import holds_dependencies, is_generated_folder, is_run_folder

_LEFT_OUT = (".git", *gather(lambda t: t.generated.bytecode_folders))
_LARGEST_COPIED = 20_000_000


def copy_workspace(source: Path, target: Path) -> None:
    """Dependencies and large files are linked. Repositories, run folders, secrets and build caches are left out."""
    with writing(target):
        target.mkdir(parents=True, exist_ok=True)
        for path in source.iterdir():
            if path.name not in _LEFT_OUT and not is_secret_file(path.name) and os.access(path, os.R_OK):
                _copy_entry(path, target / path.name)


def _copy_entry(path: Path, copy: Path) -> None:
    if path.is_symlink():
        copy.symlink_to(path.readlink())
    elif holds_dependencies(path):
        copy.symlink_to(path)
    elif path.is_dir() and not is_generated_folder(path) and not is_run_folder(path):
        copy_workspace(path, copy)
    elif path.is_file() and path.stat().st_size > _LARGEST_COPIED:
        copy.symlink_to(path)
    elif path.is_file():
        shutil.copy2(path, copy)
