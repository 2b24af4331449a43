"""Tells from a command line whether it runs a suite or a gate."""

import re

from cli_engineer.toolchains.automation import without_launcher
from cli_engineer.toolchains.registry import any_of

_TEST_RUNNER = re.compile(any_of(lambda t: t.tests.runners))
_GATE = re.compile(any_of(lambda t: t.gates.programs))
_VERBOSITY = re.compile(r" (-q+|-v+|--quiet|--verbose|--no-fail-fast|run(?= test))\b")
_HARMLESS_PARTS = re.compile(r"^cd \S+ && |\s*2>&1|\|\s*(head|tail|grep)\b[^|;&<>`$]*")
_ASKS_FOR_MORE = re.compile(
    r"[|;&<>`$\n]|\s-u\b|update|regen|rewrite|accept|record|bless|--fix\b|--write", re.IGNORECASE
)
_LAUNCHER = r"\w+=\S* |timeout \S+ |[\w./]+ (-m|run|exec) |npx "
_STARTS_A_SUITE = re.compile(rf"({_LAUNCHER})*(\S*/)?({_TEST_RUNNER.pattern})")


def is_the_same_suite(command: str, other: str) -> bool:
    """Whether they differ only in how much they print."""
    return _VERBOSITY.sub("", without_launcher(command)) == _VERBOSITY.sub("", without_launcher(other))


def runs_a_gate(command: str) -> bool:
    return bool(_GATE.match(without_launcher(command)))


def runs_a_suite(command: str) -> bool:
    return bool(_TEST_RUNNER.search(command))


def only_runs_tests(command: str) -> bool:
    """Whether the command starts a suite and no other program, and does not ask the suite to rewrite files."""
    core = _HARMLESS_PARTS.sub("", command.strip())
    return bool(_STARTS_A_SUITE.match(core)) and not _ASKS_FOR_MORE.search(core)
