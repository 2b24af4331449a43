"""What a later request needs to know about the run that it follows up."""

from cli_engineer.core.text import clip, listed
from cli_engineer.events import RequestExtended
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.trust import require_trust
from cli_engineer.runs.views.overview import Overview, RunState

_LONGEST_OUTCOME = 1500


def history_after(folder: RunFolder) -> str:
    """The run's own history, followed by its request and what came of it."""
    require_trust(folder, only="workspace")
    overview = Overview.of(folder)
    task = folder.start.task.with_additions([added.text for added in folder.events_of(RequestExtended)])
    outcome = str(overview.status)
    if overview.result and overview.status is not RunState.UNDONE:
        outcome = clip(overview.result.summary, _LONGEST_OUTCOME)
    return f"{task.history}\nUser: {task.description}\nResult: {outcome}\nFiles: {listed(overview.files, 30)}".strip()
