"""A scratch copy of a workspace, for trying something without touching it."""

import os
import shutil
from pathlib import Path

from cli_engineer.core.secrets import is_secret_file
from cli_engineer.core.storage import writing
from cli_engineer.workspace.files import DEPENDENCY_FOLDERS, LARGEST_FILE, is_generated_folder, is_run_folder


def copy_workspace(source: Path, target: Path) -> None:
    """Dependencies and large files are linked; repositories, run folders, secrets and build caches are left out."""
    with writing(target):
        target.mkdir(parents=True, exist_ok=True)
        for path in source.iterdir():
            copy = target / path.name
            if path.name in (".git", "__pycache__") or is_secret_file(path.name) or not os.access(path, os.R_OK):
                continue
            if path.is_symlink():
                copy.symlink_to(path.readlink())
            elif path.name in DEPENDENCY_FOLDERS or (path / "pyvenv.cfg").exists():
                copy.symlink_to(path)
            elif path.is_dir() and not is_generated_folder(path) and not is_run_folder(path):
                copy_workspace(path, copy)
            elif path.is_file() and path.stat().st_size > 10 * LARGEST_FILE:
                copy.symlink_to(path)
            elif path.is_file():
                shutil.copy2(path, copy)
