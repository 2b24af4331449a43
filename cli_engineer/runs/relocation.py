"""Finds a run's workspace after the project around its folder has been renamed, moved or copied."""

from pathlib import Path


def present_workspace(workspace: Path, old_run_dir: Path, run_dir: Path) -> Path:
    """A workspace lies where it did in relation to the run's folder, so a copy's runs never act on the original.

    That holds if the folder was inside the workspace, or if the workspace was under the folder that holds
    `artifacts`. Any other workspace is taken to have stayed where it was.
    """
    old_base = workspace if old_run_dir.is_relative_to(workspace) else old_run_dir.parent.parent
    if not workspace.is_relative_to(old_base):
        return workspace
    way_down = old_run_dir.parent.relative_to(old_base).parts
    base = run_dir.parent
    for name in reversed(way_down):
        if base.name != name:
            return workspace  # the run has been moved by itself
        base = base.parent
    moved = base / workspace.relative_to(old_base)
    return moved if moved.is_dir() else workspace
