"""Tests get their database inside the sandbox, or one port of the user's, and nothing more."""

import glob
import shutil
import socket
import sys

import pytest
from support.commands import told
from support.replies import ONE, WHOLE, call, command, edit, writing
from support.service import Service

import cli_engineer

pytestmark = [pytest.mark.end_to_end, pytest.mark.slow]

needs_postgres = pytest.mark.skipif(not glob.glob("/usr/lib/postgresql/*/bin/initdb"), reason="needs PostgreSQL")
needs_redis = pytest.mark.skipif(not shutil.which("redis-server"), reason="needs Redis")

COUNTER = """import subprocess


def visit():
    return int(subprocess.check_output(%r, shell=True, text=True)) + 1
"""
INCREMENT = "create sequence if not exists visits; select nextval('visits')"
FETCH = (
    "import socket\n\n\ndef size():\n    return len(socket.create_connection(('127.0.0.1', %d)).getpeername()) + 0\n"
)
SIZE = """import m


def test_size():
    try:
        assert m.size() == 3
    except OSError as error:
        raise OSError(f"localhost:%d: {error}") from None
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def connects(port):
    return f"python -c \"import urllib.request as u; print('got', u.urlopen('http://localhost:{port}/hello').read())\""


@pytest.fixture
def mine():
    server = Service()
    server.pages["/hello"] = "mine"
    yield int(server.root.rpartition(":")[2])
    server.close()


@pytest.mark.parametrize(
    ("server", "client"),
    [
        pytest.param("fresh_redis", "redis-cli -p PORT incr visits", marks=needs_redis, id="redis"),
        pytest.param(
            "fresh_postgres app shop",
            f'psql -qAt -h localhost -p PORT -U app shop -c "{INCREMENT}"',
            marks=needs_postgres,
            id="postgres",
        ),
    ],
)
def test_a_real_database_is_fresh_for_each_run_and_each_mutant(user, server, client):
    port = str(free_port())
    code = COUNTER % client.replace("PORT", port)
    user.has({"m.py": code, "test_m.py": "import m\n\n\ndef test_first():\n    assert m.visit() == 4\n"}, git=True)
    user.has({"m.py": code.replace("+ 1", "* 2 + 2")})
    out = user.verifies("--service", f"{port}={server}")
    assert out.verdict == (0, True)
    assert out.json["mutants"]["killed"] and out.json["mutants"]["not_tried"] == 0


def test_a_command_finds_the_service_which_ends_with_it(user, sandbox):
    port = free_port()
    user.has({"hello": "served"})
    assert "got b'served'" in told(user, connects(port), "--service", f"{port}=python -m http.server $PORT")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_commands_beside_one_in_the_background_share_its_service(user):
    port = free_port()
    user.has({"hello": "served"})
    steps = [call("run_command", command="sleep 60", background=True), command(connects(port)), WHOLE]
    model = user.script(planner=ONE, executor=steps)
    user.asks("fix a.py", "--service", f"{port}=python -m http.server $PORT")
    assert "got b'served'" in model.asked("executor")[2].last and f"server on port {port}" in model.requests[0].text


def test_a_service_that_does_not_start_gives_no_verdict_but_its_own_words(user):
    user.has({"m.py": "x = 0\n", "test_m.py": "def test_it():\n    import m\n"}, git=True)
    user.has({"m.py": "x = 1\n"})
    out = user.types("verify", "--service", "8000=echo 'no licence found'; exit 1")
    assert out.code == 4 and "The service for port 8000 did not start: no licence found" in out.out


def test_a_server_of_the_users_is_never_taken_for_the_service(user, mine):
    output = told(user, connects(mine), "--no-sandbox", "--service", f"{mine}={sys.executable} -m http.server $PORT")
    assert f"Port {mine} is in use" in output and "got" not in output


def test_one_port_of_the_users_is_opened_and_no_other(user, sandbox, mine):
    other = user.service.root.rpartition(":")[2]
    output = told(user, f"{connects(mine)}; {connects(other)}", "--allow-port", str(mine))
    assert "mine" in output and ("Connection refused" in output) == sandbox.can_mount


def test_a_refusal_names_the_port_and_the_options_to_the_user_and_to_the_model(user):
    user.has({"m.py": FETCH % 6379, "test_m.py": SIZE % 6379}, git=True)
    model = user.script(planner=writing("m.py"), executor=edit("m.py", ("+ 0", "+ 1")))
    out = user.asks("fix m.py")
    assert out.code == 4 and "refused on port 6379" in out.json["summary"]
    assert "`--service 6379=fresh_redis`" in out.json["summary"] and "`--allow-port 6379`" in out.json["summary"]
    assert "a loopback of its own" in model.asked("planner")[0].text


@pytest.mark.parametrize("agrees", [True, False])
def test_someone_who_is_there_is_asked_once_about_a_server_that_is_running(user, mine, agrees):
    user.has({"m.py": FETCH % mine, "test_m.py": SIZE % mine}, git=True)
    user.script(planner=writing("m.py"), executor=edit("m.py", ("+ 0", "+ 1")))
    questions = []
    result = cli_engineer.run("fix m.py", workspace=".", approve=lambda asked: questions.append(asked) or agrees)
    assert len(questions) == 1 and f"Open port {mine}" in questions[0]
    assert result.status == ("ready" if agrees else "unknown")


@pytest.mark.parametrize("words", [["--service", "redis"], ["--service", "70000=x"], ["--allow-port", "0"]])
def test_a_wrong_setting_is_refused(user, words):
    out = user.types("verify", *words)
    assert out.code == 2 and words[0].strip("-").replace("-", "_") in out.err
