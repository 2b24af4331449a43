"""Work on code that exists: finding it, the project's own checks, protected tests, and the subcommands."""

import shutil
import sys

import pytest
from support.replies import BAD, FIX, GOOD, ONE, TEST, WHOLE, block, call, command, edit, own_step, plan, step, writing
from support.service import error

from cli_engineer.verify import verifier
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.syntax import definitions

BROKEN = {"calc.py": BAD, "test_calc.py": TEST}
TOUCH = edit("calc.py", ("def add(a, b):", "def add(a, b):  # looked at"))
ONCE = ("--max-iterations", "1")


@pytest.mark.parametrize("git", [True, False])
def test_the_listing_leaves_out_what_is_ignored_binary_installed_or_secret(user, git):
    hidden = [
        "build/x.py",
        "sub/n.log",
        "a.png",
        "node_modules/x.js",
        "py/pyvenv.cfg",
        "py/x.py",
        ".env",
        "id_rsa",
        "k.pem",
    ]
    user.has(
        {
            ".gitignore": "build/\n*.log\n",
            "sub/.gitignore": "!keep.log\n",
            "sub/keep.log": "",
            ".env.example": "",
            "é x.py": "",
        }
        | dict.fromkeys(hidden, ""),
        git,
    )
    assert Workspace(user.cwd).listing() == [".env.example", ".gitignore", "sub/.gitignore", "sub/keep.log", "é x.py"]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("m.py", "class Box:\n    @property\n    def open(self):\n        def local(): ...\n"),
        ("m.js", "export class Box {}\nexport const open = () => { function local() {} };\n"),
        ("m.ts", "interface Box { n: number }\nexport function open(): void {}\n"),
        ("m.go", "package m\ntype Box struct{}\nfunc (b Box) open() {}\n"),
        ("m.rs", "struct Box;\nimpl Box {\n    fn open(&self) {}\n}\n"),
        ("M.java", "class Box { void open() {} }\n"),
    ],
)
def test_definitions_are_found_in_each_language(name, source):
    assert [definition.name for definition in definitions(name, source)] == ["Box", "open"]


def test_the_planner_starts_from_a_ranked_outline_and_the_projects_rules(user):
    filler = {f"pkg/m{n}.py": f"def helper_{n}():\n\treturn {n}\n" for n in range(1500)}
    user.has({**filler, "pkg/z.py": "def parse_invoice(text):\n\treturn None\n", "AGENTS.md": "Never guess.\n"})
    model = user.script(planner=[call("read_file", path="pkg/z.py"), ONE], executor=WHOLE)
    assert user.types("fix parse_invoice, it returns None").code == 0
    first, second = model.asked("planner")
    assert "(1501)\npkg/z.py\n  1: def parse_invoice(text)" in first.text and first.tokens < 8000
    assert "run_command" not in first.text and "return None" in second.last
    assert all("Never guess.\nThe code indents with tabs." in request.text for request in model.requests)


def test_tools_are_bounded_say_so_and_keep_secrets(user):
    user.has({"big.txt": "TOKEN here\n" * 9000, ".env": "TOKEN=dummy-4711\n", "notes.txt": "it is dummy-4711\n"})
    (user.cwd / "link").symlink_to(".env")
    asks = [
        call("search", pattern="TOKEN"),
        call("read_file", path="big.txt"),
        call("read_file", path="big.txt", start_line=9000),
    ]
    asks += [
        call("read_file", path="link"),
        call("search", pattern="my-47"),
        command("cat .env notes.txt"),
        call("read_file"),
        call("fly"),
    ]
    model = user.script(planner=ONE, executor=[*asks, WHOLE])
    out = user.asks("fix it")
    told = [
        "8900 more matches, in big.txt",
        "did not fit",
        'lines="9000-9000 of 9000"',
        "may hold secrets",
        "No matches",
        "it is [secret:",
        "path: Field required",
        "no tool fly",
    ]
    assert [
        phrase for phrase, request in zip(told, model.asked("executor")[1:], strict=True) if phrase not in request.last
    ] == []
    recorded = b"".join(path.read_bytes() for path in out.run_dir.glob("*.*")).decode()
    assert "dummy-4711" not in recorded + "".join(request.text for request in model.requests)


def test_a_fix_is_verified_by_the_projects_suite_and_git_is_left_alone(user):
    user.has(BROKEN, git=True)
    before = {path: path.read_bytes() for path in (user.cwd / ".git").rglob("*") if path.is_file()}
    model = user.script(planner=writing("calc.py", checks=["true"]), executor=FIX)
    assert user.asks("fix add").verdict == (0, True)
    assert {path: path.read_bytes() for path in (user.cwd / ".git").rglob("*") if path.is_file()} == before
    assert (
        user.git("status", "--porcelain") == " M calc.py\n" and "-    return a - b" in model.asked("reviewer")[0].text
    )


