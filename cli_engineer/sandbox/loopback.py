"""A script: provides what a command is to find on its loopback, and then runs it.

`loopback.py outside JOB SANDBOX...` runs outside the sandbox, and `loopback.py inside JOB COMMAND...` within it. JOB is
JSON, with the `services` to start and the `ports` of the user's to open.

For such a port, the inside makes a listening socket and hands it to the outside, which connects whatever arrives there
to the same port of the real loopback. So no other way leads out.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress

_CHANNEL = "CLI_ENGINEER_CHANNEL"
_DATABASES = os.path.join(os.path.dirname(__file__), "databases.sh")
_ADDRESSES = (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6))
_CANNOT_START = 127
_SECONDS_TO_START = 60
_SECONDS_TO_STOP = 1
_POLL_SECONDS = 0.01
_CHUNK_SIZE = 65536
_LOG_QUOTED = 2000


class ServiceFault(Exception):
    """A service is not there for the command."""


def outside(sandbox: list[str]) -> int:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    threading.Thread(target=_take_listeners, args=(ours,), daemon=True).start()
    variables = os.environ | {_CHANNEL: str(theirs.fileno())}
    return _as_a_shell_gives_it(subprocess.call(sandbox, env=variables, pass_fds=[theirs.fileno()]))


def _take_listeners(channel: socket.socket) -> None:
    while True:
        _, [descriptor], _, _ = socket.recv_fds(channel, 1, 1)
        threading.Thread(target=_forward, args=(socket.socket(fileno=descriptor),), daemon=True).start()


def _forward(listener: socket.socket) -> None:
    port = listener.getsockname()[1]
    while True:
        client, _ = listener.accept()
        threading.Thread(target=_connect, args=(client, port), daemon=True).start()


def _connect(client: socket.socket, port: int) -> None:
    with client, suppress(OSError), socket.create_connection(("localhost", port)) as server:
        answering = threading.Thread(target=copy_all, args=(server, client), daemon=True)
        answering.start()
        copy_all(client, server)
        answering.join()


def copy_all(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(_CHUNK_SIZE):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def inside(services: dict[str, str], ports: list[int], command: list[str]) -> int:
    if ports:
        _hand_over(ports)
    with ExitStack() as cleanup:
        try:
            for port, line in services.items():
                _start(int(port), line, cleanup)
        except ServiceFault as fault:
            sys.stderr.write(f"{fault}\n")
            return _CANNOT_START
        return _as_a_shell_gives_it(subprocess.call(command))


def _hand_over(ports: list[int]) -> None:
    """The channel is closed before the command starts, so that it cannot open another port."""
    with socket.socket(fileno=int(os.environ.pop(_CHANNEL))) as channel:
        for port in ports:
            for host, family in _ADDRESSES:
                with suppress(OSError), socket.create_server((host, port), family=family) as listener:
                    socket.send_fds(channel, [b"."], [listener.fileno()])


def _start(port: int, line: str, cleanup: ExitStack) -> None:
    if _answers(port):  # the loopback is the user's own, and the tests would spoil whatever that is
        raise ServiceFault(
            f"Port {port} is in use, so its service was not started. Stop what uses it, or choose another."
        )
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    log = cleanup.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
    script = [shutil.which("bash") or "/bin/sh", "-c", f'. "$0"\n{line}', _DATABASES]
    variables = os.environ | {"PORT": str(port), "SERVICE_DIR": folder}
    service = subprocess.Popen(script, env=variables, stdout=log, stderr=log, process_group=0)
    cleanup.callback(_stop, service)
    deadline = time.monotonic() + _SECONDS_TO_START
    while not _answers(port):
        if service.poll() or time.monotonic() > deadline:  # one that exits with 0 may have left a daemon
            log.seek(0)
            said = log.read().strip()[-_LOG_QUOTED:]
            last_words = said.rpartition("\n")[2] or "it said nothing"
            raise ServiceFault(f"{said}\nThe service for port {port} did not start: {last_words}")
        time.sleep(_POLL_SECONDS)


def _answers(port: int) -> bool:
    for host, _ in _ADDRESSES:
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return True
    return False


def _stop(service: subprocess.Popen[bytes]) -> None:
    """As Ctrl-C would, so that it can give back its shared memory. The supervisor ends whatever is left."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(service.pid, signal.SIGINT)
        service.wait(_SECONDS_TO_STOP)


def _as_a_shell_gives_it(code: int) -> int:
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    side, job, *arguments = sys.argv[1:]
    sys.exit(outside(arguments) if side == "outside" else inside(**json.loads(job), command=arguments))
