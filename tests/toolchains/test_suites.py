"""Each ecosystem's test runner, for real."""

import shutil
import sys

import pytest
from support.replies import ONE, WHOLE, edit, writing

ONCE = ("--max-iterations", "1")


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
