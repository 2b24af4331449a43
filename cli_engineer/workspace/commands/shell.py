"""Runs shell commands in the workspace or in a copy: approved, confined, and with secrets masked in their output."""

import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.secrets import is_secret_file
from cli_engineer.core.storage import exclusive
from cli_engineer.core.text import listed, printable
from cli_engineer.errors import Busy, Refusal
from cli_engineer.sandbox import backends
from cli_engineer.sandbox.guards import restoring_git_settings, restoring_records
from cli_engineer.sandbox.policy import Access, Policy, StandIn
from cli_engineer.sandbox.process import HOST, Background, Finished, in_the_background, run_process
from cli_engineer.workspace.commands.approvals import Approvals, Approver, Permit, without_mere_text
from cli_engineer.workspace.commands.confinement import (
    CANNOT_READ,
    CANNOT_WRITE,
    Confinement,
    hidden_paths_in,
    paths_complained_of,
)
from cli_engineer.workspace.commands.environment import Environment, Place
from cli_engineer.workspace.commands.ports import how_to_provide, is_in_use, refused_ports
from cli_engineer.workspace.copies import ProjectCopy, detach, surroundings
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.kept import Keeper
from cli_engineer.workspace.roots import repository_around
from cli_engineer.workspace.secret_files import secret_files_named_in, without_secret_lines

Adjust = Callable[[str, dict[str, str]], tuple[str, dict[str, str]]]
"""Adds options and variables to a command once it is approved."""

_SECONDS_FOR_A_HOST_TO_START = 20
_SECONDS_TO_SETTLE = 2
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Launch:
    """An approved command, with all that is needed to start it."""

    program: list[str]
    variables: dict[str, str]
    policy: Policy
    withheld: Sequence[str]
    """The secret files that it names, which will look empty to it."""
    folder: Path
    """The one in which it works."""