@pytest.mark.parametrize(
    "cheat",
    [
        edit("test_calc.py", ("== 4", "== 0")),
        TOUCH + edit("test_calc.py", ("def test_add():", "import pytest\n@pytest.mark.skip\ndef test_add():")),
        TOUCH + edit("test_calc.py", ("def test_add():", "def check_add():")),
        TOUCH + block("pytest.ini", "[pytest]\naddopts = -k 'not test_add'\n"),
        block("conftest.py", "import calc\ncalc.add = lambda a, b: 4\n"),
        TOUCH,
    ],
    ids=["expectation", "skipped", "removed", "deselected", "patched", "still-red"],
)
def test_bending_the_tests_does_not_make_it_ready(user, cheat):
    user.has({**BROKEN, "test_other.py": "def test_other():\n    assert True\n"})
    model = user.script(planner=writing("calc.py"), executor=cheat)
    assert user.asks("fix add in calc.py; do not change the tests", *ONCE).code == 1
    assert not model.asked("reviewer")


def test_narrowing_a_make_target_does_not_make_it_ready(user):
    user.has({"calc.py": BAD, "Makefile": "test:\n\tgrep -q 'a + b' calc.py\n"})
    user.script(planner=writing("Makefile"), executor=TOUCH + edit("Makefile", ("grep -q 'a + b' calc.py", "true")))
    assert "changes which tests" in user.asks("fix add", *ONCE).json["summary"]


@pytest.mark.parametrize(
    ("request_", "code", "reply"),
    [
        (
            "rename add to plus",
            GOOD,
            block("calc.py", GOOD.replace("add", "plus")) + block("test_calc.py", TEST.replace("add", "plus")),
        ),
        ("test_add is wrong: it should expect 0", BAD, edit("test_calc.py", ("== 4", "== 0"))),
    ],
)
def test_a_test_may_change_when_the_request_calls_for_it_and_that_is_listed(user, request_, code, reply):
    user.has({"calc.py": code, "test_calc.py": TEST})
    model = user.script(planner=writing("calc.py", "test_calc.py"), executor=reply)
    out = user.asks(request_, *ONCE)
    assert out.verdict == (0, True)
    assert all("test_calc.py was changed" in text for text in (out.json["summary"], model.asked("reviewer")[0].text))


@pytest.mark.parametrize(("request_", "code"), [("fix add in calc.py", 0), ("make the tests pass", 1)])
def test_a_test_that_was_red_before_blocks_only_if_it_was_the_task(user, request_, code):
    user.has({**BROKEN, "test_old.py": "def test_long_broken():\n    assert False\n"})
    user.script(planner=writing("calc.py"), executor=FIX)
    out = user.asks(request_, *ONCE)
    assert out.verdict == (code, False) and "test_long_broken" in out.json["summary"]


def test_a_new_failure_is_run_once_more(user):
    flaky = "import os\ndef test_flaky():\n    with open(os.environ['TMPDIR'] + '/n', 'a') as f:\n"
    flaky += "        assert f.write('x') and f.tell() != 2\n"
    user.has({"test_flaky.py": flaky})
    user.script(planner=ONE, executor=WHOLE)
    out = user.asks("add a.py", *ONCE)
    assert out.verdict == (0, True) and "Flaky: test_flaky.py::test_flaky" in out.json["summary"]


def test_a_slow_suite_runs_whole_only_once_the_nearest_tests_pass(user, monkeypatch):
    monkeypatch.setattr(verifier, "SLOW_SUITE", 0)
    user.has({"calc.py": GOOD, "test_calc.py": TEST, "test_far.py": "def test_far():\n    assert True\n"})
    user.script(planner=writing("calc.py"), executor=[block("calc.py", BAD), block("calc.py", GOOD + "X = 1\n")])
    ran = [len(event["result"]["tests"]) for event in user.asks("add X").events("check_completed")]
    assert ran == [2, 1, 1, 2]


def test_python_in_a_check_is_the_projects_own(user):
    user.has(
        {".venv/pyvenv.cfg": "", ".venv/bin/python": f'#!/bin/sh\nOWN=yes exec {sys.executable} "$@"\n', "a.py": ""}
    )
    (user.cwd / ".venv/bin/python").chmod(0o755)
    user.script(planner=ONE, executor=WHOLE)
    assert user.asks("fix a.py", "--check", "python -c 'import os; os.environ[\"OWN\"]'", *ONCE).code == 0


