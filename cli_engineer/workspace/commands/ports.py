"""Recognises a connection that the sandbox's own loopback has refused, and says what would let it be made."""

import errno
import re
import socket
from collections.abc import Sequence

REFUSED = re.compile(r"connection refused|\bECONNREFUSED\b|could not connect to server", re.IGNORECASE)
_PORT = re.compile(
    r"""(?:\blocalhost|\b127\.0\.0\.1|::1)\]?['"]?(?::|(?: \(\S+\))?, (?:port[= ])?| port )(\d{2,5})\b"""
)
_USUAL_SERVICES = {5432: "fresh_postgres", 6379: "fresh_redis"}
_HIGHEST_PORT = 65535


def refused_ports(output: str) -> list[int]:
    """Those of the loopback that are named on the line of a refusal. Not every library names one."""
    lines = filter(REFUSED.search, output.split("\n")) if REFUSED.search(output) else ()
    ports = [int(port) for line in lines for port in _PORT.findall(line)]
    return [port for port in dict.fromkeys(ports) if port <= _HIGHEST_PORT]


def how_to_provide(ports: Sequence[int]) -> str:
    services = [f"--service {port}={_USUAL_SERVICES.get(port, 'COMMAND')}" for port in ports]
    opened = [f"--allow-port {port}" for port in ports]
    return (
        f"`{' '.join(services) or '--service PORT=COMMAND'}` starts a server for the tests, "
        f"and `{' '.join(opened) or '--allow-port PORT'}` lets them reach one that is running."
    )


def is_in_use(port: int) -> bool:
    """On the user's own loopback. It is found out without connecting, as the user has not allowed that."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False
