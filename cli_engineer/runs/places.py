"""Where a run's files are while it is driven: in the project itself, in the run's folder, or in a working copy."""

from contextlib import ExitStack
from pathlib import Path

from cli_engineer.artifacts.working_copy import make_working_copy
from cli_engineer.config.credentials import Credentials
from cli_engineer.core.records.task import Task
from cli_engineer.runs.folder import lock_workspace, require_workspace
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.secret_files import guarded_workspace
from cli_engineer.workspace.temporary import temporary_folder


def open_workspace(
    task: Task, root: Path, credentials: Credentials, cleanup: ExitStack, original: Workspace | None = None
) -> Workspace:
    """The workspace is this process's own until `cleanup` closes. An attempt is given the `original` to copy.

    A working copy lasts no longer than that. The run's folder has all that is needed to make it again.
    """
    if task.works_in_a_copy:
        require_workspace(root)
        original = original or Workspace(root)
        copy = make_working_copy(original, task.start_commit, cleanup.enter_context(temporary_folder()))
        workspace = guarded_workspace(copy, credentials)
        workspace.origin = original.origin
    else:
        cleanup.enter_context(lock_workspace(root))
        workspace = guarded_workspace(root, credentials)
    workspace.from_scratch = task.from_scratch
    return workspace
