"""The running program is used from outside, and that counts as evidence."""

import io
import json
import shutil
import subprocess
import sys

import pytest
from support.builds import LOGIC, blocks, build
from support.replies import approve, block, call, edit, writing

from cli_engineer.proof.app import starting
from cli_engineer.proof.mutation import trials
from cli_engineer.proof.mutation.runner import MutantRunner

pytestmark = pytest.mark.slow
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

ONCE = ("--max-iterations", "1")
QUICK = ("--mutants", "0")
DONE = "NO CHANGE NEEDED"
SHOUT = "import sys\n\nprint(sys.stdin.read().upper())\n"
SHOUTS = 'def test_shouts(run):\n    assert run("python shout.py", stdin="ab").stdout == "AB\\n"\n'
WHISPER = edit("shout.py", ("print(sys.stdin.read().upper())", "print(sys.stdin.read())"))
NAME = "scenarios/test_use.py::test_shouts"
COUNTER = """<p id=count>0</p><button>Add</button>
<script>
document.querySelector('button').onclick = () => {
  count.textContent = Number(count.textContent) + 1;
};
</script>
"""
CLICKS = """def test_clicks(page):
    page.get_by_role("button").click()
    assert page.inner_text("#count") == "1"
"""
SERVICE = """import os
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(500 if self.path == "/broken" else 200)
        self.end_headers()


HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def scenario(body, name="test_use.py", extra=""):
    return block(name, body, f' type="scenario"{extra}')


def builds(user, files, body, *words, reviewer=None, **planned):
    user.script(planner=writing(*files, **planned), executor=[blocks(files) + scenario(body), DONE])
    user.service.scripts["reviewer"] = reviewer or approve()
    return user.builds(*ONCE, *words)


def follows_up(user, *replies, reviewer=None, words=ONCE):
    user.script(planner=writing("shout.py"), executor=[*replies, DONE], reviewer=reviewer or approve())
    return user.types("run", "--continue", "tidy it", "--json", *words)


def naming(*tests):
    return approve(requirements=[{"id": f"R{n}", "met": True, "tests": [test]} for n, test in enumerate(tests, 1)])


def standing(out):
    return [wanted["status"] for wanted in out.json["requirements"]]


def test_a_scenario_verifies_a_command_in_three_calls_and_stays_out_of_the_project(user):
    out = builds(user, {"shout.py": SHOUT}, SHOUTS, reviewer=naming("test_shouts"), requirements=["It shouts."])
    assert out.verdict == (0, True) and standing(out) == ["proven"] and len(user.service.requests) == 3
    assert out.json["files"] == ["shout.py"] and (out.run_dir / "scenarios/test_use.py").read_text() == SHOUTS
    assert out.json["lines"] == [{"path": "shout.py", "line": 3, "status": "tested"}]
    assert "$ python shout.py\n[standard input: &#39;ab&#39;]\nAB" in (out.run_dir / "report.html").read_text()
    assert "def test_shouts" in user.service.asked("reviewer")[0].text
    assert "The replay matches" in user.types("replay").out


def test_only_a_test_that_needs_the_change_and_catches_a_mutant_proves_a_requirement(user):
    tests = LOGIC["test_greet.py"] + "\n\ndef test_again():\n    assert greet('b') == 'hello b'\n"
    tests += "\n\ndef test_exists():\n    assert callable(greet)\n"
    files = LOGIC | {"test_greet.py": tests}
    cited = naming("test_greet", "test_again", "test_exists")
    user.script(planner=writing(*files, requirements=["A.", "B.", "C."]), executor=blocks(files), reviewer=cited)
    out = user.builds()
    assert out.verdict == (0, True) and standing(out) == ["proven", "proven", "reviewed"]


def test_a_scenario_that_cannot_fail_counts_for_nothing(user):
    idle = 'def test_shouts(run):\n    run("python shout.py")\n'
    out = builds(user, {"shout.py": SHOUT}, idle, reviewer=naming("test_shouts"), requirements=["It shouts."])
    assert out.verdict == (0, False) and standing(out) == ["reviewed"] and out.json["mutants"]["killed"] == 0


def test_an_uncaught_error_blocks_whatever_the_scenario_asserts(user):
    content = 'def test_it(run):\n    assert run("python a.py").returncode == 1\n'
    out = builds(user, {"a.py": "1 / 0\n"}, content)
    assert out.code == 1 and "`python a.py` ends in an uncaught error" in out.json["summary"]
    assert builds(user, {"a.py": "raise SystemExit('No such item.')\n"}, content, *QUICK).code == 0


@pytest.mark.parametrize(("path", "code"), [("/broken", 1), ("/fine", 0)])
def test_a_server_error_blocks_even_if_it_is_swallowed(user, path, code):
    asks = "from contextlib import suppress\nfrom urllib.request import urlopen\n\n\ndef test_it(url):\n"
    asks += f"    with suppress(OSError):\n        urlopen(url + '{path}')\n"
    out = builds(user, {"server.py": SERVICE}, asks, *QUICK, start={"command": "python server.py", "url": "/"})
    assert out.code == code and ("The service answers with 500" in out.json["summary"]) == bool(code)


def test_each_starts_with_no_saved_data_and_the_users_is_not_shown(user):
    user.has({".gitignore": "*.json\n", "notes.json": "private\n", "pyproject.toml": ""}, git=True)
    saves = "for name in ('notes.json', os.path.expanduser('~/notes')):\n    print('a', file=open(name, 'a'))\n"
    twice = "".join(
        f"def test_{name}(run):\n    assert run('python a.py; cat notes.json ~/notes').stdout == 'a\\na\\n'\n"
        for name in "ab"
    )
    user.script(planner=writing("a.py"), executor=block("a.py", f"import os\n\n{saves}") + scenario(twice))
    out = user.asks("add a way to save", *ONCE, *QUICK)
    assert [row["status"] for row in out.json["scenarios"]] == ["passed"] * 2 and user.reads(
        "notes.json"
    ) == "private\n"


@pytest.mark.parametrize(
    ("sent", "told"),
    [
        (scenario("import time\n\n\ndef test_it():\n    time.sleep(1)\n"), "Line 5 waits for some time"),
        (scenario("def test_it(:\n"), "Syntax error"),
        (scenario(SHOUTS, "conftest.py"), "a name such as test_adding.py"),
    ],
)
def test_a_scenario_that_cannot_be_used_goes_back(user, sent, told):
    polls = "import time\n\n\ndef test_it():\n    while not time.time():\n        time.sleep(1)\n"
    model = user.script(planner=writing("a.py"), executor=[block("a.py", "x = 1\n") + sent, scenario(polls)])
    out = user.builds(*ONCE)
    assert told in model.asked("executor")[1].last and [row["status"] for row in out.json["scenarios"]] == ["passed"]


def test_past_their_bound_the_lines_that_scenarios_run_are_left_to_read(user, monkeypatch):
    monkeypatch.setattr(trials, "_USUAL_NUMBER_FOR_SCENARIOS", 1)
    content = 'def test_it(run):\n    assert run("python a.py").stdout == "2\\n4\\n"\n'
    out = builds(user, {"a.py": "print(1 + 1)\nprint(2 + 2)\n"}, content)
    assert out.verdict == (0, True) and sorted(line["status"] for line in out.json["lines"]) == ["tested", "weak"]
    assert out.json["mutants"]["killed"] == 1 and "a scenario runs it, but was not tried" in out.json["summary"]


def test_follow_ups_are_held_to_it_and_weakening_it_is_a_change_to_a_test(user):
    builds(user, {"shout.py": SHOUT}, SHOUTS, *QUICK)
    out = follows_up(user, WHISPER)
    assert out.code == 1 and f"{NAME} fails" in out.json["summary"]
    assert "def test_shouts" in user.service.asked("executor")[0].text
    user.types("undo")

    bent = edit("test_use.py", (SHOUTS.split("\n")[1], '    assert run("python shout.py", stdin="ab").stdout'))
    out = follows_up(user, WHISPER + bent, reviewer=approve(test_changes_justified=False), words=(*ONCE, *QUICK))
    assert out.code == 1 and "An existing test in scenarios/test_use.py was changed" in out.json["summary"]
    user.types("undo")
    out = follows_up(user, WHISPER + scenario("", extra=' action="delete"'))
    assert out.code == 1 and "scenarios/test_use.py has lost tests" in out.json["summary"]


def test_a_killed_run_goes_on_with_its_scenarios(user):
    model = user.script(planner=writing("shout.py"), executor=block("shout.py", SHOUT) + scenario(SHOUTS))
    user.is_killed_at("blocks_checked:1", "build a small thing", "--new")
    out = user.types("resume", "--json")
    assert out.verdict == (0, True) and len(model.requests) == 3 and (out.run_dir / "scenarios/test_use.py").exists()


def test_a_round_of_tests_that_is_taken_back_takes_its_scenario_along(user):
    files = LOGIC | {"shout.py": SHOUT}
    user.script(planner=writing(*files), executor=[blocks(files), scenario(SHOUTS.replace("AB", "CD"))])
    out = user.builds("--max-iterations", "2")
    assert out.verdict == (0, False) and "taken back" in out.json["summary"]
    assert not list((out.run_dir / "scenarios").iterdir())


def test_an_exported_copy_runs_them_with_plain_pytest_and_is_held_to_them(user):
    builds(user, {"shout.py": SHOUT}, SHOUTS, *QUICK)
    assert "pytest tests/scenarios" in user.types("export", "../mine").out
    mine = user.cwd.parent / "mine"
    assert [subprocess.run(["pytest", *words], cwd=mine).returncode for words in (["tests/scenarios"], [])] == [0, 5]

    more = SHOUTS.replace("AB", "AB!")
    louder = edit("shout.py", ("print(sys.stdin.read().upper())", "print(sys.stdin.read().upper() + '!')"))
    changed = scenario(f"<<<<<<< SEARCH\n{SHOUTS}=======\n{more}>>>>>>> REPLACE\n")
    out = follows_up(user, louder + changed, reviewer=approve(test_changes_justified=True))
    assert out.verdict == (0, True) and (mine / "tests/scenarios/test_use.py").read_text() == more

    for words in (["init"], ["add", "-A"], ["commit", "-m", "start"]):
        user.git("-C", str(mine), *words)
    (mine / "shout.py").write_text("print()\n")
    assert f"tests/{NAME} fails" in user.types("verify", "-w", mine).out


def test_a_chats_verify_runs_them(user, monkeypatch):
    builds(user, {"shout.py": SHOUT}, SHOUTS, *QUICK)
    user.script(executor=[call("read_file", path="shout.py"), WHISPER + "Done."])
    monkeypatch.setattr(sys, "stdin", io.StringIO("make it quieter\n/verify"))
    assert f"{NAME} fails" in user.types("chat").out


def test_a_service_is_started_again_in_a_follow_up_and_in_its_exported_copy(user):
    first = build(user, {"shout.py": SERVICE}, start={"command": "python shout.py", "url": "/"})
    breaks = edit("shout.py", ("import os", "import oz"))
    assert "`python shout.py` exits with code 1" in follows_up(user, breaks).json["summary"]
    user.types("undo")
    user.types("export", first.run_dir, "../mine")
    user.script(planner=writing("shout.py"), executor=breaks)
    out = user.types("tidy it", "-w", "../mine", "--json", *ONCE)
    assert out.code == 1 and "`python shout.py` exits with code 1" in out.json["summary"]


def test_the_receipt_says_if_a_changed_page_could_not_be_started(user):
    user.has(LOGIC | {"templates/home.html": "<p>Hello"}, git=True)
    user.has({"templates/home.html": "<p>Goodbye"})
    out = user.types("verify")
    assert out.code == 0 and "was not started to see templates/home.html at work" in out.out


@needs_chromium
def test_the_writer_sees_what_a_person_would_and_the_mend_is_proven_by_a_click(user):
    broken = COUNTER.replace("count.textContent =", "fetch('/save'); count.textContnt =")
    writes = block("index.html", broken) + scenario(CLICKS)
    mend = edit("index.html", (broken.split("\n")[3], COUNTER.split("\n")[3]))
    looks = call("run_scenarios")
    looks.text = writes
    model = user.script(
        planner=writing("index.html", requirements=["It counts."]),
        executor=[looks, mend],
        reviewer=naming("test_clicks"),
    )
    out = user.builds(*ONCE, "--mutants", "3")
    seen = model.asked("executor")[1].text
    assert all(part in seen for part in ('button "Add', "GET /save is answered with 404", "data:image/png"))
    assert {"path": "index.html", "line": 4, "status": "tested"} in out.json["lines"] and standing(out) == ["proven"]
    report = (out.run_dir / "report.html").read_text()
    assert report.index("It counts.") < report.index("The page at the end of") < report.index("<h2>Pages")


@needs_chromium
def test_an_error_after_the_last_assertion_blocks(user):
    out = builds(user, {"index.html": COUNTER.replace("+ 1;", "+ 1; save();")}, CLICKS)
    assert out.code == 1 and "The page throws ReferenceError: save is not defined" in out.json["summary"]


@needs_chromium
def test_a_form_that_nobody_has_used_is_not_verified(user):
    out = build(user, LOGIC | {"index.html": "<form id=add><button>Add</button></form>"})
    assert out.verdict == (0, False) and "The page / was only loaded" in out.json["summary"]


@needs_chromium
def test_an_existing_page_is_held_only_to_its_new_faults(user):
    user.has({"index.html": COUNTER + "<img src=gone.png><a href=b.html>B</a>", "b.html": "<p>B"}, git=True)
    user.has({"b.html": "<p>Bee"})
    assert user.verifies().code == 0
    user.has({"b.html": "<p>B<script>missing()</script>"})
    assert "The page /b.html throws ReferenceError" in json.dumps(user.verifies().json["findings"])


def test_with_no_browser_the_receipt_says_how_to_get_one(user, monkeypatch):
    monkeypatch.setattr(starting, "_NAMES_OF_CHROMIUM", ())
    out = builds(user, {"index.html": COUNTER}, CLICKS)
    assert out.verdict == (0, False) and "test_clicks did not run: there is no browser. Install" in out.json["summary"]
    assert {line["status"] for line in out.json["lines"]} == {"untested"}


def test_a_mutant_that_the_scenarios_were_not_tried_on_is_not_said_to_survive(user, monkeypatch):
    monkeypatch.setattr(trials, "_USUAL_NUMBER_FOR_SCENARIOS", 1)
    files = {
        "sums.py": "def total(a, b):\n    twice = a * 2\n    return twice + b\n",
        "test_sums.py": "from sums import total\n\n\ndef test_it_runs():\n    total(1, 2)\n",
    }
    body = (
        """def test_sum(run):\n    assert run("python -c 'import sums; print(sums.total(3, 4))'").stdout == "10\\n"\n"""
    )
    out = builds(user, files, body)
    assert out.json["mutants"]["survived"] == 0 and "tests pass with" not in out.json["summary"]
    assert "(see --mutants)" in out.json["summary"]


def test_a_scenario_that_a_follow_up_breaks_is_said_to_have_passed(user):
    builds(user, {"shout.py": SHOUT}, SHOUTS, *QUICK)
    out = follows_up(user, WHISPER)
    assert f"{NAME} fails, having passed before the change: " in out.json["summary"]


@pytest.mark.parametrize("is_weakened", [False, True])
def test_a_scenario_does_not_catch_the_same_mutant_twice(user, monkeypatch, is_weakened):
    tried = []
    run_scenarios = MutantRunner.run_scenarios
    monkeypatch.setattr(MutantRunner, "run_scenarios", lambda *given: tried.append(given[1]) or run_scenarios(*given))
    program = "import sys\n\nprint(1 + 1)\nif sys.argv[1:]:\n    print(2 + 3)\n"
    first = 'def test_it(run):\n    assert run("python a.py").stdout == "2\\n"\n'
    more = scenario('def test_more(run):\n    assert run("python a.py x").stdout.endswith("\\n5\\n")\n', "test_more.py")
    weaker = scenario(first.replace(' == "2\\n"', ""), extra=' replace="true"') if is_weakened else ""
    user.script(planner=writing("a.py"), executor=[block("a.py", program) + scenario(first), more + weaker, DONE])
    out = user.builds("--max-iterations", "2")
    of_the_first_line = [mutant.id for mutant in tried if mutant.lines[0] == 3]
    assert (len(of_the_first_line) == len(set(of_the_first_line))) != is_weakened
    assert ({"path": "a.py", "line": 3, "status": "tested"} in out.json["lines"]) != is_weakened
