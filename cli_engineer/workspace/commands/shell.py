"""Runs shell commands in the workspace or in a copy: approved, confined, and with secrets masked in their output."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.secrets import is_secret_file
from cli_engineer.core.storage import write_atomically
from cli_engineer.core.text import listed, printable
from cli_engineer.sandbox import backends
from cli_engineer.sandbox.guards import restoring_git_settings, restoring_records
from cli_engineer.sandbox.policy import Access, Policy, Rule, StandIn
from cli_engineer.sandbox.process import Background, Finished, in_the_background, run_process
from cli_engineer.sandbox.proxy import Proxy, Reach, serving
from cli_engineer.toolchains.preparing import Provision
from cli_engineer.toolchains.registry import installs_into_the_project
from cli_engineer.toolchains.toolchain import Site
from cli_engineer.workspace.commands.approvals import Approvals, Approver, Permit, without_mere_text
from cli_engineer.workspace.commands.confinement import (
    CANNOT_READ,
    CANNOT_WRITE,
    Confinement,
    hidden_paths_in,
    paths_complained_of,
)
from cli_engineer.workspace.commands.environment import Environment, Place
from cli_engineer.workspace.commands.indexes import Indexes, netrc_for, notes_on, variables_for
from cli_engineer.workspace.commands.ports import how_to_provide, is_in_use, refused_ports
from cli_engineer.workspace.copies import detach
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.kept import Keeper
from cli_engineer.workspace.lending import Loan
from cli_engineer.workspace.roots import repository_around
from cli_engineer.workspace.secret_files import secret_files_named_in, without_secret_lines

Adjust = Callable[[str, dict[str, str]], tuple[str, dict[str, str]]]
"""Adds options and variables to a command once it is approved."""

_SECONDS_FOR_AN_ANSWER = 60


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
    reach: Reach | None = None
    """For an install that does not have the whole network."""
    only_installs: bool = False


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
        self._approvals = Approvals(settings, approver, self.is_confined, workspace)
        self.installs_unasked = self._approvals.installs_unasked
        self._private = temp / "private"
        self._indexes = Indexes(settings.allow_host, self._ask_a_manager)
        self._loan: Loan | None = None

    @property
    def provision(self) -> Provision:
        """The environments of ours that commands get, and that the reading tools may look into."""
        return self._environment.provision

    @provision.setter
    def provision(self, provision: Provision) -> None:
        self._environment.provision = provision
        self._workspace.readable = [*self._settings.readable_paths, *(prepared.content for prepared in provision)]

    def can_run_in_place(self, command: str) -> bool:
        """Not a check that would install into the project, or that would find the user's packages in place of ours."""
        are_in_the_way = self._loan and self._loan.covers and not self._sandbox.can_mount
        return not are_in_the_way and not installs_into_the_project(without_mere_text(command))

    def loan(self, store: Path) -> Loan:
        self._loan = Loan(self._workspace.root, store, self.temp)
        return self._loan

    def site(self, package: str = "") -> Site:
        return self._environment.site(Place(self._workspace.root, package))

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
        gives_up: Callable[[], bool] | None = None,
    ) -> Finished:
        launch = self.prepare(span, command, by_user=by_user, place=place, adjust=adjust, offline=offline)
        return self.launch(span, launch, timeout, gives_up=gives_up)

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
        place = place or Place(self._workspace.root)
        if place.fills:
            permit = replace(permit, indexes=True)
        elif permit.indexes and not place.is_clean:
            place = replace(place, has_trial_installs=True)
        withheld = [] if may_read_secrets else self._secret_files_to_withhold(command)
        variables = self._environment.variables(place, permit)
        reach = None
        if permit.indexes and not permit.network:
            is_groundwork = place.fills in self._environment.tools_for(place)
            tools = [] if is_groundwork else self._environment.tools_for(place)
            reach = self._indexes.reach_of(span, command, tools)
        before_it = self._environment.before_install(place, without_mere_text(command))
        if adjust:
            command, variables = adjust(command, variables)
        if place.package or place.stand_in:
            command = f"cd {shlex.quote(str(place.seen_at / place.package))} || exit 127\n{command}"
        program = [shutil.which("bash") or "/bin/sh", "-c", before_it + command]
        policy = self._confinement.policy(place, permit, withheld, self.keeper.read_only)
        if self._loan and place.root == self._workspace.root:
            policy = replace(policy, covers=self._loan.covers)
        return Launch(program, variables, policy, withheld, place.root / place.package, reach, bool(place.fills))

    def launch(
        self,
        span: Span,
        launch: Launch,
        timeout: float,
        through: list[str] | None = None,
        gives_up: Callable[[], bool] | None = None,
    ) -> Finished:
        """`through` is a command line that runs it in a sandbox which is open already."""
        with ExitStack() as cleanup:
            proxy = launch.reach and cleanup.enter_context(serving(launch.reach))
            if proxy:
                launch = self._through(proxy, launch, cleanup)
            arguments = through or self.confined(launch.program, launch.policy)
            with self._guards(launch.policy, span):
                finished = run_process(arguments, launch.policy.workspace, launch.variables, timeout, span, gives_up)

        output = self.without_secrets(finished.output)
        refused = tuple(sorted(map(str, proxy.refused))) if proxy else ()
        notes = [*self._notes_on_the_sandbox(launch, output), *notes_on(refused, proxy.faults if proxy else {})]
        return replace(finished, output="".join([output, *(f"\n[{note}]" for note in notes)]), refused_hosts=refused)

    def _through(self, proxy: Proxy, launch: Launch, cleanup: ExitStack) -> Launch:
        assert launch.reach
        variables = launch.variables | variables_for(proxy, spares_the_loopback=not launch.only_installs)
        ports = (*launch.policy.open_ports, proxy.server_port, *launch.reach.ports_on_the_loopback)
        policy = replace(launch.policy, open_ports=tuple(dict.fromkeys(ports)))
        if launch.only_installs and (logins := netrc_for(launch.reach)):
            file = self._private_folder(cleanup) / "netrc"
            write_atomically(file, logins.encode(), 0o600, durably=False)
            variables["NETRC"] = str(file)
            policy = replace(policy, rules=(*policy.rules, Rule(Access.READ, file)))
        return replace(launch, variables=variables, policy=policy)

    def _ask_a_manager(self, span: Span, question: str, tools: Sequence[Path], proxy: Proxy | None) -> str:
        with ExitStack() as cleanup:
            folder = self._private_folder(cleanup)
            variables = self._environment.variables_for_a_question(tools, folder)
            policy = self._confinement.for_a_question(folder, tools)
            if proxy:
                variables |= variables_for(proxy, spares_the_loopback=False)
                policy = replace(policy, open_ports=(proxy.server_port,))
            program = ["/bin/sh", "-c", f"exec 2>/dev/null; {question}"]
            return run_process(self.confined(program, policy), folder, variables, _SECONDS_FOR_AN_ANSWER, span).output

    def _private_folder(self, cleanup: ExitStack) -> Path:
        """No other command can write it, or any folder above it."""
        self._private.mkdir(exist_ok=True)
        return Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=self._private, ignore_cleanup_errors=True)))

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
        path = self._environment.variables(Place(self._workspace.root), Permit(network=False, git=False)).get("PATH")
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
        if not policy.network and not launch.only_installs and (ports := self._closed_among(refused_ports(output))):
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
