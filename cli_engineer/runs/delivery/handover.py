"""Takes a run's changes where the user asked for them: to a branch, into a commit, or nowhere further.

`--commit` never commits the user's own uncommitted work, and what git ignores stays behind in a working copy.
"""

import textwrap
from pathlib import Path

from cli_engineer.artifacts.diffs import git_patch
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Origin
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Task
from cli_engineer.core.storage import write_atomically
from cli_engineer.core.text import clip, joined, listed, one_line, printable
from cli_engineer.errors import Refusal, StorageError, UsageError
from cli_engineer.events import UnkeptFilesChanged
from cli_engineer.proof.receipt import receipt
from cli_engineer.runs.conclusion import with_a_doubt
from cli_engineer.runs.delivery.branching import commit_to_the_branch
from cli_engineer.runs.delivery.commit_hooks import CommitHooks
from cli_engineer.runs.delivery.export import closing_words
from cli_engineer.runs.store.folder import PATCH_FILE
from cli_engineer.toolchains.registry import gather, is_source_code
from cli_engineer.workspace.context.readable import top_above
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.paths import on_disk

_BUILD_FOLDERS = frozenset(gather(lambda t: t.generated.build_folders))

_IS_WRITTEN = (Status.READY, Status.UNKNOWN)

_WIDTH = 72
_LONGEST_REQUEST = 2000


def deliver(span: Span, task: Task, artifacts: ArtifactManager, result: Result, settings: Settings) -> Result:
    """Returns the result with a word on where the changes are."""
    if task.works_in_a_copy and (doubt := _doubt_about_what_stays_behind(task, artifacts)):
        result = with_a_doubt(result, doubt)
    is_accepted = result.status is Status.READY and (result.verified or not settings.require_verified)
    project = Workspace(artifacts.workspace.origin, artifacts.workspace.secrets)
    hooks = CommitHooks(span, project, artifacts.store, settings)
    if task.start_commit:
        return _from_a_copy(span, task, artifacts, result, is_accepted, hooks)
    if settings.commit and is_accepted and artifacts.log.changes:
        result = result.noting(_commit_changes(task, artifacts, result, hooks))
    if task.from_scratch and task.attempt is None and result.files and result.status in _IS_WRITTEN:
        return result.but(summary="\n".join([result.summary, *closing_words(result)]))
    return result


def save_patch(artifacts: ArtifactManager) -> Path:
    """For changes that are nowhere else to be seen, once the copy in which they were made is gone."""
    root = artifacts.workspace.root
    project = root.relative_to(top_above(artifacts.workspace) or root)  # `git apply` counts from the repository's top
    changes = [change.but(path=str(project / change.path)) for change in artifacts.log.changes]
    file = artifacts.folder / PATCH_FILE
    write_atomically(file, b"".join(git_patch(change, artifacts.store) for change in changes))
    return file


def _from_a_copy(
    span: Span, task: Task, artifacts: ArtifactManager, result: Result, is_accepted: bool, hooks: CommitHooks
) -> Result:
    (artifacts.folder / PATCH_FILE).unlink(missing_ok=True)
    if not artifacts.log.changes:
        return result.noting("Nothing was changed, so nothing was committed.") if is_accepted else result
    private = _private_files(task, artifacts)
    state = {path: version for path, version in artifacts.log.state.items() if path not in private}
    if is_accepted and task.branch and state:
        try:
            commit = commit_to_the_branch(span, task, state, hooks, _commit_message(task, result))
            return result.but(branch=task.branch, commit=commit)
        except (Refusal, StorageError, UsageError) as error:
            advice = "Once that is settled, `cli-engineer resume` commits it, at no cost."
            result = result.not_ready(f"The work is done, but {task.branch} could not have it: {error}. {advice}")
    try:
        return result.noting(f"Nothing was committed. The changes are in {save_patch(artifacts)}, for `git apply`.")
    except StorageError:
        return result.noting("Nothing was committed. `cli-engineer diff` prints the changes.")


def _private_files(task: Task, artifacts: ArtifactManager) -> list[str]:
    """Those that the run has changed, and that came into the copy without being in its commit.

    On a branch they would be published, and a later checkout would delete them.
    """
    git = artifacts.workspace.git
    if task.start_commit is None or git is None:
        return []
    committed = git.paths_in(task.start_commit)
    older = [change.path for change in artifacts.log.changes if change.before and on_disk(change.path) not in committed]
    submodules = tuple(f"{path}/" for path in committed)  # no other entry can have files under it
    return [path for path in older if not on_disk(path).startswith(submodules)]


def _doubt_about_what_stays_behind(task: Task, artifacts: ArtifactManager) -> Finding | None:
    """The checks saw these files, and whoever gets the result will not. A build's output they can make again."""
    by_steps = [event for event in artifacts.bus.all(UnkeptFilesChanged) if event.origin is Origin.STEP]
    unkept = {path for event in by_steps for path in (*event.lost, *event.made)} - artifacts.log.state.keys()
    code = [path for path in unkept if is_source_code(path) and _BUILD_FOLDERS.isdisjoint(path.split("/"))]
    still_there = [path for path in code if (artifacts.workspace.root / on_disk(path)).exists()]
    paths = sorted([*_private_files(task, artifacts), *still_there])
    if not paths:
        return None
    message = (
        f"The checks ran with changes to {listed(paths)}, which git ignores, so that those stay behind in the copy."
    )
    return Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message)


def _commit_changes(task: Task, artifacts: ArtifactManager, result: Result, hooks: CommitHooks) -> str:
    """Returns a note for the summary, whether or not there is a commit."""
    git = artifacts.workspace.git
    if git is None:
        return "Not committed: the workspace is not in a git repository."
    if git.is_in_the_middle_of_something():
        return "Not committed, because a rebase, a merge or the like is under way."
    if mixed := _files_with_the_users_work(artifacts, git):
        return f"Not committed, because your own uncommitted work is in {listed(mixed)}."
    try:
        state = artifacts.log.state
        message = hooks.pass_on(state, git.commit_of("HEAD"), git.current_branch(), _commit_message(task, result))
        if edited := artifacts.ownership.changed_since():
            return f"Not committed, because {listed(edited)} changed while the hooks ran."
        git.commit(list(state), message)
    except (Refusal, StorageError) as refusal:
        return f"Not committed: {refusal}"
    return "Committed the run's files."


def _commit_message(task: Task, result: Result) -> str:
    """What was asked for, what the reviewer says was done, and the receipt."""
    subject = task.goal[:1].upper() + task.goal[1:].rstrip(".:")
    request = clip(task.description.strip(), _LONGEST_REQUEST)
    says_it_all = request == task.goal and len(subject) <= _WIDTH
    opening = result.summary.partition("\n")[0]
    paragraphs = [
        one_line(subject, _WIDTH),
        "" if says_it_all else "\n".join(map(_wrapped, request.splitlines())),
        "\n".join([_wrapped(opening), *(line.wrapped(_WIDTH) for line in receipt(result.findings))]),
    ]
    return printable(joined(paragraphs, "\n\n")) + "\n"


def _wrapped(line: str) -> str:
    return textwrap.fill(line, _WIDTH, break_long_words=False, break_on_hyphens=False)


def _files_with_the_users_work(artifacts: ArtifactManager, git: Git) -> list[str]:
    mixed = {*artifacts.ownership.shared_with_user(), *artifacts.ownership.changed_since()}
    for change in artifacts.log.changes:
        if change.before and not git.has_committed(on_disk(change.path), artifacts.store.content(change.before)):
            mixed.add(change.path)
    return sorted(mixed)
