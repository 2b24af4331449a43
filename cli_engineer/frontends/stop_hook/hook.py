"""Answers one event of the agent's host: notes where a turn begins, or judges what the turn has changed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.proof import Proof
from cli_engineer.frontends.stop_hook import reasons
from cli_engineer.frontends.stop_hook.turn import Session, Turn
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.roots import repository_around

MOST_TIMES_SENT_BACK = 3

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
        if changes and not stands_by_its_work and turn.times_sent_back < MOST_TIMES_SENT_BACK:
            proof = self.prove(self.session, changes)
            sent_back = turn.but(times_sent_back=turn.times_sent_back + 1, judged=changes)
            if fault := reasons.what_is_broken(proof):
                self.session.save(sent_back)
                return fault
            if not turn.was_asked_for_evidence and (question := reasons.what_is_unproven(proof)):
                self.session.save(sent_back.but(was_asked_for_evidence=True))
                return question
        self.session.begin_a_turn()
        return None
