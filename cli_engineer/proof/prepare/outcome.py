"""What has come of preparing, and how that is put to a reader."""

import re
from dataclasses import dataclass, field

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.text import joined, listed, one_line
from cli_engineer.toolchains.preparing import Provision
from cli_engineer.toolchains.registry import any_of
from cli_engineer.workspace.commands.indexes import how_to_allow

HOW_TO_INSTALL = "--install sets up the project's dependencies"

_CHATTER = re.compile(rf"{any_of(lambda t: t.packages.chatter)}|\[An install reaches|\s+at |\s*$")
_UNREACHABLE = re.compile(rf"{any_of(lambda t: t.packages.unreachable)}|could not be reached: ")
_LINES_QUOTED = 3
_LONGEST_LINE = 120
_MOST_NAMED = 3


@dataclass(frozen=True)
class Setback:
    """Why some packages are not there."""

    why: str
    """In whole sentences, with the next step."""
    is_decisive: bool
    """Whether no test can be believed without them."""
    result: CheckResult | None = None
    """That of the command which failed, if one did."""
    is_the_changes_fault: bool = False


@dataclass
class Preparation:
    """The environments for both versions of a change, and what is lacking."""

    provision: Provision = field(default_factory=Provision)
    before: Provision | None = None
    """For the old code, if it has other packages."""
    setbacks: list[Setback] = field(default_factory=list)
    would_install: bool = False
    """Whether more would have been installed with the user's leave."""
    misfit: str = ""
    """As some package's Needs have it."""
    notes: list[str] = field(default_factory=list)

    @property
    def hindrance(self) -> Setback | None:
        return next((setback for setback in self.setbacks if setback.is_decisive), None)


def not_allowed(requirements: list[str]) -> str:
    return f"The change needs {listed(requirements, _MOST_NAMED)}, which the environment lacks. {HOW_TO_INSTALL}."


def is_out_of_our_hands(result: CheckResult) -> bool:
    """Whether an install has failed for a reason that no change to the project would cure."""
    if result.outcome is not Outcome.FAILED:
        return True
    return bool(result.refused_hosts or _UNREACHABLE.search(result.output))


def failure_in_words(result: CheckResult) -> str:
    name = f"`{one_line(str(result.check), 80)}`"
    if result.outcome is Outcome.TIMED_OUT:
        return f"{name} did not finish. Raise its limit with --check-timeout."
    if result.outcome is Outcome.NOT_ALLOWED:
        return f"{name} was not run, as no sandbox works here. --no-sandbox lets it run."
    refusal = f"{how_to_allow(result.refused_hosts)}." if result.refused_hosts else ""
    return joined([f"{name} fails: {_last_words(result.output).rstrip('.')}.", refusal], " ")


def _last_words(output: str) -> str:
    lines = [one_line(line, _LONGEST_LINE) for line in output.splitlines() if not _CHATTER.match(line)]
    errors = [line for line in lines if re.search(r"error|err_|failed|could not be reached", line, re.IGNORECASE)]
    return " / ".join((errors if len(errors) > 1 else lines)[-_LINES_QUOTED:]) or "it prints nothing"
