"""Takes a run's changes where the user asked for them: to a branch, into a commit, or nowhere further."""

from pathlib import Path

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.patches import git_patch
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Task
from cli_engineer.core.storage import write_atomically
from cli_engineer.errors import Refusal, StorageError, UsageError
from cli_engineer.runs import handover
from cli_engineer.runs.branching import commit_to_the_branch
from cli_engineer.runs.commit import commit_changes, commit_message
from cli_engineer.runs.conclusion import with_a_doubt
from cli_engineer.runs.folder import PATCH_FILE
from cli_engineer.runs.left_behind import doubt_about_what_stays_behind, private_files
from cli_engineer.workspace.reach import top_above


def deliver(span: Span, task: Task, artifacts: ArtifactManager, result: Result, settings: Settings) -> Result:
    """Returns the result with a word on where the changes are."""
    if task.works_in_a_copy and (doubt := doubt_about_what_stays_behind(task, artifacts)):
        result = with_a_doubt(result, doubt)
    is_accepted = result.status is Status.READY and (result.verified or not settings.require_verified)
    if task.start_commit:
        return _from_a_copy(span, task, artifacts, result, is_accepted)
    if settings.commit and is_accepted and artifacts.log.changes:
        result = result.noting(commit_changes(task, artifacts, result))
    if task.from_scratch and task.attempt is None and result.files and result.status is Status.READY:
        return result.but(summary="\n".join([result.summary, *handover.closing_words(result)]))
    return result


def save_patch(artifacts: ArtifactManager) -> Path:
    """For changes that are nowhere else to be seen, once the copy in which they were made is gone."""
    root = artifacts.workspace.root
    project = root.relative_to(top_above(artifacts.workspace) or root)  # `git apply` counts from the repository's top
    changes = [change.but(path=str(project / change.path)) for change in artifacts.log.changes]
    file = artifacts.folder / PATCH_FILE
    write_atomically(file, b"".join(git_patch(change, artifacts.store) for change in changes))
    return file


def _from_a_copy(span: Span, task: Task, artifacts: ArtifactManager, result: Result, is_accepted: bool) -> Result:
    (artifacts.folder / PATCH_FILE).unlink(missing_ok=True)
    if not artifacts.log.changes:
        return result.noting("Nothing was changed, so nothing was committed.") if is_accepted else result
    private = private_files(task, artifacts)
    state = {path: version for path, version in artifacts.log.state.items() if path not in private}
    if is_accepted and task.branch and state:
        try:
            commit = commit_to_the_branch(span, task, state, artifacts.store, commit_message(task, result))
            return result.but(branch=task.branch, commit=commit)
        except (Refusal, StorageError, UsageError) as error:
            advice = "Once that is settled, `cli-engineer resume` commits it, at no cost."
            result = result.not_ready(f"The work is done, but {task.branch} could not have it: {error}. {advice}")
    try:
        return result.noting(f"Nothing was committed. The changes are in {save_patch(artifacts)}, for `git apply`.")
    except StorageError:
        return result.noting("Nothing was committed. `cli-engineer diff` prints the changes.")
