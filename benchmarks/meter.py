"""Stands between a rival and the model's server, so that its tokens are counted as ours are: by the server.

aider's own count leaves out every reply that was cut off.
"""

import json
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any


@dataclass(frozen=True)
class Meter:
    """The address to give the rival, and the replies that have passed through it."""

    url: str
    replies: list[dict[str, Any]] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return sum(reply["usage"]["total_tokens"] for reply in self.replies)


@contextmanager
def metered(base_url: str) -> Iterator[Meter]:
    """For calls that are not streamed."""

    class Relay(BaseHTTPRequestHandler):
        """Passes each call on, and keeps its reply."""

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            call = urllib.request.Request(base_url.rstrip("/") + self.path, body, {"Content-Type": "application/json"})
            try:
                response = urllib.request.urlopen(call)
            except urllib.error.HTTPError as refusal:
                response = refusal
            with response:
                answer = response.read()
            if response.status == 200:
                meter.replies.append(json.loads(answer))
            self.send_response(response.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Relay) as server:
        meter = Meter(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield meter
        finally:
            server.shutdown()
