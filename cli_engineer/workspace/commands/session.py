"""The commands of one conversation, some of which may go on in the background."""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.errors import Refusal
from cli_engineer.sandbox.process import HOST, Background, Finished, in_the_background
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Launch, Shell

_SECONDS_FOR_A_HOST_TO_START = 20
_SECONDS_TO_SETTLE = 2
_POLL_SECONDS = 0.02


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
        place = replace(self.place, package=folder, has_trial_installs=True)
        return self._shell.prepare(span, command, place=place, may_read_secrets=False, needs_network=needs_network)

    def run(self, span: Span, launch: Launch, timeout: float) -> Finished:
        return self._shell.launch(span, launch, timeout, self._through_a_host(launch))

    def start(self, span: Span, launch: Launch, log: Path) -> Finished:
        """Start it in the background, and report on its first moments. The code is None if it is still running."""
        if launch.reach:
            raise Refusal("Not run: packages cannot be installed in the background. Install them first.")
        arguments = self._through_a_host(launch) or self._through_a_new_host(span, launch)
        so_far = self._spawn(arguments, launch, log).after(_SECONDS_TO_SETTLE)
        return replace(so_far, output=self._shell.without_secrets(so_far.output))

    def _through_a_host(self, launch: Launch) -> list[str] | None:
        """None unless a sandbox is open that allows just what this command's own would."""
        host, socket = self._hosts.get(launch.policy.permissions, (None, None))
        if host is None or host.has_ended or launch.reach:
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
