"""What an agent has changed in one turn. Its host does not say, so the hook notes how things stood at the beginning.

An agent can work in several repositories or worktrees in one turn. One that it has entered on the way has no note, and
there the times of commits and files have to tell its work from the user's.
"""

import json
import os
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.artifacts.working_copy import changes_from
from cli_engineer.core.records.base import Record, json_bytes
from cli_engineer.core.records.files import Change
from cli_engineer.core.storage import digest, make_private_folder, user_folder, write_atomically
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.survey import Stamp

_SECONDS_KEPT = 7 * 24 * 3600
_CLOCK_TICK = 0.02  # by which a file's time may lag behind the clock


class Beginning(Record):
    """One project, as a turn found it."""

    commit: str | None
    branch: str | None = None
    uncommitted: tuple[Change, ...] = ()
    """The work that was there before the turn, which is not the agent's."""


class Turn(Record):
    """From one prompt of the user's until the agent has stopped."""

    id: str = ""
    """The host's own, if it gives one."""
    began: float
    projects: dict[Path, Beginning] = {}
    known_commits: tuple[str, ...] = ()
    """The tips of all branches. Whatever they hold is older than the turn."""
    worktrees: tuple[Path, ...] = ()
    waits_for_a_subagent: bool = False
    times_sent_back: int = 0
    was_asked_for_evidence: bool = False
    judged: dict[Path, tuple[Change, ...]] = {}
    """Its changes when it was last sent back."""
    verdict: str = ""
    """What was said of those."""


class Session:
    """One conversation of an agent. Its state is in the user's cache, and not in any project."""

    def __init__(self, session_id: str) -> None:
        self._folder = _sessions() / digest(session_id.encode(errors="replace"))[:24]
        self._file = self._folder / "turn.json"

    def turn(self) -> Turn | None:
        """None if no beginning is on record."""
        try:
            return Turn.model_validate(json.loads(self._file.read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def turn_since_the_last_commit(self, projects: Collection[Git]) -> Turn:
        """For want of a record. What has not been touched since the hook was installed is the user's."""
        installed = _note_of_the_installation()
        since = installed.stat().st_mtime if installed.exists() else 0
        return self._turn_in(projects, "", users_until=since)

    def begin_a_turn(self, projects: Collection[Git], turn_id: str) -> None:
        """From now on, only what differs from the projects as they stand is the agent's."""
        _remove_old_sessions()
        turn = self._turn_in(projects, turn_id, users_until=None)
        self.save(turn)
        for root, beginning in turn.projects.items():
            self.store_for(root).keep_only([change.after for change in beginning.uncommitted])

    def save(self, turn: Turn) -> None:
        make_private_folder(self._folder)
        write_atomically(self._file, json_bytes(turn.model_dump(mode="json")), durably=False)

    def store_for(self, root: Path) -> VersionStore:
        return VersionStore(Workspace(root), self._folder / digest(os.fsencode(root))[:16])

    def changes_in(self, git: Git, turn: Turn) -> tuple[Change, ...]:
        """All that differs from the turn's beginning, whether it has been committed or not."""
        beginning = turn.projects.get(git.root)
        since_the_commit = self._changes_from(_starting_commit(git, beginning, turn), git)
        earlier = beginning.uncommitted if beginning else _made_before(turn.began - _CLOCK_TICK, since_the_commit, git)
        as_they_were = {change.path: change.before for change in since_the_commit}
        as_they_were |= {change.path: change.after for change in earlier}
        return tuple(self.store_for(git.root).changes_since(as_they_were))

    def _turn_in(self, projects: Collection[Git], turn_id: str, users_until: float | None) -> Turn:
        began = time.time()
        beginnings = {}
        for git in projects:
            head = git.commit_of("HEAD")
            uncommitted = self._changes_from(head, git)
            if users_until is not None:
                uncommitted = _made_before(users_until, uncommitted, git)
            beginnings[git.root] = Beginning(commit=head, branch=git.current_branch(), uncommitted=tuple(uncommitted))
        tips = {tip for git in projects for tip in git.branch_tips().values()}
        tips.update(beginning.commit for beginning in beginnings.values() if beginning.commit)
        worktrees = tuple(worktree for git in projects for worktree in git.worktrees())
        return Turn(id=turn_id, began=began, projects=beginnings, known_commits=tuple(tips), worktrees=worktrees)

    def _changes_from(self, commit: str | None, git: Git) -> list[Change]:
        return changes_from(commit, git, Workspace(git.root), self.store_for(git.root))


def note_the_installation() -> None:
    write_atomically(_note_of_the_installation(), b"", durably=False)


def _starting_commit(git: Git, beginning: Beginning | None, turn: Turn) -> str | None:
    """The latest of HEAD's commits that is older than the turn. To check one out, or to pull one, is no change."""
    head = git.commit_of("HEAD")
    if beginning and head == beginning.commit:
        return head
    new = git.commits_since(*turn.known_commits)
    start = git.commit_of(f"{new[-1]}^") if new else head
    fetched = git.last_commit_before(turn.began)
    if fetched in new:
        return fetched
    if start and beginning and beginning.commit and beginning.branch and beginning.branch == git.current_branch():
        has_dropped_commits = git.is_ancestor(start, beginning.commit)
        return beginning.commit if has_dropped_commits else start
    return start


def _made_before(moment: float, changes: Iterable[Change], git: Git) -> list[Change]:
    stamps = [(change, Stamp.of(git.root, change.path)) for change in changes]
    return [change for change, stamp in stamps if stamp and stamp.changed_at < moment]


def _sessions() -> Path:
    return user_folder("cache") / "hook"


def _note_of_the_installation() -> Path:
    return _sessions() / "installed"


def _remove_old_sessions() -> None:
    for folder in _sessions().glob("*/"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - _SECONDS_KEPT:
                shutil.rmtree(folder)
