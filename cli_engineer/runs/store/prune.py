"""Deletes old runs."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cli_engineer.errors import Busy
from cli_engineer.events import UnkeptFilesChanged
from cli_engineer.runs.store.folder import PATCH_FILE, RunFolder


@dataclass
class Pruning:
    """The names of the old runs, by what became of them. One that another process is driving is in neither list."""

    pruned: list[str] = field(default_factory=list)
    spared: list[str] = field(default_factory=list)


def prune(artifacts: Path, keep: int, projects: bool, dry_run: bool) -> Pruning:
    """A run may hold the only copy of a project, a patch or files set aside. It goes only if `projects` says so."""
    folders = [folder for folder in RunFolder.all(artifacts) if folder.is_certainly_ours]
    outcome = Pruning()
    for folder in folders[: max(len(folders) - keep, 0)]:
        if _holds_work(folder) and not projects:
            outcome.spared.append(folder.name)
            continue
        with suppress(Busy), folder.lock():
            if not dry_run:
                shutil.rmtree(folder.kept_files, ignore_errors=True)
                shutil.rmtree(folder.path)
            outcome.pruned.append(folder.name)
    return outcome


def _holds_work(run: RunFolder) -> bool:
    """A build whose attempts were interrupted has its files only in their folders."""
    if any(map(_holds_work, run.attempts().values())):
        return True
    if any(kept.is_the_users for event in _changes_outside_the_diff(run) for kept in event.kept.values()):
        return True
    return (run.path / PATCH_FILE).exists() or any(run.new_project.glob("*")) or run.set_aside.exists()


def _changes_outside_the_diff(run: RunFolder) -> list[UnkeptFilesChanged]:
    """The journal is read only if there are copies, so that a damaged run can still be pruned."""
    return run.events_of(UnkeptFilesChanged) if run.kept_files.exists() else []
