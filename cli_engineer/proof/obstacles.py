"""What kept a test from running, where its words show something outside the project's code, and what to do about it."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.text import listed
from cli_engineer.proof.bearing import Bearing
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.checks.names import file_of
from cli_engineer.proof.checks.runner import missing_program
from cli_engineer.proof.prepare.outcome import HOW_TO_INSTALL, Preparation
from cli_engineer.toolchains.registry import any_of, gather
from cli_engineer.workspace.commands.ports import REFUSED, how_to_provide, refused_ports
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.paths import is_test_setting

OR_ANOTHER_COMMAND = "or name another command with --check."

_HOW_TO_OPEN_THE_NETWORK = "The sandbox has no network, and --allow-network opens it."
_MISSING_PACKAGE = gather(lambda t: t.output.missing_package)
_MISSING_PROGRAM = gather(lambda t: t.output.missing_program)
_REFUSED_DOWNLOAD = re.compile(any_of(lambda t: t.output.refused_download))
# These are the C library's words and codes, which every language passes on.
_NO_CONNECTION = re.compile(
    r"network is unreachable|name resolution|name or service not known|no such host"
    r"|\b(ENETUNREACH|ENOTFOUND|EAI_AGAIN|UnknownHostException|Connect(ion)?Error)\b",
    re.IGNORECASE,
)
_SUBMODULE = re.compile(r"^\s*path *= *(.*\S)", re.MULTILINE)
_READ_ONLY = re.compile(r"read-only file system|\bEROFS\b", re.IGNORECASE)


class Obstacle(NamedTuple):
    """Why tests did not run, and the next step."""

    cause: str
    """A clause, without a capital or a full stop."""
    remedy: str


class Obstacles:
    """Reads what the runners have said. It only ever explains a failure, and never turns one into a pass."""

    def __init__(
        self, change: ChangeSet, shell: Shell, bearing: Bearing, request: str | None, preparation: Preparation
    ) -> None:
        self._preparation = preparation
        self._change = change
        self._shell = shell
        self._bearing = bearing
        self._request = request or ""
        self._users: dict[tuple[str, bool], set[str]] = {}

    def behind(self, text: str) -> Obstacle | None:
        return next(self._all_behind(text), None)

    def of_a_failure(self, test: str, result: CheckResult) -> Obstacle | None:
        """For a file that does not load, some runners have the reason only in their output."""
        said = "\n".join(failure.message for failure in result.failures.get(test, ()))
        return self.behind(result.output if test in result.unloaded and not said else said)

    def suspected_for(self, test: str) -> Obstacle | None:
        """Code that finds a variable missing may fail in any way, and without a word about it."""
        return _withheld([name for name in self._withheld if file_of(test) in self._users_of(name)])

    def of_a_skip(self, test: str, result: CheckResult) -> Obstacle | None:
        """What a project skips for want of a package or a service, it means to skip. What we withhold, it does not."""
        named = self.variables_named_in(result.reasons.get(test, ""))
        return _withheld(
            named or [name for name in self._withheld if file_of(test) in self._users_of(name, only_by_tests=True)]
        )

    def remedy_or(self, usual: str) -> str:
        """While the project's own packages are not installed, that is the first thing to try."""
        return f"{HOW_TO_INSTALL}." if self._preparation.would_install else self._preparation.misfit or usual

    def variables_named_in(self, text: str) -> list[str]:
        return [name for name in self._withheld if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]

    def _all_behind(self, text: str) -> Iterator[Obstacle]:
        if withheld := _withheld(self.variables_named_in(text)):
            yield withheld
        if hidden := self._shell.hidden_paths_in(text):
            yield Obstacle(f"the sandbox hides {listed(hidden)}", f"--readable {hidden[0]} shows it to the tests.")
        if submodule := next((folder for folder in self._empty_submodules if f"{folder}/" in text), None):
            yield Obstacle(f"the submodule {submodule} is empty", "Run `git submodule update --init`.")
        packages = {name for pattern in _MISSING_PACKAGE for name in re.findall(pattern, text)}
        if package := min(packages - self._own_names, default=None) if packages else None:
            yield Obstacle(f"{package} is not installed", self.remedy_or(self._how_to_get_a_package))
        programs = [name for pattern in _MISSING_PROGRAM for name in re.findall(pattern, text)]
        if program := missing_program(text) or min(programs, default=None):
            yield Obstacle(f"{program} is not installed", self.remedy_or(f"Install it, {OR_ANOTHER_COMMAND}"))
        if REFUSED.search(text):
            ports = refused_ports(text)
            remedy = (
                how_to_provide(ports) if self._shell.has_its_own_loopback else "Start it, or name it with --service."
            )
            where = f" on port {listed([str(port) for port in ports])}" if ports else ""
            yield Obstacle(f"a connection was refused{where}", remedy)
        if _REFUSED_DOWNLOAD.search(text):
            yield Obstacle("its package manager has something to download", self.remedy_or(_HOW_TO_OPEN_THE_NETWORK))
        if _NO_CONNECTION.search(text):
            remedy = "Start what they connect to." if self._shell.has_the_network else _HOW_TO_OPEN_THE_NETWORK
            yield Obstacle("a connection could not be made", remedy)
        if _READ_ONLY.search(text):
            yield Obstacle("the sandbox refused a write", self.remedy_or("Name the folder in the setting `writable`."))

    @property
    def _how_to_get_a_package(self) -> str:
        if self._preparation.provision.own:
            return f"Declare it among the project's dependencies for tests, {OR_ANOTHER_COMMAND}"
        return f"Install the project's dependencies, {OR_ANOTHER_COMMAND}"

    @cached_property
    def _empty_submodules(self) -> list[str]:
        workspace = self._change.workspace
        folders = _SUBMODULE.findall(workspace.text(".gitmodules"))
        return [folder for folder in folders if not any((workspace.root / folder).glob("*"))]

    @cached_property
    def _withheld(self) -> list[str]:
        return self._shell.withheld_variables

    @cached_property
    def _own_names(self) -> set[str]:
        """A module of the project's that is missing may be what the change is to make."""
        return set(re.findall(r"\w+", " ".join([self._request, *self._change.listing])))

    def _users_of(self, variable: str, only_by_tests: bool = False) -> set[str]:
        """The files that may depend on it, or only those that do so through the tests' own code."""
        if (variable, only_by_tests) not in self._users:
            readers = self._bearing.files_that_name(variable)
            if only_by_tests:
                readers = [path for path in readers if self._change.is_test(path) or is_test_setting(path)]
            self._users[variable, only_by_tests] = self._bearing.users_of(readers)
        return self._users[variable, only_by_tests]


def how_to_pass_on(variables: list[str]) -> str:
    return f"{' '.join(f'--pass-env {name}' for name in variables)} lets the tests have {_it_or_them(variables)}."


def _withheld(variables: list[str]) -> Obstacle | None:
    if not variables:
        return None
    return Obstacle(f"CLI Engineer withholds {listed(variables)} from commands", how_to_pass_on(variables))


def _it_or_them(names: list[str]) -> str:
    return "it" if len(names) == 1 else "them"
