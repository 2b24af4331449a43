"""Runs a shell command in the workspace: approved, confined, and with secrets masked in its output."""

import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.text import listed, printable
from cli_engineer.workspace.approvals import Approvals, Approver, Permit, without_mere_text
from cli_engineer.workspace.environment import Environment, Place
from cli_engineer.workspace.file_kinds import is_run_folder
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.names import on_disk
from cli_engineer.workspace.process import Finished, run_process
from cli_engineer.workspace.sandbox import backends
from cli_engineer.workspace.sandbox.git_guard import restoring_git_settings
from cli_engineer.workspace.sandbox.policy import Policy, hidden_paths, pinned_folders, protected_paths
from cli_engineer.workspace.sandbox.records_guard import restoring_records
from cli_engineer.workspace.secret_files import secret_files_named_in, without_secret_lines

Adjust = Callable[[str, dict[str, str]], tuple[str, dict[str, str]]]
"""Adds options and variables to a command once it is approved."""


@dataclass(frozen=True)
class Launch:
    """An approved command, with all that is needed to start it."""

    program: list[str]
    variables: dict[str, str]
    policy: Policy
    withheld: Sequence[str]
    """The secret files that it names, which will look empty to it."""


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
        self._environment = Environment(workspace.root, workspace.origin, self.temp, settings.pass_env)
        self.is_confined = not isinstance(self._sandbox, backends.Unconfined)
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
        if place.package:
            command = f"cd {shlex.quote(place.package)} || exit 127\n{command}"
        if place.root == self._workspace.root:
            command = self._environment.before_install(without_mere_text(command)) + command
        program = [shutil.which("bash") or "/bin/sh", "-c", command]
        return Launch(program, variables, self._policy(place.root, permit, withheld), withheld)

    def launch(self, span: Span, launch: Launch, timeout: float, through: list[str] | None = None) -> Finished:
        """`through` is a command line that runs it in a sandbox which is open already."""
        arguments = through or self.confined(launch.program, launch.policy)
        with self._guards(launch.policy, span):
            finished = run_process(arguments, launch.policy.workspace, launch.variables, timeout, span)

        output = self.without_secrets(finished.output)
        if launch.withheld:
            output += f"\n[{listed(launch.withheld)} may hold secrets, and looked empty to this command]"
        return replace(finished, output=output)

    def may_install(self, span: Span, reason: str) -> bool:
        return self._approvals.may_install(span, reason)

    def finds_the_program_of(self, command: str) -> bool:
        path = self._environment.variables(Place(self._workspace.root), network=False).get("PATH")
        return shutil.which(command.split()[0], path=path) is not None

    def confined(self, program: list[str], policy: Policy) -> list[str]:
        return self._sandbox.wrap(program, policy)

    def guarding_git(self, policy: Policy, span: Span) -> AbstractContextManager[None]:
        return nullcontext() if self._sandbox.protects_within else restoring_git_settings(policy, span)

    def without_secrets(self, output: str) -> str:
        """A command's output as it may be kept and shown."""
        return self._workspace.secrets.mask(without_secret_lines(printable(output), self._workspace))

    @property
    def cache(self) -> Path:
        """A folder that commands may write, and that is this project's from run to run."""
        return self._environment.cache

    def _secret_files_to_withhold(self, command: str) -> list[str]:
        """Git is shown them, or it would take them for emptied."""
        if not self._sandbox.protects_within or "git" in command.split():
            return []
        return secret_files_named_in(command, self._workspace)

    def _policy(self, folder: Path, permit: Permit, withheld: Sequence[str]) -> Policy:
        workspace = self._workspace
        writable = [self._environment.cache, *(Path(path).expanduser().resolve() for path in self._settings.writable)]
        withheld_files = [(folder / on_disk(path)).resolve() for path in withheld]
        policy = Policy(
            workspace=folder,
            temp=self.temp,
            writable=tuple(writable),
            readable=tuple({workspace.root, workspace.origin} - {folder}),  # a copy links into the project
            hidden=(*hidden_paths(workspace.root, permit.network, self._settings), *withheld_files),
            network=permit.network,
        )
        if folder != workspace.root:
            return policy
        if permit.git and workspace.git:
            writable += workspace.git.folders()
        protected = protected_paths(workspace, may_change_git=permit.git)
        if self._records and self._records.is_relative_to(folder):
            protected += (self._records,)
        return replace(
            policy,
            writable=tuple(writable),
            pinned=pinned_folders(folder, self._settings.artifacts),
            protected=tuple(dict.fromkeys(protected)),
            out_of_sight=tuple(dict.fromkeys(filter(is_run_folder, protected))),
        )

    @contextmanager
    def _guards(self, policy: Policy, span: Span) -> Iterator[None]:
        """What the back end cannot keep read-only is put back afterwards."""
        with ExitStack() as guards:
            guards.enter_context(self.guarding_git(policy, span))
            if not self._sandbox.protects_within and self._records and self._records.is_relative_to(policy.workspace):
                guards.enter_context(restoring_records(self._records, self._spare_records, span))
            yield
