"""A model service on loopback that answers from a script, in all three wire formats.

A script is keyed by model name, so giving each role a model of its own steers a whole run. It is a reply, a list
of replies (the last repeats), or a function of the request.
"""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from support import wire


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    at_limit: bool = False
    status: int = 200
    body: object = None
    """Sent as plain JSON in place of a stream."""
    headers: dict = field(default_factory=dict)
    events: list | None = None
    """Sent in place of the usual events."""
    unfinished: bool = False
    then: object = None
    """Bytes, or a function that gives more of them, to send after the events."""
    usage: dict = field(default_factory=dict)
    piece: int = 7


def error(status, message="scripted", headers=None, **fields):
    return Reply(status=status, body={"error": {"message": message, **fields}}, headers=headers or {})


@dataclass
class Request:
    path: str
    body: dict
    headers: dict
    at: float

    @property
    def model(self):
        """Empty for a cloud, which has it in the path."""
        return self.body.get("model", "")

    @property
    def text(self):
        """Every string that the model reads, in order."""
        return "\n".join(
            _strings([self.body.get(key) for key in ("tools", "system", "instructions", "messages", "input")])
        )

    @property
    def last(self):
        return "\n".join(_strings((self.body.get("messages") or self.body["input"])[-1]))

    @property
    def turn(self):
        return 1 + sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def tokens(self):
        return len(self.text) // 4


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class Service(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"
        self.scripts, self.pages, self.requests, self.rejected = {}, {}, [], []
        self.forms = {}
        """By path, functions from the fields of a query or of a form to a Reply."""
        self.rules = lambda request: None
        """Returns the error with which a real provider would reject the request, if any."""
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed on purpose."""

    def asked(self, model):
        return [request for request in self.requests if request.model == model]

    def answer(self, request):
        if rejection := self.rules(request):
            self.rejected.append(request)
            return rejection
        with self._lock:
            turn = len(self.asked(request.model))
            self.requests.append(request)
        reply = self.scripts[request.model]
        reply = reply[min(turn, len(reply) - 1)] if isinstance(reply, list) else reply
        reply = reply(request) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if path in self.server.forms:
            return self._json(self.server.forms[path](dict(parse_qsl(query))))
        page = self.server.pages.get(self.path)
        page = page() if callable(page) else page
        return self._json(Reply(body=page) if page else error(404))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path in self.server.forms:
            return self._json(self.server.forms[self.path](dict(parse_qsl(raw.decode()))))
        if self.path in self.server.pages:
            return self._json(Reply(body=self.server.pages[self.path](raw) or {}))
        request = Request(self.path, json.loads(raw), {k.lower(): v for k, v in self.headers.items()}, time.monotonic())
        reply = self.server.answer(request)
        if reply.body is None and not request.body.get("stream") and not self.path.endswith("stream"):
            reply = Reply(body=wire.whole(reply))
        if reply.body is not None:
            return self._json(reply)
        self.send_response(200)
        self.send_header("Content-Type", reply.headers.get("Content-Type", "text/event-stream"))
        self.end_headers()
        for event in wire.events(request, reply) if reply.events is None else reply.events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        for data in reply.then() if callable(reply.then) else [reply.then or b""]:
            self.wfile.write(data)
        return None

    def _json(self, reply):
        data = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
