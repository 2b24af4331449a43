"""`--commit`, which never commits the user's own uncommitted work, and the message of every commit that we make."""

import textwrap

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.result import Result
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import clip, joined, listed, one_line, printable
from cli_engineer.errors import Refusal
from cli_engineer.proof.receipt import receipt
from cli_engineer.workspace.git import Git

_WIDTH = 72
_LONGEST_REQUEST = 2000


def commit_changes(task: Task, artifacts: ArtifactManager, result: Result) -> str:
    """Returns a note for the summary, whether or not there is a commit."""
    git = artifacts.workspace.git
    if git is None:
        return "Not committed: the workspace is not in a git repository."
    if git.is_in_the_middle_of_something():
        return "Not committed, because a rebase, a merge or the like is under way."
    if mixed := _files_with_the_users_work(artifacts, git):
        return f"Not committed, because your own uncommitted work is in {listed(mixed)}."
    try:
        git.commit(list(artifacts.log.state), commit_message(task, result))
    except Refusal as refusal:
        return f"Not committed: {refusal}"
    return "Committed the run's files."


def commit_message(task: Task, result: Result) -> str:
    """What was asked for, what the reviewer says was done, and the receipt."""
    subject = task.goal[:1].upper() + task.goal[1:].rstrip(".:")
    request = clip(task.description.strip(), _LONGEST_REQUEST)
    says_it_all = request == task.goal and len(subject) <= _WIDTH
    opening = result.summary.partition("\n")[0]
    paragraphs = [
        one_line(subject, _WIDTH),
        "" if says_it_all else "\n".join(map(_wrapped, request.splitlines())),
        "\n".join(
            [_wrapped(opening), *(line.wrapped(_WIDTH) for line in receipt(result.findings, result.requirements))]
        ),
    ]
    return printable(joined(paragraphs, "\n\n")) + "\n"


def _wrapped(line: str) -> str:
    return textwrap.fill(line, _WIDTH, break_long_words=False, break_on_hyphens=False)


def _files_with_the_users_work(artifacts: ArtifactManager, git: Git) -> list[str]:
    mixed = {*artifacts.ownership.shared_with_user(), *artifacts.ownership.changed_since()}
    for change in artifacts.log.changes:
        if change.before and artifacts.store.content(change.before) != git.content(
            f"HEAD:./{change.path}", change.path
        ):
            mixed.add(change.path)
    return sorted(mixed)
