"""Proxies and certificates."""

import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest
from support.replies import APPROVE, ONE, WHOLE
from support.service import Service

FAR_AWAY = "http://models.invalid/v1"


class Socks(socketserver.StreamRequestHandler):
    """Takes any name to the scripted service."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        self.server.names.add(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(self.server.target) as target:
            threading.Thread(target=lambda: self.relay(self.connection, target), daemon=True).start()
            self.relay(target, self.connection)

    @staticmethod
    def relay(source, sink):
        with suppress(OSError):  # The other direction may end first, which closes both sockets.
            while data := source.recv(65536):
                sink.sendall(data)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("proxy", ["http://127.0.0.1:1", "socks://127.0.0.1:1/", "socks4://127.0.0.1:1"])
def test_this_machine_is_never_reached_through_a_proxy(user, variable, proxy):
    user.sets(**{variable: proxy})
    user.script(planner=ONE, executor=WHOLE)
    assert user.builds().code == 0


def test_another_machine_is_reached_through_an_http_proxy(user):
    user.sets(HTTP_PROXY=user.service.root, OPENAI_BASE_URL=FAR_AWAY)
    model = user.script(planner=ONE, executor=WHOLE)
    assert user.builds().code == 0 and model.requests[0].path == f"{FAR_AWAY}/chat/completions"


@pytest.mark.parametrize("scheme", ["socks", "socks5"])
def test_another_machine_is_reached_through_a_socks_proxy(user, scheme):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.daemon_threads, proxy.names, proxy.target = True, set(), user.service.server_address
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        user.sets(ALL_PROXY=f"{scheme}://127.0.0.1:{proxy.server_address[1]}/", OPENAI_BASE_URL=FAR_AWAY)
        user.script(planner=ONE, executor=WHOLE)
        out = user.builds()
        proxy.shutdown()
    assert (out.code, proxy.names) == (0, {b"models.invalid"})


@pytest.mark.parametrize(
    ("proxy", "code", "told"),
    [
        ("http://me:hunter2-pass@127.0.0.1:1", 3, "Check the proxy 127.0.0.1:1 (ALL_PROXY)"),
        ("socks4://127.0.0.1:1", 2, "ALL_PROXY names a socks4 proxy"),
    ],
)
def test_a_proxy_that_does_not_work_is_named(user, proxy, code, told):
    user.sets(ALL_PROXY=proxy, OPENAI_BASE_URL=FAR_AWAY, CLI_ENGINEER_RETRIES="0")
    out = user.builds()
    assert out.code == code and told in out.err and "hunter2" not in out.err


def test_an_organisations_certificate_is_trusted_once_its_bundle_is_named(user):
    make = "openssl req -x509 -newkey rsa -nodes -keyout key -out cert -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    secure = Service(context)
    secure.scripts = {"planner": ONE, "executor": WHOLE, "reviewer": APPROVE}
    user.sets(OPENAI_BASE_URL=secure.url)
    out = user.builds()
    assert (out.code, len(out.events("api_call_retried"))) == (3, 1) and "Set REQUESTS_CA_BUNDLE" in out.err
    user.sets(REQUESTS_CA_BUNDLE="absent")
    assert "REQUESTS_CA_BUNDLE does not name a file" in user.builds().err
    user.sets(REQUESTS_CA_BUNDLE="cert")
    assert user.builds().code == 0
    secure.close()