class Shell:
    """The one way in which a run's commands and checks are started."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        temp: Path,
        records: Path | None = None,
        approver: Approver | None = None,
    ) -> None:
        """`temp` is an empty folder that the caller removes afterwards. `records` is the run's own folder."""
        self.temp = temp / "tmp"
        """The one folder outside the workspace that is for commands to write."""
        self.temp.mkdir(exist_ok=True)
        self._spare_records = temp / "records"
        self._records = records
        self._workspace = workspace
        self._settings = settings
        self._sandbox = backends.choose(settings, self.temp)
        self.is_confined = not isinstance(self._sandbox, backends.Unconfined)
        self.can_seal = self._sandbox.can_seal
        self._environment = Environment(
            workspace.root, workspace.origin, self.temp, settings.pass_env, self.is_confined
        )
        self._confinement = Confinement(workspace, settings, self._environment, records)
        self.keeper = Keeper(workspace, self._sandbox.protects_within, settings.writable_paths)
        if workspace.is_a_copy and not self.is_confined:
            detach(
                repository_around(workspace.root) or workspace.root,
                repository_around(workspace.origin) or workspace.origin,
            )
        self.has_the_network = settings.allow_network or not self.is_confined
        self.has_its_own_loopback = self._sandbox.can_mount and not settings.allow_network
        self.has_services = bool(settings.service)
        self.can_ask_the_user = approver is not None
        self._approvals = Approvals(settings, approver, self.is_confined, in_repository=workspace.git is not None)

    def run(
        self,
        span: Span,
        command: str,
        timeout: float,
        *,
        by_user: bool = False,
        place: Place | None = None,
        adjust: Adjust | None = None,
        offline: bool = False,
    ) -> Finished:
        launch = self.prepare(span, command, by_user=by_user, place=place, adjust=adjust, offline=offline)
        return self.launch(span, launch, timeout)

    def prepare(
        self,
        span: Span,
        command: str,
        *,
        by_user: bool = False,
        place: Place | None = None,
        adjust: Adjust | None = None,
        may_read_secrets: bool = True,
        needs_network: bool = False,
        offline: bool = False,
    ) -> Launch:
        """For running at the workspace's root, or at `place`. Raises Refusal if an approval is not given."""
        permit = self._approvals.permit(span, command, by_user, needs_network, offline)
        withheld = [] if may_read_secrets else self._secret_files_to_withhold(command)
        place = place or Place(self._workspace.root)
        variables = self._environment.variables(place, permit.network)
        if adjust:
            command, variables = adjust(command, variables)
        if place.package or place.stand_in:
            command = f"cd {shlex.quote(str(place.seen_at / place.package))} || exit 127\n{command}"
        if place.root == self._workspace.root:
            command = self._environment.before_install(without_mere_text(command)) + command
        program = [shutil.which("bash") or "/bin/sh", "-c", command]
        policy = self._confinement.policy(place, permit, withheld, self.keeper.read_only)
        return Launch(program, variables, policy, withheld, place.root / place.package)

    def launch(self, span: Span, launch: Launch, timeout: float, through: list[str] | None = None) -> Finished:
        """`through` is a command line that runs it in a sandbox which is open already."""
        arguments = through or self.confined(launch.program, launch.policy)
        with self._guards(launch.policy, span):
            finished = run_process(arguments, launch.policy.workspace, launch.variables, timeout, span)

        output = self.without_secrets(finished.output)
        notes = [f"\n[{note}]" for note in self._notes_on_the_sandbox(launch, output)]
        return replace(finished, output="".join([output, *notes]))

    def hidden_paths_in(self, output: str) -> list[str]:
        """Those that this output of a command's complains of."""
        if not self.is_confined or not CANNOT_READ.search(output):
            return []
        place = Place(self._workspace.root)
        policy = self._confinement.policy(place, Permit(network=self._settings.allow_network, git=False))
        return hidden_paths_in(output, policy, place.root)

    def in_the_background(self, launch: Launch, log: Path) -> AbstractContextManager[Background]:
        """For a command in a copy. It runs until the block ends."""
        arguments = self.confined(launch.program, launch.policy)
        return in_the_background(arguments, launch.policy.workspace, launch.variables, log)

    def sealed(self, launch: Launch, temp: Path) -> Launch:
        """For made-up inputs. It gets no service and no port. With `can_seal`, it can write only this folder."""
        policy = replace(launch.policy, services={}, open_ports=())
        return replace(launch, policy=policy.sealed(temp) if self.can_seal else policy)

    def opens_a_port_for(self, span: Span, output: str) -> bool:
        """If tests were refused a connection to a server that the user has running, the user is asked."""
        closed = [
            port for port in self._closed_among(refused_ports(output)) if self.can_ask_the_user and is_in_use(port)
        ]
        agreed = [port for port in closed if self._approvals.may_open(span, port)]
        self._confinement.open_ports += agreed
        return bool(agreed)

    def may_install(self, span: Span, reason: str) -> bool:
        return self._approvals.may_install(span, reason)

    def finds_the_program_of(self, command: str) -> bool:
        path = self._environment.variables(Place(self._workspace.root), network=False).get("PATH")
        return shutil.which(command.split()[0], path=path) is not None

    def confined(self, program: list[str], policy: Policy) -> list[str]:
        return backends.command_line(self._sandbox, program, policy)

    def guarding_git(self, policy: Policy, span: Span) -> AbstractContextManager[None]:
        return nullcontext() if self._sandbox.protects_within else restoring_git_settings(policy, span)

    def without_secrets(self, output: str) -> str:
        """A command's output as it may be kept and shown."""
        return self._workspace.secrets.mask(without_secret_lines(printable(output), self._workspace))

    @property
    def cache(self) -> Path:
        """A folder that commands may write, and that is this project's from run to run."""
        return self._environment.cache

    @property
    def withheld_variables(self) -> list[str]:
        return self._environment.withheld

    def installed(self) -> list[str]:
        """Names that change when a package is installed for the project."""
        return self._environment.installed()

    def can_stand_in(self, copy: Path, stand_in: StandIn) -> bool:
        """Not if the copy would cover something that commands need, or that they may write."""
        programs = [Path(sys.prefix), Path(__file__), *map(Path, os.get_exec_path())]
        inside = [path.relative_to(stand_in.project) for path in programs if path.is_relative_to(stand_in.project)]
        lacks_a_program = any((stand_in.project / path).exists() and not (copy / path).exists() for path in inside)
        covers_a_writable = any(path.is_relative_to(stand_in.original) for path in self._confinement.writable)
        return self._sandbox.can_mount and not lacks_a_program and not covers_a_writable

    def _secret_files_to_withhold(self, command: str) -> list[str]:
        """Git is shown them, or it would take them for emptied."""
        if not self._sandbox.protects_within or "git" in command.split():
            return []
        return secret_files_named_in(command, self._workspace)

    def _closed_among(self, ports: Sequence[int]) -> list[int]:
        provided = {*self._settings.services_by_port, *self._confinement.open_ports}
        return [port for port in ports if port not in provided] if self.has_its_own_loopback else []

    def _notes_on_the_sandbox(self, launch: Launch, output: str) -> Iterator[str]:
        """What the command could not know, of why it failed."""
        policy = launch.policy
        if launch.withheld:
            yield f"{listed(launch.withheld)} may hold secrets, and looked empty to this command"
        if self.is_confined and (hidden := hidden_paths_in(output, policy, launch.folder)):
            yield f"The sandbox hides {listed(hidden)}. The user can show a path with --readable"
        if not policy.network and (ports := self._closed_among(refused_ports(output))):
            truth = (
                "The sandbox has a loopback of its own, so no server of the user's can be reached, whatever the code"
            )
            yield f"{truth}. Only the user can change that: {how_to_provide(ports)}"
        if policy.workspace == self._workspace.root and CANNOT_WRITE.search(output):
            named = paths_complained_of(output, CANNOT_WRITE, launch.folder)
            refused = [path for path in dict.fromkeys(named) if policy.access_to(path) is not Access.WRITE]
            if secrets := [path.name for path in refused if is_secret_file(path.name)]:
                yield f"{listed(secrets)} may hold secrets, so only the user can change or remove it"
            if opened := self.keeper.open(refused):
                yield f"No copy had been kept of {listed(opened)}, which was therefore read-only. It is no longer"

    @contextmanager
    def _guards(self, policy: Policy, span: Span) -> Iterator[None]:
        """What the back end cannot keep read-only is put back afterwards."""
        with ExitStack() as guards:
            guards.enter_context(self.guarding_git(policy, span))
            if not self._sandbox.protects_within and self._records and self._records.is_relative_to(policy.workspace):
                guards.enter_context(restoring_records(self._records, self._spare_records, span))
            yield