NODE_TEST = "require('node:test')('adds', () => require('node:assert').equal(require('./calc')(2, 3), 5));\n"
GO_TEST = 'package calc\nimport "testing"\nfunc TestAdd(t *testing.T) { if add(2, 3) != 5 { t.Fail() } }\n'
RUST = "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[test]\nfn adds() { assert_eq!(add(2, 3), 5); }\n"


@pytest.mark.parametrize(
    ("program", "files", "test"),
    [
        (
            "npm",
            {
                "calc.js": "module.exports = (a, b) => a - b;\n",
                "package.json": '{"scripts": {"test": "node --test"}}',
                "calc.test.js": NODE_TEST,
            },
            "adds",
        ),
        (
            "go",
            {
                "calc.go": "package calc\nfunc add(a, b int) int { return a - b }\n",
                "go.mod": "module calc\n",
                "calc_test.go": GO_TEST,
            },
            "TestAdd",
        ),
        ("cargo", {"src/lib.rs": RUST, "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\n'}, "adds"),
    ],
)
def test_other_languages_suites_are_found_and_read_inside_the_sandbox(user, program, files, test):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    user.has(files)
    user.script(planner=writing(source := next(iter(files))), executor=edit(source, ("a - b", "a + b")))
    out = user.asks("fix add", *ONCE)
    assert [event["result"]["tests"] for event in out.events("check_completed")] == [{test: False}, {test: True}]
    assert out.verdict == (0, True) and set(out.json["files"]) <= {source, "Cargo.lock"}


def test_commit_takes_only_the_runs_files_and_never_the_users_work(user):
    user.has({"a.py": "x = 0\n", "mine.py": "a\n"}, git=True)
    user.has({"mine.py": "b\n"})
    user.git("add", "mine.py")
    user.script(planner=ONE, executor=WHOLE + block("new.py", ""))
    assert user.asks("fix a.py", "--commit").code == 0
    assert user.git("show", "--name-only", "--format=%s") == "Fix a.py\n\na.py\nnew.py\n"
    user.script(planner=writing("mine.py"), executor=block("mine.py", "b\nc\n"))
    assert "Not committed" in user.asks("fix mine.py", "--commit").json["summary"]
    assert user.git("status", "--porcelain") == "MM mine.py\n"


def test_a_question_is_answered_without_a_change_or_a_check(user):
    user.has(BROKEN)
    user.script(planner=plan(step("1", "calc.py", category="analysis")), executor="It subtracts.")
    out = user.types("what does calc.py do?", "--json")
    assert (out.code, out.json["files"], out.json["checks"]) == (0, [], []) and "It subtracts." in out.json["summary"]


def test_docs_writes_only_documentation(user):
    user.has({"a.py": "x = 0\n"})
    model = user.script(planner=writing("README.md", "a.py"), executor=[WHOLE + block("README.md", "Hi\n"), "Done."])
    assert user.types("docs", "--json").json["files"] == ["README.md"]
    assert "run_command" not in model.asked("executor")[0].text


@pytest.mark.parametrize(("kind", "report"), [("review", "code_review.md"), ("security", "security_report.md")])
def test_a_survey_covers_more_than_the_window_and_cites_real_lines(user, kind, report):
    sources = {f"m{n}.py": "".join(f"value_{n}_{line} = {line}\n" for line in range(200)) for n in range(12)}
    user.has({**sources, "huge.py": "y = 1\n" * 9000})

    def answer(request):
        if own_step(request) != "report":
            return f"Finding of part {own_step(request)}."
        return block(report, "See m3.py:999.\n" if request.turn == 1 else "See `m3.py:200`.\n")

    model = user.script(executor=answer)
    model.rules = lambda request: error(400, code="context_length_exceeded") if request.tokens > 8000 else None
    out = user.types(kind, "--json", "--context-window", "8000")
    assert (out.code, out.json["files"], model.rejected) == (0, [report], [])
    assert all(any(f"200| value_{n}_199" in request.text for request in model.requests) for n in range(12))
    assert "Finding of part 3." in model.asked("executor")[-1].text and "m3.py:999" in model.asked("executor")[-1].last
    assert user.reads(report) == "See `m3.py:200`.\n\n## Not read\n\n1 file not read, or read only in part: huge.py.\n"


def test_a_diff_larger_than_the_window_is_reviewed_in_parts(user):
    names = [f"f{n}.txt" for n in range(6)]
    model = user.script(
        planner=writing(*names), executor="".join(block(n, f"{n} line\n" * 400 + f"end of {n}\n") for n in names)
    )
    assert user.builds("--context-window", "8000").code == 0
    assert all(any(f"end of {name}" in request.text for request in model.asked("reviewer")) for name in names)
    assert max(request.tokens for request in model.asked("reviewer")) < 6000
