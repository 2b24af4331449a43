"""Ordinary ways to set a runner up, under each of which a break has to be seen behind an old failure.

In each project `adds` is red from the start, and comes first. The change breaks `zero`.
"""

import json
import sys

import pytest
from support.projects import PROJECTS
from support.replies import BAD, GOOD, TEST

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import EventBus
from cli_engineer.proof.checks.discovery import project_checks
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.files import Workspace

pytestmark = [pytest.mark.end_to_end, pytest.mark.slow]


def script(command):
    return {"package.json": json.dumps({"name": "calc", "scripts": {"test": command}})}


def options(words):
    return {"pytest.ini": f"[pytest]\naddopts = {words}\n"}


def changed(runner, path, old, new):
    return {path: PROJECTS[runner].files[path].replace(old, new, 1)}


SET_UPS = {
    "pytest -x": ("pytest", options("-x --lf --stepwise"), {}),
    "pytest's own report": ("pytest", options("--junitxml=out.xml -p no:cacheprovider"), {}),
    "pytest-xdist": ("pytest", options("-p xdist -n 2 -x"), {}),
    "unittest -f": ("unittest", changed("unittest", "runtests.py", "'test_calc'", "'test_calc', failfast=True"), {}),
    "mocha --bail": ("mocha, bun", script("mocha --bail -R dot") | {".mocharc.json": '{"bail": true}'}, {}),
    "jest's own report": ("jest, yarn", script("jest --bail 1 --json --outputFile out.json --onlyChanged"), {}),
    "jest's NODE_OPTIONS": ("jest, yarn", script("NODE_OPTIONS=--experimental-vm-modules jest"), {}),
    "vitest's own report": ("vitest, pnpm", script("vitest run --bail=1 --reporter=junit --outputFile=junit.xml"), {}),
    "ava --fail-fast": ("ava", script("ava --fail-fast --serial"), {}),
    "bun --bail": ("bun:test", script("bun test --bail"), {}),
    "a script that hides failures": ("node:test", script("node --test || true"), {}),
    "go -failfast": ("go", {}, {"GOFLAGS": "-failfast"}),
    "a panic in Go": ("go", changed("go", "calc/calc_test.go", 't.Fatal("wrong")', 'panic("wrong")'), {}),
    "cargo in colour": ("cargo workspace", {}, {"CARGO_TERM_COLOR": "always", "CARGO_TERM_QUIET": "true"}),
}


@pytest.mark.parametrize(("runner", "files", "variables"), SET_UPS.values(), ids=SET_UPS)
def test_every_test_is_reached_and_named(user, monkeypatch, tmp_path, runner, files, variables):
    project = PROJECTS[runner]
    project.lay(user, monkeypatch)
    user.has(files | {project.source: project.files[project.source].replace("a - b", "a * b")})
    user.sets(**variables)
    workspace = Workspace(user.cwd)
    [suite] = project_checks(workspace)
    result = CheckRunner(Shell(workspace, Settings(), tmp_path), 300).run(EventBus().span(), suite, Place(user.cwd))
    zero = project.red_test.replace("adds", "zero").replace("Adds", "Zero")
    assert (result.outcome, sorted(result.red), result.unreached) == ("failed", [project.red_test, zero], ()), (
        result.output
    )


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_an_old_failing_subtest_hides_no_new_one(user, monkeypatch, runner):
    project = PROJECTS[runner]
    project.lay(user, monkeypatch)
    user.has({"calc.py": "def add(a, b):\n    return a + b if b != 3 else 0\n"}, git=True)
    user.has({"calc.py": "def add(a, b):\n    return a + b if b != 4 else 0\n"})
    assert user.verifies().findings("regression")[0]["tests"] == [project.red_test]


def test_the_tests_see_no_colour_setting_of_ours(user):
    test = (
        "import os\nfrom calc import add\ndef test_add():\n    assert 'NO_COLOR' not in os.environ and add(2, 2) == 4\n"
    )
    user.has({"calc.py": "def add(a, b):\n    return a + b\n", "test_calc.py": test}, git=True)
    user.has({"calc.py": "def add(a, b):\n    return a - b\n"})
    assert user.verifies().code == 1


@pytest.mark.parametrize(
    ("recipe", "names_its_tests"), [("PYTHONPATH=. pytest", True), ("PYTHONPATH=. $(PYTHON) -m pytest", False)]
)
def test_a_script_that_replaces_the_import_path_still_runs(user, recipe, names_its_tests):
    makefile = f"PYTHON = {sys.executable}\ncheck:\n\t{recipe}\n"
    user.has({"calc.py": BAD, "test_calc.py": TEST, "Makefile": makefile}, git=True)
    user.has({"calc.py": GOOD})
    out = user.verifies("--check", "make check")
    assert out.code == 0 and bool(out.json["checks"][0]["tests"]) == names_its_tests


def test_the_witness_is_a_test_that_meets_the_change_and_not_one_that_merely_did_not_compile(user, monkeypatch):
    project = PROJECTS["go"]
    project.lay(user, monkeypatch)
    user.has(project.fixed, git=True)
    tests = user.reads("calc/calc_test.go").replace(
        't.Fatal("wrong")', 't.Fatal("wrong")\n\t}\n\tif Double(2) != 4 {\n\t\tt.Fail()', 1
    )
    double = "\nfunc Double(a int) int {\n\treturn 2 * a\n}\n"
    user.has({"calc/calc.go": user.reads("calc/calc.go") + double, "calc/calc_test.go": tests})
    assert user.verifies().findings("witness")[0]["tests"] == ["calc/calc_test.go::TestAdds"]


def test_a_test_behind_a_feature_has_not_run(user, monkeypatch):
    project = PROJECTS["cargo workspace"]
    project.lay(user, monkeypatch)
    feature = '#[cfg(feature = "extra")]\n'
    extra = f"{feature}pub fn twice(a: i32) -> i32 {{\n    a * 2\n}}\n"
    extra += f"#[test]\n{feature}fn six() {{\n    assert_eq!(twice(3), 6);\n}}\n"
    user.has({project.source: project.fixed[project.source] + extra}, git=True)
    user.has({project.source: project.fixed[project.source] + extra.replace("a * 2", "a + 2")})
    assert user.verifies().code == 4
