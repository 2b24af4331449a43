"""Which commands need the user's approval first. With nobody to ask, the answer is no."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from cli_engineer.config import trust
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.text import one_line
from cli_engineer.errors import Refusal
from cli_engineer.events import ApprovalAnswered, TaskResumed
from cli_engineer.toolchains.registry import installs_packages
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_run_folder


@dataclass(frozen=True)
class Question:
    """Something that needs the user's word."""

    text: str
    scope: str
    """In words, all that a lasting yes would allow. Questions that have the same scope get the same answer."""
    project: Path | None = None
    """For leave to install, the project for which a yes can be remembered."""


Approver = Callable[[Question], bool]
"""Puts a question to the user, and returns whether they agree."""

_CHANGES_THE_REPOSITORY = re.compile(
    r"""
    \bgit\s+ ((-[Cc]\s+\S+|-\S+)\s+)*       # git and its own options
    (?P<subcommand>
      reset | checkout | restore | clean | switch | rebase | merge | pull | push | commit | add | rm | mv | am
    | revert | cherry-pick | gc | prune | filter-branch | update-ref | read-tree | checkout-index | merge-file
    | stash (?!\s+(list|show))
    | (config|worktree|submodule) (?!\s+(--get|--list|-l|get|list|status))
    | (branch|tag) \s+ -[dDfmM]
    ) (?![\w-])
    |                                       # or another program, or a redirection, that writes into .git
    ( \b(rm|mv|cp|tee|chmod|truncate|sed\s+-i)\b [^;&|\n]* | >\s*\S* ) (?<!\w) \.git (?![\w-])
    """,
    re.VERBOSE,
)
_PRINTS_OR_SEARCHES_TEXT = re.compile(r"""\b(grep|rg|echo|printf)(\s+-\S+)*\s+("[^"$`]*"|'[^']*')(?!\s*\|\s*\w*sh\b)""")


class Topic(StrEnum):
    """Why a command needs approval."""

    INSTALL = "install"
    NETWORK = "network"
    PORT = "port"
    GIT = "git"
    UNCONFINED = "unconfined"


_RISKS = {
    Topic.INSTALL: "installs packages",
    Topic.NETWORK: "asks for the network",
    Topic.GIT: "changes the repository or may discard uncommitted work",
    Topic.UNCONFINED: "would run unconfined, as no sandbox works here",
}
_SCOPES = {
    Topic.INSTALL: "installing packages",
    Topic.NETWORK: "the network",
    Topic.UNCONFINED: "running unconfined",
}
_INSTALLING = {"install": True}
_FLAGS = {
    Topic.INSTALL: "--install",
    Topic.NETWORK: "--allow-network",
    Topic.GIT: "--allow-git",
    Topic.UNCONFINED: "--no-sandbox",
}


@dataclass(frozen=True)
class Permit:
    """What the sandbox is to let one command do."""

    network: bool
    git: bool
    indexes: bool = False
    """Whether it installs packages. It then reaches their indexes, even without the `network`."""


def remembering(approver: Approver) -> Approver:
    """For a person at a terminal, whose leave to install holds for that project from then on."""

    def ask(question: Question) -> bool:
        if question.project is None:
            return approver(question)
        agrees = approver(replace(question, text=f"{question.text} A yes is remembered for this project."))
        if agrees:
            remember_leave(question.project)
        return agrees

    return ask


def remember_leave(project: Path) -> None:
    trust.grant(str(project), _INSTALLING)


def remembered_leave(project: Path) -> Path | None:
    """The file that holds it."""
    return trust.file_that_grants(str(project), _INSTALLING)


def installs_unasked(settings: Settings, project: Path) -> bool:
    return settings.install or settings.allow_network or bool(remembered_leave(project))


def without_mere_text(command: str) -> str:
    """Drop quoted text that is only printed or searched for, since `grep "pip install"` installs nothing."""
    return _PRINTS_OR_SEARCHES_TEXT.sub(r"\1", command)


