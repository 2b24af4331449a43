"""`--branch`: the run works in a copy of one commit, and a ready result becomes a commit on top of that."""

from pathlib import Path

from cli_engineer.artifacts.undo import Undone
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import listed
from cli_engineer.errors import Refusal, Stopped, UsageError
from cli_engineer.events import BranchCommitted
from cli_engineer.runs.delivery.commit_hooks import CommitHooks
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.workspace.git import Branches, Git


def branches_of(project: Path | None) -> Branches:
    git = Git.at(project) if project and project.is_dir() else None
    if git is None:
        raise UsageError(f"A branch needs a git repository, and {project or 'a new project'} is not in one.")
    return Branches(git)


def start_of_a_new_branch(name: str, project: Path | None) -> str:
    """The commit at HEAD. Raises UsageError now for whatever would keep the branch from being made in the end."""
    branches = branches_of(project)
    if not branches.is_a_valid_name(name):
        raise UsageError(f"{name!r} cannot be the name of a branch. Choose one such as fix/leap-years.")
    if other := branches.in_the_way_of(name):
        clash = "" if other == name else f", which rules out {name}"
        raise UsageError(f"There is a branch {other} already{clash}. Choose another name, or delete that branch.")
    if not branches.knows_the_author():
        raise UsageError("git does not know who you are. Set user.name and user.email with `git config`.")
    head = branches.git.commit_of("HEAD")
    if head is None:
        raise UsageError("A branch starts from a commit, and this repository has none. Commit something first.")
    return head


def on_a_new_branch(task: Task, name: str | None) -> Task:
    """With no name, the task as it is."""
    if name is None:
        return task
    return task.but(branch=name, start_commit=start_of_a_new_branch(name, task.workspace))


def following_up(earlier: RunFolder, task: Task, name: str | None) -> Task:
    """A follow-up builds on the branch that the earlier run made, and adds to it unless it is given a new `name`."""
    made = earlier.start.task.branch
    if made is None:
        return on_a_new_branch(task, name)
    branches = branches_of(task.workspace)
    tip = branches.tip(made)
    if tip is None:
        advice = f"`cli-engineer resume {earlier.name}` carries on a run that is not ready."
        raise UsageError(f"There is no branch {made} to follow up. {advice}")
    if name not in (None, made):
        return on_a_new_branch(task, name).but(start_commit=tip)
    if branches.git.current_branch() == made:
        return task
    if branches.is_checked_out(made):
        raise UsageError(f"{made} is checked out in another working tree. Name a new branch with --branch.")
    return task.but(branch=made, start_commit=tip)


def commit_to_the_branch(span: Span, task: Task, state: FileStates, hooks: CommitHooks, message: str) -> str:
    """Returns the commit. Raises Refusal if the branch cannot have it. Doing it again after a kill is harmless."""
    assert task.branch and task.start_commit
    branches = branches_of(task.workspace)
    contents = {path: (version, hooks.store.content(version)) if version else None for path, version in state.items()}
    tree = branches.tree_with(contents, task.start_commit)
    tip = branches.tip(task.branch)
    if tip and branches.holds(tip, tree, task.start_commit):
        return tip
    if tip not in (None, task.start_commit) or branches.is_checked_out(task.branch):
        raise Refusal("someone else has made, moved or checked out that branch meanwhile")
    message = hooks.pass_on(state, task.start_commit, task.branch, message)
    commit = branches.commit(tree, task.start_commit, message)
    span.emit(BranchCommitted(branch=task.branch, commit=commit, previous=tip))
    branches.move(task.branch, old=tip, new=commit)
    return commit


def take_back_the_commit(folder: RunFolder) -> Undone:
    """The branch goes, or goes back, but never with anyone else's commits on it."""
    commits = folder.events_of(BranchCommitted)
    branches = branches_of(folder.workspace)
    if not commits:
        return Undone([], [], [])
    made = commits[-1]
    how_else = f"`git revert {made.commit}` does it."
    if others := [name for name in branches.holding(made.commit) if name != made.branch]:
        what = "has been merged into" if branches.tip(made.branch) else "has been renamed or merged, and is now in"
        raise Stopped(f"Nothing was undone, as {made.branch} {what} {listed(others)}. {how_else}")
    if branches.tip(made.branch) in (None, made.previous):
        return Undone([], [], [])
    if branches.tip(made.branch) != made.commit:
        raise Stopped(f"Nothing was undone, as {made.branch} has moved on since. {how_else}")
    if branches.is_checked_out(made.branch):
        advice = "Finish any rebase or bisection, and switch to another branch."
        raise Stopped(f"Nothing was undone, as {made.branch} is checked out. {advice}")
    try:
        branches.move(made.branch, old=made.commit, new=made.previous)
    except Refusal as refusal:
        raise Stopped(f"Nothing was undone: {refusal}") from None
    return Undone([], [], [], branch=made.branch)
