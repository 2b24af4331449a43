"""An agent's turn: how the project stood when it began, and how often the agent has been sent back since."""

import json
import shutil
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from cli_engineer.artifacts.uncommitted import changes_from
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import Change
from cli_engineer.core.storage import digest, make_private_folder, user_folder, write_atomically
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Git

_SECONDS_KEPT = 7 * 24 * 3600


class Turn(Record):
    """The host tells a hook neither the request nor the starting commit, so the hook keeps this itself."""

    commit: str | None
    uncommitted: tuple[Change, ...] = ()
    """The work that was there before the turn, which is not the agent's."""
    began: float
    times_sent_back: int = 0
    judged: tuple[Change, ...] = ()
    """Its changes when it was last sent back."""
    was_asked_for_evidence: bool = False


class Session:
    """One conversation of an agent in one repository. Its state is in the user's cache, and not in the project."""

    def __init__(self, session_id: str, git: Git) -> None:
        name = digest(json.dumps({"session": session_id, "root": str(git.root)}).encode())[:24]
        self._folder = user_folder("cache") / "hook" / name
        self._file = self._folder / "turn.json"
        self._git = git
        self._workspace = Workspace(git.root)
        self.store = VersionStore(self._workspace, self._folder / "objects")

    def turn(self) -> Turn | None:
        """None if no beginning is on record."""
        try:
            return Turn.model_validate_json(self._file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def turn_since_the_last_commit(self) -> Turn:
        return Turn(commit=self._git.commit_of("HEAD"), began=time.time())

    def begin_a_turn(self) -> None:
        """From now on, only what differs from the project as it stands is the agent's."""
        _remove_old_sessions(self._folder.parent)
        turn = self.turn_since_the_last_commit()
        uncommitted = changes_from(turn.commit, self._git, self._workspace, self.store)
        self.save(turn.but(uncommitted=uncommitted))
        self.store.keep_only([change.after for change in uncommitted])

    def save(self, turn: Turn) -> None:
        make_private_folder(self._folder)
        write_atomically(self._file, turn.model_dump_json().encode(), durably=False)

    def changes_in(self, turn: Turn) -> tuple[Change, ...]:
        """All that differs from the turn's beginning, whether it has been committed or not."""
        commit = self._starting_commit(turn)
        since_the_commit = changes_from(commit, self._git, self._workspace, self.store)
        as_they_were = {change.path: change.before for change in since_the_commit}
        as_they_were |= {earlier.path: earlier.after for earlier in turn.uncommitted}
        return tuple(self.store.changes_since(as_they_were))

    def _starting_commit(self, turn: Turn) -> str | None:
        """If the agent has pulled or switched branches, the commits that existed before its turn are not its work."""
        older = self._git.last_commit_before(turn.began)
        if older and turn.commit and not self._git.is_ancestor(older, turn.commit):
            return older
        return turn.commit


def _remove_old_sessions(sessions: Path) -> None:
    for folder in sessions.glob("*"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - _SECONDS_KEPT:
                shutil.rmtree(folder)
