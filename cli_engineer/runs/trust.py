"""A run folder can arrive with a cloned project, so its settings count only if it was made or trusted here."""

from contextlib import suppress

from cli_engineer.config import trust
from cli_engineer.core.records.base import Json
from cli_engineer.errors import StorageError, UsageError
from cli_engineer.events import TaskResumed, TaskStarted
from cli_engineer.runs.folder import RunFolder


def stored_settings(folder: RunFolder) -> Json:
    return [
        e.settings for e in [folder.start, *folder.events(TaskResumed)] if isinstance(e, TaskStarted | TaskResumed)
    ][-1]


def claims(folder: RunFolder) -> Json:
    """What acting on the folder would take on trust."""
    start = folder.start
    elsewhere = start.task.workspace not in (None, folder.path.parent.parent)
    workspace = str(start.task.workspace) if elsewhere else None
    return trust.guarded({**stored_settings(folder), "address": start.address, "workspace": workspace})


def vouch_for(folder: RunFolder) -> None:
    with suppress(StorageError):  # with no home to write in, `resume` will ask for `trust`
        trust.grant(folder.name, claims(folder))


def require_trust(folder: RunFolder, *names: str) -> None:
    """`names` narrows it to the claims that the caller relies on."""
    if withheld := [name for name in trust.withheld(folder.name, claims(folder)) if not names or name in names]:
        advice = f"If you know the run, use `cli-engineer trust {folder.name}`."
        raise UsageError(f"This run was not made here, and it sets {', '.join(withheld)}. {advice}")