class Approvals:
    """Decides what each command may do, and asks the user where the settings do not allow it already."""

    def __init__(self, settings: Settings, approver: Approver | None, confined: bool, workspace: Workspace) -> None:
        self.installs_unasked = installs_unasked(settings, workspace.origin)
        self._project = None if is_run_folder(workspace.origin.parent) else workspace.origin
        self._settings = settings
        self._approver = approver
        self._confined = confined
        self._in_repository = workspace.git is not None
        self._one_question_at_a_time = threading.Lock()

    def may_install(self, span: Span, reason: str) -> bool:
        """Asks before any command needs it."""
        question = f"{reason}\nInstall packages, from your package indexes only?"
        return self.installs_unasked or self._is_granted(span, Topic.INSTALL, reason, question)

    def may_open(self, span: Span, port: int) -> bool:
        question = (
            f"The tests connect to port {port}, where a server of yours is running. They would also run against it "
            f"with code that was broken on purpose, which can spoil its data.\nOpen port {port} to them?"
        )
        return self._is_granted(span, Topic.PORT, f"port {port}", question)

    def permit(
        self, span: Span, command: str, by_user: bool = False, needs_network: bool = False, offline: bool = False
    ) -> Permit:
        """Raises Refusal if an approval is not given. A command that the user wrote is approved already.

        One that is known to work `offline` is not given the indexes just because it looks like an install.
        """
        settings = self._settings
        actions = without_mere_text(command)
        installs = installs_packages(actions) and not offline
        needs_network = needs_network and not installs  # a model asks for it, but an install needs only its indexes
        changes_git = self._in_repository and bool(_CHANGES_THE_REPOSITORY.search(actions))
        if not by_user:
            if installs and not self.installs_unasked:
                self._require(span, Topic.INSTALL, command)
            if needs_network and not settings.allow_network:
                self._require(span, Topic.NETWORK, command)
            if changes_git and not settings.allow_git:
                self._require(span, Topic.GIT, command)
            if not self._confined and not settings.no_sandbox:
                self._require(span, Topic.UNCONFINED, command)
        return Permit(
            network=needs_network or settings.allow_network, git=changes_git or settings.allow_git, indexes=installs
        )

    def _require(self, span: Span, topic: Topic, command: str) -> None:
        risk = _RISKS[topic]
        if self._is_granted(span, topic, command, question=f"{command}\nThis {risk}. Run it?"):
            return
        flag = _FLAGS[topic]
        span.notice(f"Not run: `{one_line(command)}` {risk}. {flag} allows it.")
        advice = "Do without it, or say that you are blocked."
        raise Refusal(f"Not run: this {risk}, and the user has not approved ({flag} allows it). {advice}")

    def _is_granted(self, span: Span, topic: Topic, command: str, question: str) -> bool:
        """An answer about installing holds for the whole run, or a chat's turn. Any other holds for that same command.

        A refusal holds only until the run is resumed.
        """
        with self._one_question_at_a_time:
            resumed_at = max((event.time for event in span.bus.all(TaskResumed)), default=0)
            for earlier in filter(span.shares_a_root_with, span.bus.all(ApprovalAnswered)):
                is_about_this = earlier.topic == topic and (topic is Topic.INSTALL or earlier.command == command)
                if is_about_this and (earlier.granted or earlier.time > resumed_at):
                    return earlier.granted
            if self._approver is None:
                return False
            project = self._project if topic is Topic.INSTALL else None
            granted = self._approver(Question(question, _scope(topic, command), project))
            return span.emit(ApprovalAnswered(topic=topic, command=command, granted=granted)).granted


def _scope(topic: Topic, command: str) -> str:
    """Allowing `git commit` for good must not allow `git reset`, or a program that writes into `.git`."""
    if topic in _SCOPES:
        return _SCOPES[topic]
    if topic is Topic.PORT:
        return command
    subcommands = [found["subcommand"] for found in _CHANGES_THE_REPOSITORY.finditer(without_mere_text(command))]
    if not all(subcommands):
        return f"`{command}`"
    return " and ".join(sorted({f"`git {subcommand}`" for subcommand in subcommands}))
