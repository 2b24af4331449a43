"""Small new projects, and a way to have them built."""

from support.index import tarball, wheel
from support.replies import block, writing

LOGIC = {
    "greet.py": "def greet(name):\n    return 'hello ' + name\n",
    "test_greet.py": "from greet import greet\n\n\ndef test_greet():\n    assert greet('a') == 'hello a'\n",
}
SERVER = """import os
from http.server import BaseHTTPRequestHandler, HTTPServer

from greet import greet


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(greet("you").encode())


HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
SERVES = {"command": "python server.py", "url": "http://127.0.0.1:$PORT/"}
PAGE = "<!doctype html><title>Score</title><p id=score></p><script>score.textContent = 'Score: 0'</script>\n"


def blocks(files):
    return "".join(block(name, text) for name, text in files.items())


def build(user, files, *words, request="build a small app", **planned):
    """In one iteration, so that whatever is wrong is the result."""
    user.script(planner=writing(*files, **planned), executor=blocks(files))
    return user.types(request, "--json", "--max-iterations", "1", *words)


def offer_a_wheel(user, name, code):
    """Has pip find this package, and no other, in a folder."""
    folder = user.cwd.parent / "wheels"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}-1.0-py3-none-any.whl").write_bytes(wheel(name, code))
    user.sets(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(folder))


def offer_a_tarball(user, name, code):
    """Returns what a `package.json` has to say for npm to install this package."""
    folder = user.cwd.parent / "tarballs"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.tgz").write_bytes(tarball(name, code))
    user.sets(TARBALLS=str(folder), npm_config_audit="false", npm_config_update_notifier="false")
    return f"file:{folder}/{name}.tgz"
