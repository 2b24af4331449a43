"""A script that lets several commands share one sandbox, and so one loopback network and one list of processes.

`host.py serve SOCKET` runs inside the sandbox, and starts what it is asked to. `host.py run SOCKET COMMAND...` runs
outside it and stands in for the command: it has the same output and exit code, and ending it ends the command.
"""

import json
import os
import socket
import subprocess
import sys
import threading

_SUPERVISOR = [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "supervise.py")]
_STANDARD_OUTPUT = 1


def serve(name: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{name}.new")
        server.listen()
        os.rename(f"{name}.new", name)  # the name appears only once it can be connected to
        while True:
            connection, _ = server.accept()
            threading.Thread(target=_carry_out, args=(connection,), daemon=True).start()


def _carry_out(connection: socket.socket) -> None:
    """The connection is the supervisor's standard input, so the command ends when the other side goes away."""
    with connection, connection.makefile("rb") as stream:
        _, [output], _, _ = socket.recv_fds(connection, 1, 1)
        request = json.loads(stream.readline())
        process = subprocess.Popen(
            [*_SUPERVISOR, *request["command"]],
            cwd=request["folder"],
            env=request["variables"],
            stdin=connection.fileno(),
            stdout=output,
            stderr=output,
        )
        os.close(output)
        code = process.wait()
        connection.send(str(code).encode(), getattr(socket, "MSG_NOSIGNAL", 0))


def run(name: str, folder: str, command: list[str]) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(name)
        socket.send_fds(connection, [b"."], [_STANDARD_OUTPUT])
        request = {"command": command, "folder": folder, "variables": dict(os.environ)}
        connection.sendall(json.dumps(request).encode() + b"\n")
        return int(connection.recv(16) or 1)


if __name__ == "__main__":
    mode, path, *arguments = sys.argv[1:]
    working_folder = os.getcwd()
    os.chdir(os.path.dirname(path))  # a socket's whole path may be longer than the system allows
    if mode == "serve":
        serve(os.path.basename(path))
    else:
        sys.exit(run(os.path.basename(path), working_folder, arguments))
