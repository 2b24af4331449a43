"""Answers one event of the agent's host: notes where a turn begins, or judges what the turn has changed.

What an agent is told when it is sent back is short. Hosts cut a long reason, and the agent pays for each word.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.base import Json, Record
from cli_engineer.core.records.checks import Outcome, Source
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.findings import About, Finding, Verdict, Weight
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.text import clip, clip_together, joined, one_line, printable
from cli_engineer.frontends.stop_hook.turn import Session, Turn
from cli_engineer.proof.receipt import in_one_line
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.roots import repository_around

_MOST_TIMES_SENT_BACK = 3
_NOTICE_OF_THE_HOST = "<task-notification>"
_TASKS_THAT_WRITE = ("subagent", "workflow")
_LONGEST_MESSAGE = 700

_HOW_A_HOOK_INSTALLS = (
    "`cli-engineer verify --install` sets up the project's dependencies and judges this change. "
    "For later turns, give --install to `cli-engineer hook install`"
)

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


Prove = Callable[[Path, VersionStore, tuple[Change, ...]], Proof]


class BackgroundTask(Record):
    """Something that the agent has started, and that may wake it when it ends."""

    type: str = ""
    status: str = "running"


class HostEvent(Record):
    """The part of a hook's input that matters here. Claude Code has `prompt_id`, and Codex has `turn_id`."""

    hook_event_name: str = "Stop"
    session_id: str = ""
    cwd: Path = Path()
    transcript_path: Path | None = None
    prompt: str | None = None
    prompt_id: str | None = None
    turn_id: str | None = None
    agent_id: str | None = None
    """Only a subagent has one."""
    background_tasks: tuple[BackgroundTask, ...] | None = None

    @property
    def turn(self) -> str:
        return self.prompt_id or self.turn_id or ""

    def begins_a_turn_after(self, turn: Turn) -> bool:
        """Hosts send a prompt's event for their own notices too, and those come in the middle of the work."""
        is_a_notice = (self.prompt or "").lstrip().startswith(_NOTICE_OF_THE_HOST)
        is_the_same_turn = bool(self.turn) and self.turn == turn.id
        return not (is_a_notice or is_the_same_turn or turn.waits_for_a_subagent)

    @property
    def waits_for_a_subagent(self) -> bool:
        """A shell in the background is no reason to wait, as a server never ends."""
        tasks = self.background_tasks or ()
        return any(task.type in _TASKS_THAT_WRITE and task.status in ("running", "pending") for task in tasks)

    def has_heard_of(self, folder: Path) -> bool:
        """Whether the conversation has the folder's name. If the host does not say, it may have."""
        if self.transcript_path is None or not self.transcript_path.is_file():
            return True
        return os.fsencode(folder.name) in self.transcript_path.read_bytes()


class Answer(NamedTuple):
    """What the host is told. Neither host shows a hook's standard error to the user."""

    to_the_user: str = ""
    reason_to_go_on: str = ""
    """For the agent, which may stop if there is none."""

    def as_json(self) -> Json:
        answer = {"decision": "block", "reason": self.reason_to_go_on} if self.reason_to_go_on else {}
        if self.to_the_user:
            answer["systemMessage"] = one_line(printable(f"CLI Engineer: {self.to_the_user}"), _LONGEST_MESSAGE)
        return answer


