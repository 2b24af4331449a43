"""A new project is installed from its own manifest, and from nothing else."""

import json
import shutil

import pytest
from support.builds import LOGIC, blocks, build, offer_a_tarball, offer_a_wheel
from support.replies import writing

import cli_engineer

SHOUT = "def loudly(text):\n    return text.upper()\n"
USES_SHOUT = {
    "greet.py": "from shout import loudly\n\n\ndef greet(name):\n    return loudly('hello ' + name)\n",
    "test_greet.py": "from greet import greet\n\n\ndef test_greet():\n    assert greet('a') == 'HELLO A'\n",
    "requirements.txt": "shout==1.0\n",
}
PACKAGE = """[project]
name = "greeter"
version = "1.0"
scripts = {greeter = "greet:%s"}

[tool.setuptools]
py-modules = ["greet"]
"""
pytestmark = pytest.mark.slow
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


def summary(outcome):
    return outcome.json["summary"]


def test_a_package_that_does_not_exist_blocks_with_pips_own_words(user):
    offer_a_wheel(user, "shout", SHOUT)
    outcome = build(user, USES_SHOUT | {"requirements.txt": "shout==9\n"}, "--install")
    blocking = [finding["message"] for finding in outcome.json["findings"] if finding["blocks"]]
    assert blocking == ["`pip install -r requirements.txt` fails: ERROR: No matching distribution found for shout==9"]


def test_without_leave_to_install_it_cannot_tell_and_no_repair_is_paid_for(user):
    user.script(planner=writing(*USES_SHOUT), executor=blocks(USES_SHOUT))
    outcome = user.builds()
    assert outcome.verdict == (4, False) and outcome.json["iterations"] == 1
    assert "was not run, so the project was not tried. --install lets it run." in summary(outcome)
    assert "No test fails" not in summary(outcome)


@pytest.mark.parametrize("package", ["rich", "pygments"], ids=["beside us", "lent with pytest"])
def test_an_undeclared_package_is_found_though_no_test_gets_to_it(user, package):
    outcome = build(user, LOGIC | {"show.py": f"def show():\n    import {package}.style\n"})
    assert outcome.code == 1 and f"show.py:2 imports {package}, which no manifest declares" in summary(outcome)


def test_optional_imports_and_the_projects_own_are_no_undeclared_packages(user):
    code = "import json, tools.text\nfrom . import x\n\ntry:\n    import rich\nexcept ImportError:\n    rich = None\n"
    assert build(user, LOGIC | {"show.py": code, "tools/text.py": "import pytest\n"}).verdict == (0, True)


def test_tests_that_pass_only_beside_our_packages_block(user):
    sly = "__import__('rich')\n" + LOGIC["test_greet.py"]
    outcome = build(user, LOGIC | {"test_greet.py": sly})
    assert outcome.code == 1 and "in a clean copy` fails" in summary(outcome)


@pytest.mark.parametrize(("function", "verdict"), [("main", (0, False)), ("mian", (1, False))])
def test_a_package_that_needs_no_other_is_installed_with_no_network(user, function, verdict):
    code = LOGIC["greet.py"] + "\n\ndef main():\n    print(greet('you'))\n"
    outcome = build(user, LOGIC | {"greet.py": code, "pyproject.toml": PACKAGE % function})
    assert outcome.verdict == verdict and "`pip install -e .` works" in summary(outcome)
    assert ("cannot import name 'mian'" in summary(outcome)) == (function == "mian")


def node_project(dependencies, **scripts):
    return {
        "package.json": json.dumps({"scripts": {"test": "node --test", **scripts}, "dependencies": dependencies}),
        "greet.js": "const shout = require('shout')\nmodule.exports = (name) => {\n  return shout(name)\n}\n",
        "greet.test.js": "require('node:test')('a', () => require('assert').equal(require('./greet')('a'), 'A'))\n",
    }


@needs_npm
def test_a_lock_file_is_kept_and_not_sent_and_build_output_is_neither(user):
    shout = offer_a_tarball(user, "shout", "module.exports = (text) => text.toUpperCase()")
    files = node_project({"shout": shout}, build="mkdir -p dist && cp greet.js dist/")
    outcome = build(user, files, "--install", "-w", "app", checks=["npm run build"])
    assert outcome.verdict == (0, True) and outcome.json["files"] == sorted([*files, "package-lock.json"])
    assert not any("lockfileVersion" in request.text for request in user.service.requests)


@needs_npm
def test_a_javascript_package_from_a_folder_above_is_undeclared(user):
    user.has({"node_modules/shout/index.js": "module.exports = (text) => text.toUpperCase()"})
    outcome = build(user, node_project({}), "--new")
    assert outcome.code == 1 and "greet.js:1 imports shout" in summary(outcome)


@needs_npm
def test_aliases_and_built_in_modules_are_no_undeclared_packages(user):
    code = "import a from '@/a'\nimport b from '@parts/b'\nimport 'node:fs'\nimport 'fs/promises'\n// require('c')\n"
    paths = json.dumps({"compilerOptions": {"paths": {"@parts/*": ["parts/*"]}}})
    assert build(user, {"main.ts": code, "tsconfig.json": paths}).code == 0


@pytest.mark.parametrize("needs", [{"packages": ["shout"]}, {"checks": ["pip install -r requirements.txt"]}])
def test_a_script_stops_before_the_first_write(user, needs):
    model = user.script(planner=writing(*USES_SHOUT, **needs), executor=blocks(USES_SHOUT))
    stopped = user.builds()
    assert stopped.code == 1 and "cli-engineer resume --install" in summary(stopped)
    assert len(model.requests) == 1 and not stopped.json["files"]


def test_it_resumes_with_its_plan_and_installs_the_declared_packages_with_no_call_for_that(user):
    offer_a_wheel(user, "shout", SHOUT)
    model = user.script(planner=writing(*USES_SHOUT, packages=["shout"]), executor=blocks(USES_SHOUT))
    user.builds()
    outcome = user.types("resume", "--install", "--json")
    assert outcome.verdict == (0, True) and len(model.requests) == 3
    assert "`pip install -r requirements.txt` works" in summary(outcome)
    assert outcome.json["files"] == sorted(USES_SHOUT)


@pytest.mark.parametrize("agrees", [True, False])
def test_someone_who_is_there_is_asked_once_before_the_first_write(user, agrees):
    offer_a_wheel(user, "shout", SHOUT)
    model = user.script(planner=writing(*USES_SHOUT, packages=["shout"]), executor=blocks(USES_SHOUT))
    calls_when_asked = []
    result = cli_engineer.run("build it", approve=lambda _: calls_when_asked.append(len(model.requests)) or agrees)
    assert calls_when_asked == [1] and result.verified == agrees and bool(result.files) == agrees


def test_a_plan_that_needs_only_pytest_is_not_stopped(user):
    assert build(user, LOGIC | {"requirements.txt": "pytest>=8\n"}, packages=["pytest"]).verdict == (0, True)
