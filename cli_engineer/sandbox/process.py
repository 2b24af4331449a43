"""Runs a program with closed standard input, a time limit and bounded output, and leaves no process behind."""

import os
import select
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.core.bus import Span

HOST = [sys.executable, "-I", "-S", str(Path(__file__).with_name("host.py"))]
"""The program through which several commands share one sandbox."""

_SUPERVISOR = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervise.py"))]
_HEAD_KEPT = 500_000  # bytes
_TAIL_KEPT = 3_000_000
_CHUNK_SIZE = 65536
_POLL_SECONDS = 0.05
_DRAIN_SECONDS = 1


@dataclass(frozen=True)
class Finished:
    """How a program ended, and what it wrote to standard output and standard error."""

    code: int | None
    """None if the time limit ended it."""
    output: str
    seconds: float
    refused_hosts: tuple[str, ...] = ()
    """For an install, those that it asked for and may not reach."""


@dataclass(frozen=True)
class Background:
    """A program that nobody waits for."""

    process: subprocess.Popen[bytes]
    log: int
    """The descriptor of the file that gets its output."""

    @property
    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def after(self, seconds: float) -> Finished:
        """How it stands after so long at most. The code is None if it is still running."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return Finished(self.process.returncode, os.pread(self.log, _HEAD_KEPT, 0).decode(errors="replace"), seconds)


def run_process(
    arguments: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    timeout: float,
    span: Span,
    gives_up: Callable[[], bool] | None = None,
) -> Finished:
    """If it `gives_up`, that counts as the end of the time."""

    def is_over() -> bool:
        return time.monotonic() > began + timeout or bool(gives_up and gives_up())

    began = time.monotonic()
    with _supervised(arguments, folder, env, subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        output = _BoundedOutput(process.stdout.fileno())
        try:
            in_time = _read_until_exit(process, output, is_over, span)
        finally:
            process.stdin.close()
            process.wait()
        output.drain()
    code = process.returncode if in_time else None
    return Finished(code, output.text(), time.monotonic() - began)


@contextmanager
def in_the_background(
    arguments: Sequence[str], folder: Path, env: Mapping[str, str], log: Path
) -> Iterator[Background]:
    """Run the program until the block ends, with its output going to a new file at `log`."""
    log.unlink(missing_ok=True)  # a command may have put a link there
    with log.open("x+b") as file, _supervised(arguments, folder, env, file.fileno()) as process:
        yield Background(process, file.fileno())


def _supervised(arguments: Sequence[str], folder: Path, env: Mapping[str, str], output: int) -> subprocess.Popen[bytes]:
    """Closing its standard input, as the end of a `with` block does, ends the whole process tree."""
    return subprocess.Popen(
        [*_SUPERVISOR, *arguments],
        cwd=folder,
        env=env,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


class _BoundedOutput:
    """Reads a stream of any length, and keeps its start and its end."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._head = bytearray()
        self._tail = deque[bytes]()
        self._tail_size = 0
        self._dropped = 0

    def read(self, wait: float) -> bool:
        """Take what arrives within `wait` seconds. Returns whether anything did."""
        readable, _, _ = select.select([self._descriptor], [], [], wait)
        chunk = os.read(self._descriptor, _CHUNK_SIZE) if readable else b""
        if chunk:
            self._keep(chunk)
        return bool(chunk)

    def drain(self) -> None:
        """Take what is left in the pipe, but do not follow a writer that escaped the supervisor."""
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self.read(wait=0) and time.monotonic() < deadline:
            pass

    def text(self) -> str:
        gap = f"\n[... {self._dropped:,} bytes left out ...]\n" if self._dropped else ""
        return b"".join([self._head, gap.encode(), *self._tail]).decode(errors="replace")

    def _keep(self, chunk: bytes) -> None:
        if len(self._head) < _HEAD_KEPT:
            self._head += chunk
            return
        self._tail.append(chunk)
        self._tail_size += len(chunk)
        while self._tail_size > _TAIL_KEPT:
            oldest = self._tail.popleft()
            self._tail_size -= len(oldest)
            self._dropped += len(oldest)


def _read_until_exit(
    process: subprocess.Popen[bytes], output: _BoundedOutput, is_over: Callable[[], bool], span: Span
) -> bool:
    """Returns whether the process ended in time."""
    while not is_over():
        if process.poll() is not None:
            return True
        span.raise_if_cancelled()
        if not output.read(wait=_POLL_SECONDS):
            with suppress(subprocess.TimeoutExpired):  # a closed pipe reads at once, which would make this loop spin
                process.wait(_POLL_SECONDS / 10)
    return False
