"""Which commands need a person's word first. With nobody to ask, the answer is no."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.text import one_line
from cli_engineer.errors import Refusal
from cli_engineer.events import ApprovalAnswered

Approver = Callable[[str], bool]

_PYTHON_INSTALL = re.compile(r"\bpip[\d.]*\s+(-\S+\s+)*install\b|\b(poetry|pipenv|pdm)\s+(install|add|sync)\b")
_INSTALL = re.compile(
    rf"{_PYTHON_INSTALL.pattern}|\buv\s+(sync|add|lock)\b|\byarn\s*($|[;&])|\bcargo\s+(fetch|add|update)\b"
    r"|\b(npm|pnpm|yarn|bun)\s+(-\S+\s+((?!run|test|exec)\S+\s+)?)*(i|install|ci|add|update)\b|\bgo\s+(get|mod\s+(download|tidy|vendor))\b"
)
_GIT = re.compile(
    r"\bgit\s+((-[Cc]\s+\S+|-\S+)\s+)*(reset|checkout|restore|clean|stash(?!\s+(list|show))|switch|rebase|merge|pull|push"
    r"|commit|add|rm|mv|am|revert|cherry-pick|gc|prune|filter-branch|update-ref|read-tree"
    r"|checkout-index|merge-file|(config|worktree|submodule)(?!\s+(--get|--list|-l|get|list|status))"
    r"|(branch|tag)\s+-[dDfmM])(?![\w-])|(\b(rm|mv|cp|tee|chmod|truncate|sed\s+-i)\b[^;&|\n]*|>\s*\S*)(?<!\w)\.git(?![\w-])"
)

_MERE_TEXT = re.compile(r"""\b(grep|rg|echo|printf)(\s+-\S+)*\s+("[^"$`]*"|'[^']*')(?!\s*\|\s*\w*sh\b)""")


class Topic(StrEnum):
    INSTALL = "install"
    GIT = "git"
    UNCONFINED = "unconfined"


_WORDS = {
    Topic.INSTALL: ("installs packages from the network", "--allow-network"),
    Topic.GIT: ("changes the repository or may discard uncommitted work", "--allow-git"),
    Topic.UNCONFINED: ("would run unconfined, as no sandbox works here", "--no-sandbox"),
}


@dataclass(frozen=True)
class Permit:
    network: bool = False
    git: bool = False
    installs_python: bool = False


class Gate:
    def __init__(self, settings: Settings, approver: Approver | None, confined: bool, in_repository: bool) -> None:
        self._settings, self._approver = settings, approver
        self._confined, self._in_repository = confined, in_repository
        self._lock = threading.Lock()

    def permit(self, span: Span, command: str, by_user: bool = False) -> Permit:
        """Raises Refusal. A command that the user wrote is approved already."""
        settings, deeds = self._settings, _MERE_TEXT.sub(r"\1", command)
        installs, alters_git = bool(_INSTALL.search(deeds)), self._in_repository and bool(_GIT.search(deeds))
        needed = {
            Topic.INSTALL: installs and not settings.allow_network,
            Topic.GIT: alters_git and not settings.allow_git,
            Topic.UNCONFINED: not self._confined and not settings.no_sandbox,
        }
        for topic in [topic for topic in Topic if needed[topic] and not by_user]:
            if not self._granted(span, topic, command):
                what, flag = _WORDS[topic]
                span.notice(f"Not run: `{one_line(command)}` {what}. {flag} allows it.")
                raise Refusal(f"Not run: this {what}, and the user has not approved ({flag} allows it). Do without it.")
        return Permit(
            installs or settings.allow_network, alters_git or settings.allow_git, bool(_PYTHON_INSTALL.search(deeds))
        )

    def _granted(self, span: Span, topic: Topic, command: str) -> bool:
        """The answer about installing holds for the run; any other for that same command."""
        with self._lock:
            for earlier in span.bus.all(ApprovalAnswered):
                if earlier.topic == topic and (topic is Topic.INSTALL or earlier.command == command):
                    return earlier.granted
            if self._approver is None:
                return False
            granted = self._approver(f"{command}\nThis {_WORDS[topic][0]}. Run it?")
            return span.emit(ApprovalAnswered(topic=topic, command=command, granted=granted)).granted