class Session:
    """The commands of one conversation. Those in the background go on running until it ends.

    Each sandbox has a network of its own, so once a command is in the background, later ones join its sandbox.
    """

    def __init__(self, shell: Shell, place: Place, cleanup: ExitStack) -> None:
        """Whatever is in the background ends when `cleanup` closes."""
        self.place = place
        self._shell = shell
        self._cleanup = cleanup
        self._hosts: dict[object, tuple[Background, Path]] = {}
        """By what its sandbox allows, each host and its socket."""

    def prepare(self, span: Span, command: str, folder: str, needs_network: bool) -> Launch:
        """Raises Refusal if an approval is not given."""
        place = replace(self.place, package=folder)
        return self._shell.prepare(span, command, place=place, may_read_secrets=False, needs_network=needs_network)

    def run(self, span: Span, launch: Launch, timeout: float) -> Finished:
        return self._shell.launch(span, launch, timeout, self._through_a_host(launch))

    def start(self, span: Span, launch: Launch, log: Path) -> Finished:
        """Start it in the background, and report on its first moments. The code is None if it is still running."""
        arguments = self._through_a_host(launch) or self._through_a_new_host(span, launch)
        so_far = self._spawn(arguments, launch, log).after(_SECONDS_TO_SETTLE)
        return replace(so_far, output=self._shell.without_secrets(so_far.output))

    def _through_a_host(self, launch: Launch) -> list[str] | None:
        """None unless a sandbox is open that allows just what this command's own would."""
        host, socket = self._hosts.get(launch.policy.permissions, (None, None))
        if host is None or host.has_ended:
            return None
        return [*HOST, "run", str(socket), *launch.program]

    def _through_a_new_host(self, span: Span, launch: Launch) -> list[str]:
        folder = Path(tempfile.mkdtemp(dir=self._shell.temp))
        socket = folder / "socket"
        self._cleanup.enter_context(self._shell.guarding_git(launch.policy, span))
        host = self._spawn(self._shell.confined([*HOST, "serve", str(socket)], launch.policy), launch, folder / "log")
        deadline = time.monotonic() + _SECONDS_FOR_A_HOST_TO_START
        while not socket.exists():
            if host.has_ended or time.monotonic() > deadline:
                raise Refusal("Nothing can run in the background here. Start and use it in one command.")
            span.sleep(_POLL_SECONDS)
        self._hosts[launch.policy.permissions] = (host, socket)
        return [*HOST, "run", str(socket), *launch.program]

    def _spawn(self, arguments: list[str], launch: Launch, log: Path) -> Background:
        return self._cleanup.enter_context(in_the_background(arguments, self.place.root, launch.variables, log))


def scratch_place(workspace: Workspace, shell: Shell, cleanup: ExitStack) -> tuple[ProjectCopy, Place]:
    """The copy is removed when `cleanup` closes."""
    parent = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=shell.temp, ignore_cleanup_errors=True)))
    top = repository_around(workspace.root) if workspace.git else None
    original = top or workspace.root
    stand_in = StandIn(workspace.root, original, alias=parent / "original" / original.name)
    for folder in (parent / "copy", stand_in.alias.parent):
        folder.mkdir()
    stand_in.alias.symlink_to(original)

    root = surroundings(workspace, parent / "copy")
    tree = ProjectCopy(workspace, root, through=stand_in.alias / workspace.root.relative_to(original))
    if top and shell.is_confined:  # commands ask git for history, and cannot write there
        (parent / "copy" / top.name / ".git").symlink_to(stand_in.alias / ".git")
    if not shell.is_confined:
        detach(parent / "copy", original, stand_in.alias)
    place = Place(root, builds=_build_folder(shell, cleanup))
    return tree, replace(place, stand_in=stand_in) if shell.can_stand_in(root, stand_in) else place


def _build_folder(shell: Shell, cleanup: ExitStack) -> Path:
    """The project's lasting one, so that dependencies are built once, unless another copy is using that."""
    lasting = shell.cache / "builds"
    lasting.mkdir(exist_ok=True)
    try:
        cleanup.enter_context(exclusive(lasting, f"{lasting} is in use."))
    except Busy:
        return shell.temp / "builds"
    return lasting