@dataclass(frozen=True)
class StopHook:
    """Decides whether an agent may stop."""

    event: HostEvent
    project: Path
    """Relative to a repository's top, since the agent moves about."""
    prove: Prove

    def answer(self) -> Answer:
        event = self.event
        turn = self._session.turn()
        match event.hook_event_name:
            case _ if event.agent_id:
                pass
            case "Stop":
                return self._at_a_stop(turn or self._session.turn_since_the_last_commit(self._projects_at_hand()))
            case "UserPromptSubmit" if turn and not event.begins_a_turn_after(turn):
                pass
            case "SessionStart" if turn:  # it also comes in the middle of a turn, after a compaction
                pass
            case "UserPromptSubmit" | "SessionStart":
                self._session.begin_a_turn(self._projects_at_hand(), event.turn)
            case unknown:
                return Answer(f"judged nothing at the unknown event `{unknown}`. It needs UserPromptSubmit and Stop.")
        return Answer()

    @property
    def _session(self) -> Session:
        return Session(self.event.session_id)

    def _at_a_stop(self, turn: Turn) -> Answer:
        if self.event.waits_for_a_subagent:
            self._session.save(turn.but(waits_for_a_subagent=True))
            return Answer()
        projects = self._projects_of(turn)
        changes = {git.root: found for git in projects if (found := self._session.changes_in(git, turn))}
        if not changes:
            answer = Answer("the changes of this turn have been taken back." if turn.judged else "")
        elif changes == turn.judged:
            answer = Answer(f"the agent stands by its work. It is still {turn.verdict}")
        else:
            answer = self._judge(changes, turn.but(waits_for_a_subagent=False))
        if not answer.reason_to_go_on:
            self._session.begin_a_turn(projects, turn.id)
        return answer

    def _judge(self, changes: dict[Path, tuple[Change, ...]], turn: Turn) -> Answer:
        """Where the agent has worked in several projects, the worst counts."""
        from cli_engineer.proof.prepare.outcome import HOW_TO_INSTALL

        proofs = {root: self.prove(root, self._session.store_for(root), found) for root, found in changes.items()}
        root, proof = min(proofs.items(), key=lambda entry: list(Verdict).index(entry[1].verdict))
        where = "" if self.event.cwd.resolve().is_relative_to(root) else f"This is about {root}."
        verdict = joined([in_one_line(proof).replace(HOW_TO_INSTALL, _HOW_A_HOOK_INSTALLS), where], " ")

        fault = _what_is_broken(proof)
        question = None if fault or turn.was_asked_for_evidence else _what_is_unproven(proof)
        reason = fault or question
        if reason is None:
            return Answer(verdict)
        if turn.times_sent_back == _MOST_TIMES_SENT_BACK:
            return Answer(f"the agent was sent back {_MOST_TIMES_SENT_BACK} times. It is still {verdict}")
        sent_back = turn.but(times_sent_back=turn.times_sent_back + 1, judged=changes, verdict=verdict)
        self._session.save(sent_back.but(was_asked_for_evidence=turn.was_asked_for_evidence or bool(question)))
        purpose = "" if fault else " for better tests"
        return Answer(f"sent the agent back{purpose}. Its work is {verdict}", joined([reason, where], "\n\n"))

    def _projects_at_hand(self) -> list[Git]:
        """Where the agent is now, and where Claude Code was started."""
        return self._projects_around([self.event.cwd, *filter(None, [os.environ.get("CLAUDE_PROJECT_DIR")])])

    def _projects_of(self, turn: Turn) -> list[Git]:
        """A worktree that has been made since the turn began is this agent's, unless it has never heard of it."""
        known = [*self._projects_at_hand(), *self._projects_around(turn.projects)]
        worktrees = {worktree for git in known if git.root in turn.projects for worktree in git.worktrees()}
        new = filter(self.event.has_heard_of, sorted(worktrees.difference(turn.worktrees)))
        return list(dict.fromkeys([*known, *self._projects_around(new)]))

    def _projects_around(self, folders: Iterable[Path | str]) -> list[Git]:
        tops = dict.fromkeys(repository_around(Path(folder).resolve()) for folder in folders)
        roots = [(top / self.project).resolve() for top in tops if top]
        return [git for root in roots if root.is_dir() and (git := Git.at(root))]


def _what_is_broken(proof: Proof) -> str | None:
    """A check of the user's that cannot even start is theirs to correct, and not the agent's."""
    theirs = [result for result in proof.failing if result.check.source is Source.USER]
    misspelled = {str(result.check) for result in theirs if result.outcome is Outcome.CANNOT_START}
    blocking = [finding for finding in proof.weighing(Weight.BLOCKS) if finding.check not in misspelled]
    if not blocking:
        return None
    outputs = [f"$ {result.check}\n{result.output.strip()}" for result in proof.failing]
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
