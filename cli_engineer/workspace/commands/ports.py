"""Recognises the servers that a project's tests want, by its files or by a refused connection, and how to have them."""

import errno
import re
import socket
from collections.abc import Sequence

from cli_engineer.core.records.base import Record
from cli_engineer.toolchains.project_files import AUTOMATION_FILE
from cli_engineer.toolchains.toolchain import Project

REFUSED = re.compile(r"connection refused|\bECONNREFUSED\b|could not connect to server", re.IGNORECASE)
_PORT = re.compile(
    r"""(?:\blocalhost|\b127\.0\.0\.1|::1)\]?['"]?(?::|(?: \(\S+\))?, (?:port[= ])?| port )(\d{2,5})\b"""
)
_USUAL_SERVICES = {5432: "fresh_postgres", 6379: "fresh_redis"}
_HIGHEST_PORT = 65535

_PORTS_BY_SERVER = {
    "postgres": 5432, "postgis": 5432, "redis": 6379, "valkey": 6379, "mysql": 3306, "mariadb": 3306, "mongo": 27017,
    "memcached": 11211, "rabbitmq": 5672, "elasticsearch": 9200, "opensearch": 9200,
}  # fmt: skip
_COMPOSE_FILE = re.compile(r"(docker-)?compose[\w.-]*\.ya?ml")
_NAMES_A_SERVER = r"^[^#\n]*((image|uses|services):.*\b{0}|\b{0}\w*-server\b)|^ *- {0}(ql|db)? *$"


class MentionedService(Record):
    """A server that a project's CI or compose file starts."""

    name: str
    port: int
    file: str


def mentioned_services(project: Project) -> tuple[MentionedService, ...]:
    """Each on its usual port."""
    by_port: dict[int, MentionedService] = {}
    for path in project.listing():
        text = project.text(path) if AUTOMATION_FILE.fullmatch(path) or _COMPOSE_FILE.fullmatch(path) else ""
        for name, port in _PORTS_BY_SERVER.items():
            if name in text and re.search(_NAMES_A_SERVER.format(name), text, re.MULTILINE):
                by_port.setdefault(port, MentionedService(name=name, port=port, file=path))
    return tuple(by_port.values())


def refused_ports(output: str) -> list[int]:
    """Those of the loopback that are named on the line of a refusal. Not every library names one."""
    lines = filter(REFUSED.search, output.split("\n")) if REFUSED.search(output) else ()
    ports = [int(port) for line in lines for port in _PORT.findall(line)]
    return [port for port in dict.fromkeys(ports) if port <= _HIGHEST_PORT]


def service_option(port: int) -> str:
    return f"--service {port}={_USUAL_SERVICES.get(port, 'COMMAND')}"


def how_to_provide(ports: Sequence[int]) -> str:
    services = [service_option(port) for port in ports]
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
