"""A project is started before it is called ready."""

import json
import shutil
import socket

import pytest
from support.builds import LOGIC, SERVER, SERVES, blocks, build
from support.replies import BAD, FIX, TEST, block, edit, writing
from support.user import alive

pytestmark = pytest.mark.slow

CANNOT_START = SERVER.replace("HTTPServer((", "open('data/urls.db', 'w')\nHTTPServer((")
NODE_TEST = "require('node:test')('adds', () => require('node:assert').equal(require('./add.js')(2, 3), 5))\n"
NODE = {"add.js": "module.exports = (a, b) => a + b\n", "add.test.js": NODE_TEST}


def runs(outcome):
    return " ".join(finding["message"] for finding in outcome.findings("runs"))


def test_a_service_that_answers_is_verified_in_three_calls_and_is_ended(user):
    outcome = build(user, LOGIC | {"serve_48371.py": SERVER}, start=SERVES | {"command": "python serve_48371.py"})
    assert outcome.verdict == (0, True) and len(user.service.requests) == 3
    assert runs(outcome) == "in a clean copy, `python serve_48371.py` answers"
    assert not alive("serve_48371")


def test_the_error_of_a_service_that_cannot_start_goes_back_to_its_step(user):
    repair = edit("server.py", ("open('data/urls.db', 'w')", "open('urls.db', 'w')"))
    files = LOGIC | {"server.py": CANNOT_START}
    model = user.script(planner=writing(*files, start=SERVES), executor=[blocks(files), repair])
    outcome = user.builds()
    assert "No such file or directory: 'data/urls.db'" in model.asked("executor")[1].last
    assert outcome.verdict == (0, True) and len(model.asked("planner")) == 1
    assert not outcome.file("urls.db").exists()


def test_what_only_the_tests_have_left_behind_does_not_make_it_start(user):
    makes_it = "import os\n\nos.makedirs('data', exist_ok=True)\n" + LOGIC["test_greet.py"]
    outcome = build(user, LOGIC | {"test_greet.py": makes_it, "server.py": CANNOT_START}, start=SERVES)
    assert outcome.code == 1 and "data/urls.db" in outcome.json["summary"]


@pytest.mark.parametrize(
    ("server", "told"),
    [
        (SERVER.replace("send_response(200)", "send_response(500)"), "answers http://127.0.0.1:$PORT/ with 500"),
        (SERVER.replace(".serve_forever()", ""), "exits, and nothing answers"),
        (SERVER.replace('int(os.environ["PORT"])', "0"), "does not answer at http://127.0.0.1:$PORT/"),
    ],
    ids=["fails", "exits", "wrong port"],
)
def test_a_service_has_to_answer(user, server, told):
    outcome = build(user, LOGIC | {"server.py": server}, "--check-timeout", "8", start=SERVES)
    assert outcome.code == 1 and told in runs(outcome)


def test_a_health_check_does_not_excuse_a_broken_front_page(user):
    server = SERVER.replace("send_response(200)", "send_response(200 if self.path == '/health' else 500)")
    outcome = build(user, LOGIC | {"server.py": server}, start=SERVES | {"url": "/health"})
    assert outcome.code == 1 and "answers http://127.0.0.1:$PORT/ with 500" in runs(outcome)


@pytest.mark.parametrize(
    ("slip", "exception"),
    [("open('missing.ini')", "FileNotFoundError"), ("raise queue.Full('of work')", "queue.Full: of work")],
)
def test_the_receipt_quotes_the_exception_and_not_the_last_complaint(user, slip, exception):
    main = f"import atexit, queue\n\natexit.register(print, 'ERROR: start-up failed')\n{slip}\n"
    assert exception in runs(build(user, {"main.py": main}, start="python main.py"))


def test_a_service_that_wants_a_login_has_answered(user):
    outcome = build(user, LOGIC | {"server.py": SERVER.replace("(200)", "(401)")}, start=SERVES)
    assert outcome.verdict == (0, True)


