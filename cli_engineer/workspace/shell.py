"""Runs a command in the sandbox: closed stdin, a time limit, bounded output, and no process left behind."""

import os
import select
import shutil
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.text import printable
from cli_engineer.workspace.approvals import Gate, Permit
from cli_engineer.workspace.environment import Environment
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.sandbox.backends import Sandbox
from cli_engineer.workspace.sandbox.git_guard import guarding
from cli_engineer.workspace.sandbox.policy import Policy, policy_for

_SUPERVISOR = [sys.executable, "-I", "-S", str(Path(__file__).parent / "sandbox" / "supervise.py")]
_HEAD, _TAIL = 500_000, 3_000_000  # bytes of output kept in memory


@dataclass(frozen=True)
class Finished:
    code: int | None
    """None if the time limit ended it."""
    output: str
    seconds: float


class Shell:
    def __init__(
        self, workspace: Workspace, environment: Environment, sandbox: Sandbox, gate: Gate, settings: Settings
    ) -> None:
        self.environment = environment
        self._workspace, self._sandbox, self._gate, self._settings = workspace, sandbox, gate, settings

    def run(
        self, span: Span, command: str, limit: float, *, by_user: bool = False, copy: Path | None = None
    ) -> Finished:
        """Raises Refusal if the command needs an approval that it does not get."""
        permit = self._gate.permit(span, command, by_user)
        root = copy or self._workspace.root
        if permit.installs_python and not copy and not self.environment.venv():
            command = (
                self.environment.venv_recipe + command
            )  # so that nothing is installed into the user's Python or ours
        policy = self._policy(root, permit)
        words = self._sandbox.wrap([shutil.which("bash") or "/bin/sh", "-c", command], policy)
        with guarding(policy, span, enabled=not self._sandbox.protects_within):
            done = _supervised(words, root, self.environment.variables(root, permit.network), limit, span)
        return Finished(done.code, self._workspace.secrets.mask(printable(done.output)), done.seconds)

    def _policy(self, root: Path, permit: Permit) -> Policy:
        opened = [self.environment.cache, *(Path(path).expanduser().resolve() for path in self._settings.writable)]
        return policy_for(root, self.environment.temp, opened, self._settings.artifacts, permit.network, permit.git)


def _supervised(words: list[str], root: Path, env: dict[str, str], limit: float, span: Span) -> Finished:
    began, output = time.monotonic(), _Output()
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*_SUPERVISOR, *words],
        cwd=root,
        env=env,
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdin and process.stdout
        try:
            while (in_time := time.monotonic() - began < limit) and process.poll() is None:
                span.raise_if_cancelled()
                if not output.read(process.stdout.fileno(), 0.05):
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.005)
        finally:
            process.stdin.close()  # the supervisor's signal to end the whole tree
            process.wait()
        drained = time.monotonic() + 1
        while output.read(process.stdout.fileno(), 0) and time.monotonic() < drained:
            pass
    return Finished(process.returncode if in_time else None, str(output), time.monotonic() - began)


class _Output:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), deque[bytes]()
        self._tail_size = self._dropped = 0

    def read(self, source: int, patience: float) -> bool:
        chunk = os.read(source, 65536) if select.select([source], [], [], patience)[0] else b""
        if len(self._head) < _HEAD:
            self._head += chunk
        elif chunk:
            self._tail.append(chunk)
            self._tail_size += len(chunk)
        while self._tail_size - self._dropped > _TAIL:
            self._dropped += len(self._tail.popleft())
        return bool(chunk)

    def __str__(self) -> str:
        gap = f"\n[... {self._dropped:,} bytes left out ...]\n".encode() if self._dropped else b""
        return b"".join([self._head, gap, *self._tail]).decode(errors="replace")
