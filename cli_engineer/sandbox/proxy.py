"""An HTTP proxy that runs outside the sandbox, lets an install reach some hosts, and refuses all others.

It never looks into an encrypted connection, so the package manager checks certificates as it always does.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from cli_engineer.core.network import is_loopback, proxy_for, route_to
from cli_engineer.errors import UsageError
from cli_engineer.sandbox.loopback import copy_all

_USUAL_PORTS = {"http": 80, "https": 443}
_FOR_ONE_HOP = ("connection", "keep-alive", "proxy-connection", "proxy-authorization", "transfer-encoding", "host")
_SECONDS = 60
_POLL_SECONDS = 0.02


class Address(NamedTuple):
    """A host, which may have a `*` in it, and its port. Without a port, it stands for the usual ones."""

    host: str
    port: int | None

    @classmethod
    def of(cls, name_or_url: str) -> Self:
        """Raises ValueError if it is neither."""
        parts = urlsplit(name_or_url if "://" in name_or_url else f"//{name_or_url}")
        if not parts.hostname:
            raise ValueError(f"{name_or_url} names no host")
        return cls(parts.hostname, None if parts.port in _USUAL_PORTS.values() else parts.port)

    def admits(self, other: "Address") -> bool:
        return fnmatchcase(other.host, self.host) and self.port == other.port

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host


@dataclass(frozen=True)
class Reach:
    """Where an install may go."""

    addresses: tuple[Address, ...]
    through: str | None = None
    """The package manager's own proxy. Otherwise the one that the user's variables name is used."""

    def admits(self, address: Address) -> bool:
        return any(allowed.admits(address) for allowed in self.addresses)

    @property
    def ports_on_the_loopback(self) -> list[int]:
        """Some programs never send these through a proxy."""
        return [address.port for address in self.addresses if address.port and is_loopback(f"//{address}")]


class Proxy(ThreadingHTTPServer):
    """Serves one command, and keeps account of what that has asked for. Without a `reach`, it only watches."""

    request_queue_size = 256  # managers open many connections at once

    def __init__(self, reach: Reach | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reach = reach
        self.admitted: set[Address] = set()
        self.refused: set[Address] = set()
        self.faults: dict[Address, str] = {}
        """Why a host that is allowed could not be reached."""

    def upstream_for(self, url: str) -> str | None:
        if self.reach and self.reach.through and not is_loopback(url):
            return self.reach.through
        users = proxy_for(url)
        return users.url if users else None

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that hangs up is no concern of the user's."""


@contextmanager
def serving(reach: Reach | None) -> Iterator[Proxy]:
    with Proxy(reach) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Handler(BaseHTTPRequestHandler):
    """Takes one request from each connection, so that a second cannot ride on the first to another host."""

    server: Proxy

    def do_CONNECT(self) -> None:
        from python_socks import ProxyError

        url = f"https://{self.path}"
        if not self._is_admitted(url):
            return
        try:
            remote = self._connect(url)
        except (OSError, ProxyError, ValueError, UsageError) as error:
            self._fail(url, error)
            return
        with remote:
            remote.settimeout(None)
            self.send_response(HTTPStatus.OK)
            self.end_headers()
            threading.Thread(target=copy_all, args=(self.connection, remote), daemon=True).start()
            copy_all(remote, self.connection)

    def do_GET(self) -> None:
        import httpx2

        if not self._is_admitted(self.path):
            return
        headers = [(name, value) for name, value in self.headers.items() if name.lower() not in _FOR_ONE_HOP]
        try:
            route: dict[str, Any] = route_to(self.path) | {"proxy": self.server.upstream_for(self.path)}
            with (
                httpx2.Client(
                    **route, headers={"Accept-Encoding": "identity"}, trust_env=False, timeout=_SECONDS
                ) as client,
                client.stream(self.command, self.path, headers=headers) as response,
            ):
                self.send_response_only(response.status_code)
                for name, value in response.headers.multi_items():
                    if name not in _FOR_ONE_HOP:
                        self.send_header(name, value)
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.writelines(response.iter_raw())
        except (httpx2.HTTPError, UsageError) as error:
            self._fail(self.path, error)

    do_HEAD = do_GET

    def _connect(self, url: str) -> socket.socket:
        from python_socks.sync import Proxy as Upstream

        host, port = Address.of(url).host, urlsplit(url).port or _USUAL_PORTS["https"]
        if upstream := self.server.upstream_for(url):
            return Upstream.from_url(upstream.replace("socks5h:", "socks5:"), rdns=True).connect(host, port, _SECONDS)
        return socket.create_connection((host, port), _SECONDS)

    def _is_admitted(self, url: str) -> bool:
        with suppress(ValueError):
            address = Address.of(url)
            if self.server.reach is None or self.server.reach.admits(address):
                self.server.admitted.add(address)
                return True
            self.server.refused.add(address)
        self.send_error(HTTPStatus.FORBIDDEN, "Not a package index")
        return False

    def _fail(self, url: str, error: Exception) -> None:
        self.server.faults[Address.of(url)] = str(error)
        self.send_error(HTTPStatus.BAD_GATEWAY)

    def log_message(self, format: str, *arguments: object) -> None:
        """The accounts are all that is kept."""
