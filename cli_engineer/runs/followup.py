"""What a later request needs to know about the run that it follows up."""

from cli_engineer.core.text import clip, listed
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.trust import require_trust
from cli_engineer.runs.views.overview import Overview


def history_after(folder: RunFolder) -> str:
    require_trust(folder, "workspace")
    overview, task = Overview.of(folder), folder.start.task
    outcome = (
        clip(overview.result.summary, 1500) if overview.result and overview.status != "undone" else overview.status
    )
    return f"{task.history}\nUser: {task.description}\nResult: {outcome}\nFiles: {listed(overview.files, 30)}".strip()
