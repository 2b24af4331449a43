"""A copy of a new project as its owner would commit it: no installed package, no cache and no build output."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from cli_engineer.core.storage import writing
from cli_engineer.workspace.build_output import build_output_among
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.names import on_disk


def copy_clean(workspace: Workspace, written: Iterable[str], copy: Path) -> list[str]:
    """What a model has `written` is copied whatever its name. Returns the paths that were copied."""
    own = workspace.survey().own.keys()
    wanted = {*written, *(own - build_output_among(workspace.root, own))}
    paths = sorted(path for path in wanted if os.path.lexists(workspace.root / on_disk(path)))
    for path in paths:
        target = copy / on_disk(path)
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(workspace.root / on_disk(path), target, follow_symlinks=False)
    return paths