def test_another_programs_answer_is_not_taken_for_the_projects(user):
    start = {"command": "python server.py", "url": user.service.root}
    outcome = build(user, LOGIC | {"server.py": CANNOT_START}, "--allow-network", start=start)
    assert outcome.verdict == (0, False) and "something else answers" in outcome.json["summary"]


def test_a_plan_cannot_point_at_another_machine(user):
    elsewhere = writing("a.py", start={"command": "true", "url": "http://example.invalid:80/"})
    model = user.script(planner=[elsewhere, writing("a.py")], executor=block("a.py", "x = 1\n"))
    assert user.builds().code == 0 and "start.url: must be on this machine" in model.asked("planner")[1].last


@pytest.mark.parametrize(("main", "verdict"), [("greet('a')", (0, True)), ("greet(1)", (1, False))])
def test_a_command_has_to_exit_with_0(user, main, verdict):
    outcome = build(user, LOGIC | {"main.py": f"from greet import greet\n\n{main}\n"}, start="python main.py")
    assert outcome.verdict == verdict and ("TypeError" in runs(outcome)) == (verdict == (1, False))


def test_a_program_that_this_machine_lacks_costs_only_the_verified(user):
    outcome = build(user, LOGIC, start="no-such-engine up")
    assert outcome.verdict == (0, False) and "no-such-engine is not installed" in outcome.json["summary"]


def test_a_later_plan_cannot_drop_the_start(user):
    files = LOGIC | {"server.py": CANNOT_START}
    user.script(
        planner=[writing(*files, start=SERVES), writing("server.py")], executor=[blocks(files), "NO CHANGE NEEDED"]
    )
    outcome = user.builds("--max-iterations", "3")
    assert outcome.code == 1 and len(user.service.asked("planner")) == 2


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_start_script_is_found_where_it_says_that_it_listens(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    announces = f"() => console.log('on http://localhost:{port}')"
    server = f"require('http').createServer((_, reply) => reply.end('hi')).listen({port}, {announces})\n"
    manifest = json.dumps({"scripts": {"test": "node --test", "start": "node server.js"}})
    outcome = build(user, NODE | {"server.js": server, "package.json": manifest})
    assert outcome.verdict == (0, True)
    assert outcome.json["summary"].endswith(f"  npm test\n  npm run start\nIt then answers at http://localhost:{port}/")


GO = {
    "go.mod": "module hello\n\ngo 1.19\n",
    "add.go": "package main\n\nfunc add(a, b int) int {\n\treturn a + b\n}\n",
    "add_test.go": 'package main\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tadd(2, 3)\n}\n',
    "main.go": "package main\n\nfunc main() {\n\tvar seen map[int]int\n\tseen[0] = add(1, 2)\n}\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "hello"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/main.rs": 'fn main() {\n    std::fs::read("settings.toml").unwrap();\n}\n',
}


@pytest.mark.parametrize(
    ("program", "files", "error"), [("go", GO, "nil map"), ("cargo", RUST, "panicked")], ids=["go", "rust"]
)
def test_a_compiled_command_is_built_and_started_as_its_manifest_implies(user, program, files, error):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    outcome = build(user, files)
    assert outcome.code == 1 and error in runs(outcome) and f"`{program} build" in runs(outcome)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("pass", "pass", (0, True)), ("pass", "exit(3)", (1, False)), ("exit(3)", "exit(3)", (0, False))],
    ids=["starts", "broken by the change", "never started here"],
)
def test_an_existing_project_is_started_if_the_plan_says_how(user, old, new, verdict):
    user.has({"calc.py": BAD, "test_calc.py": TEST, "main.py": f"import calc\n\n{old}\n"})
    reply = FIX + block("main.py", f"import calc\n\n{new}\n")
    user.script(planner=writing("calc.py", "main.py", start="python main.py"), executor=reply)
    assert user.asks("fix add", "--max-iterations", "1").verdict == verdict
