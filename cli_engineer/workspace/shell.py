"""Runs a shell command in the workspace: approved, confined, and with secrets masked in its output."""

import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.text import printable
from cli_engineer.workspace.approvals import Approvals, Approver, Permit, without_mere_text
from cli_engineer.workspace.environment import Environment
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.process import Finished, run_process
from cli_engineer.workspace.sandbox import backends
from cli_engineer.workspace.sandbox.git_guard import restoring_git_settings
from cli_engineer.workspace.sandbox.policy import Policy, hidden_paths, protected_paths


class Shell:
    """The one way in which a run's commands and checks are started."""

    def __init__(self, workspace: Workspace, settings: Settings, temp: Path, approver: Approver | None = None) -> None:
        """`temp` is a folder that commands may write, and that the caller removes afterwards."""
        self.temp = temp
        self._workspace = workspace
        self._settings = settings
        self._sandbox = backends.choose(settings, temp)
        self._environment = Environment(workspace.root, temp, settings.pass_env)
        confined = not isinstance(self._sandbox, backends.Unconfined)
        self._approvals = Approvals(settings, approver, confined, in_repository=workspace.git is not None)

    def run(
        self, span: Span, command: str, timeout: float, *, by_user: bool = False, copy: Path | None = None
    ) -> Finished:
        """Run in the workspace, or in a scratch `copy` of it. Raises Refusal if an approval is not given."""
        permit = self._approvals.permit(span, command, by_user)
        if copy is None:
            command = self._environment.before_install(without_mere_text(command)) + command
        folder = copy or self._workspace.root
        policy = self._policy(folder, permit)
        arguments = self._sandbox.wrap([shutil.which("bash") or "/bin/sh", "-c", command], policy)
        variables = self._environment.variables(folder, permit.network)
        guard = nullcontext() if self._sandbox.protects_within else restoring_git_settings(policy, span)
        with guard:
            finished = run_process(arguments, folder, variables, timeout, span)
        return replace(finished, output=self._workspace.secrets.mask(printable(finished.output)))

    def _policy(self, folder: Path, permit: Permit) -> Policy:
        opened_by_user = [Path(path).expanduser().resolve() for path in self._settings.writable]
        return Policy(
            workspace=folder,
            temp=self.temp,
            writable=(self._environment.cache, *opened_by_user),
            protected=protected_paths(folder, self._settings.artifacts, may_change_git=permit.git),
            hidden=hidden_paths(folder, network=permit.network),
            network=permit.network,
        )
