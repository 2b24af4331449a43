"""Answers one event of the agent's host: notes where a turn begins, or judges what the turn has changed.

What an agent is told when it is sent back is short. Hosts cut a long reason, and the agent pays for each word.
"""

import json
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.artifacts.working_copy import changes_from
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import Outcome, Source
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.storage import digest, make_private_folder, user_folder, write_atomically
from cli_engineer.core.text import clip, clip_together, joined, one_line
from cli_engineer.proof.checks.runner import without_noise
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.roots import repository_around

_MOST_TIMES_SENT_BACK = 3

_SECONDS_KEPT = 7 * 24 * 3600

_OPENING = "CLI Engineer checked the changes of this turn"
_MOST_FINDINGS = 5
_LONGEST_FINDING = 500
_ALL_OUTPUT = 3000
_QUESTIONS_ABOUT_TESTS = (About.TEST_DROPPED, About.TESTS_ALONE)
_HOW_TO_FIX = (
    "Fix the cause, and do not weaken a test to get past it. "
    "If the failure is intended or not yours, change nothing, and tell the user so."
)
_HOW_TO_PROVE = (
    "You are asked this once. Do not change right code to suit a test. "
    "If this is what the user wants, as with a refactoring, change nothing, and tell the user so."
)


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


Prove = Callable[[Session, tuple[Change, ...]], Proof]


class HostEvent(Record):
    """The part of a hook's input that Claude Code and Codex have in common."""

    hook_event_name: str = "Stop"
    session_id: str = ""
    cwd: Path = Path()

    def git_for(self, project: Path) -> Git | None:
        """`project` is relative to the repository's top, since the agent moves about."""
        top = repository_around(self.cwd.resolve())
        return Git.at((top / project).resolve()) if top else None


@dataclass(frozen=True)
class StopHook:
    """Decides whether an agent may stop."""

    session: Session
    prove: Prove

    def reason_to_go_on(self, event: HostEvent) -> str | None:
        """None lets the agent stop, and is the answer to any other event."""
        turn = self.session.turn()
        match event.hook_event_name:
            case "Stop":
                return self._judge(turn or self.session.turn_since_the_last_commit())
            case "UserPromptSubmit":
                self.session.begin_a_turn()
            case "SessionStart" if turn is None:  # it also comes in the middle of a turn, after a compaction
                self.session.begin_a_turn()
        return None

    def _judge(self, turn: Turn) -> str | None:
        changes = self.session.changes_in(turn)
        stands_by_its_work = changes == turn.judged
        if changes and not stands_by_its_work and turn.times_sent_back < _MOST_TIMES_SENT_BACK:
            proof = self.prove(self.session, changes)
            sent_back = turn.but(times_sent_back=turn.times_sent_back + 1, judged=changes)
            if fault := _what_is_broken(proof):
                self.session.save(sent_back)
                return fault
            if not turn.was_asked_for_evidence and (question := _what_is_unproven(proof)):
                self.session.save(sent_back.but(was_asked_for_evidence=True))
                return question
        self.session.begin_a_turn()
        return None


def _remove_old_sessions(sessions: Path) -> None:
    for folder in sessions.glob("*"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - _SECONDS_KEPT:
                shutil.rmtree(folder)


def _what_is_broken(proof: Proof) -> str | None:
    """A check of the user's that cannot even start is theirs to correct, and not the agent's."""
    theirs = [result for result in proof.failing if result.check.source is Source.USER]
    misspelled = {str(result.check) for result in theirs if result.outcome is Outcome.CANNOT_START}
    blocking = [finding for finding in proof.weighing(Weight.BLOCKS) if finding.check not in misspelled]
    if not blocking:
        return None
    outputs = [f"$ {result.check}\n{without_noise(result.output).strip()}" for result in proof.failing]
    shown = clip("\n\n".join(clip_together(outputs, _ALL_OUTPUT)), 2 * _ALL_OUTPUT)
    return joined([f"{_OPENING}, and they are not ready:\n{_list(blocking)}", shown, _HOW_TO_FIX], "\n\n")


def _what_is_unproven(proof: Proof) -> str | None:
    """The test that is missing, and those that have been taken out of the way."""
    questions = [finding for finding in proof.weighing(Weight.ASKS) if finding.kind in _QUESTIONS_ABOUT_TESTS]
    doubts = [*questions, *proof.missing_evidence]
    if not doubts:
        return None
    return f"{_OPENING}. Nothing broke, but they are not shown to work:\n{_list(doubts)}\n\n{_HOW_TO_PROVE}"


def _list(findings: list[Finding]) -> str:
    return "\n".join(f"- {one_line(finding.message, _LONGEST_FINDING)}" for finding in findings[:_MOST_FINDINGS])
