"""A run folder can arrive with a cloned project, so its settings count only if it was made or trusted here."""

from contextlib import suppress

from cli_engineer.config import trust
from cli_engineer.core.records.base import Json
from cli_engineer.errors import StorageError, UsageError
from cli_engineer.runs.folder import RunFolder


def risky_settings(folder: RunFolder) -> Json:
    """What acting on the run would take on trust. That includes a workspace other than the project around it."""
    workspace = folder.start.task.workspace
    surrounding_project = folder.path.parent.parent
    elsewhere = str(workspace) if workspace not in (None, surrounding_project) else None
    return trust.guarded({**folder.settings(), "address": folder.start.address, "workspace": elsewhere})


def trust_own_run(folder: RunFolder) -> None:
    with suppress(StorageError):  # with no home to write in, `resume` will ask for `trust`
        trust.grant(folder.name, risky_settings(folder))


def require_trust(folder: RunFolder, only: str | None = None) -> None:
    """Raise UsageError if the run has untrusted settings. `only` names the one setting that the caller relies on."""
    if folder.start.task.attempt is not None:
        raise UsageError(f"{folder.path} is only one attempt. Name its run instead: {folder.path.parent.parent.name}")
    untrusted = [name for name in trust.withheld(folder.name, risky_settings(folder)) if only in (None, name)]
    if untrusted:
        advice = f"If you know the run, use `cli-engineer trust {folder.name}`."
        raise UsageError(f"This run was not made here, and it sets {', '.join(untrusted)}. {advice}")
