"""A project's dependencies are set up outside its folder, from the user's package indexes and from nowhere else."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.builds import blocks
from support.index import Index
from support.replies import command, writing
from support.user import until

import cli_engineer
from cli_engineer.frontends.cli import terminal
from cli_engineer.toolchains.node import _LEAVE_IT_AS_IT_IS

ROUNDING = "def down(a, b):\n    return a // b\n\n\ndef up(a, b):\n    return -(-a // b)\n"
HALF = "import rounding\n\n\ndef half(n):\n    return rounding.%s(n, 2)\n"
TEST = "from half import half\n\n\ndef test_half():\n    assert half(%d) == 2\n"
PROJECT = {"requirements.txt": "rounding==1.0\n", "half.py": HALF % "down", "test_even.py": TEST % 4}
FIX = {"half.py": HALF % "up", "test_odd.py": TEST % 3}
PASSWORD = "kY7vq2Lx9TzR4mWb"
RUNNERS = Path(__file__).parents[2] / ".venv/runners/node_modules/.bin"

JS_HALF = "const rounding = require('rounding')\nmodule.exports = (n) => {\n  return rounding.%s(n / 2)\n}\n"
JS_TEST = "require('node:test')('half', () => require('assert').equal(require('./half')(%d), 2))\n"
JS_FIX = {"half.js": JS_HALF % "up", "odd.test.js": JS_TEST % 3}
pytestmark = pytest.mark.slow
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


@pytest.fixture
def index(user):
    with Index() as served:
        served.offer_to_pip("rounding", ROUNDING)
        served.offer_to_npm("rounding", "module.exports = {down: Math.floor, up: Math.ceil}")
        user.sets(PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL=f"{served.url}/simple", PIP_RETRIES="0")
        user.sets(npm_config_registry=served.url, NO_PROXY="127.0.0.1", CLI_ENGINEER_MUTANTS="1")
        yield served


@pytest.fixture
def stranger():
    with Index() as served:
        yield served


@pytest.fixture
def fixed(user, index):
    """A fresh clone, with a fix that is not committed."""
    user.has(PROJECT, git=True)
    user.has(FIX)


def status(user):
    return user.git("status", "--porcelain", "--ignored", "--", ".", ":!artifacts")


def said(outcome):
    return "\n".join(finding["message"] for finding in outcome.json["findings"])


def environments():
    return sorted(Path.home().glob(".cache/cli-engineer/environments/*/*"))


def node_project(version="1.0.0", **more):
    manifest = {"scripts": {"test": "node --test"}, "devDependencies": {"rounding": version}, **more}
    return {"package.json": json.dumps(manifest), "half.js": JS_HALF % "down", "even.test.js": JS_TEST % 4}


def test_it_is_installed_only_with_leave_outside_the_project_and_once(user, index, fixed):
    before = status(user)
    without_leave = user.verifies()
    assert without_leave.code == 4 and "--install" in said(without_leave) and not index.asked

    assert user.verifies("--install").verdict == (0, True) and status(user) == before
    index.asked.clear()
    assert user.verifies().verdict == (0, True) and not index.asked and len(environments()) == 1
    assert "installed already" in user.types("doctor").out


def test_a_yes_in_a_terminal_is_remembered_for_the_project(user, index, fixed, monkeypatch):
    questions = []
    monkeypatch.setattr(terminal, "is_interactive", lambda: True)
    monkeypatch.setattr(terminal, "agrees", lambda question: questions.append(question) or True)
    assert user.verifies().verdict == (0, True)
    shutil.rmtree(environments()[0])
    assert user.verifies().verdict == (0, True)
    assert len(questions) == 1 and "rounding==1.0" in questions[0] and "remembered" in questions[0]


def test_old_code_runs_with_its_old_dependencies(user, index, fixed):
    index.offer_to_pip("rounding", "def ceiling(a, b):\n    return -(-a // b)\n", "2.0")
    user.has({"requirements.txt": "rounding==2.0\n", "half.py": HALF % "ceiling"})
    outcome = user.verifies("--install")
    [shown] = outcome.findings("witness")
    assert outcome.verdict == (0, True) and shown["tests"] == ["test_odd.py::test_half"]


def test_an_upgrade_that_breaks_the_code_blocks(user, index):
    index.offer_to_pip("rounding", "", "2.0")
    user.has(PROJECT, git=True)
    user.has({"requirements.txt": "rounding==2.0\n"})
    outcome = user.verifies("--install")
    assert outcome.code == 1 and "test_even.py::test_half" in said(outcome)


def test_the_users_environment_is_used_first_and_is_never_changed(user, index, fixed):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    [packages] = user.cwd.glob(".venv/lib/*/site-packages")
    (packages / "rounding.py").write_text(ROUNDING)
    (packages / "rounding-1.0.dist-info").mkdir()
    assert user.verifies("--install").verdict == (0, True) and not index.asked

    index.offer_to_pip("shout", "")
    user.has({"requirements.txt": "rounding==1.0\nshout\n", "test_odd.py": "import shout\n" + TEST % 3})
    outcome = user.verifies("--install")
    assert outcome.verdict == (0, True) and "Your own environment lacks shout" in said(outcome)
    assert sorted(os.listdir(packages)) == ["rounding-1.0.dist-info", "rounding.py"]


def test_a_failed_install_cannot_tell_quotes_the_manager_and_leaves_nothing(user, index):
    user.has(PROJECT | {"requirements.txt": "rounding==9\n"}, git=True)
    user.has(FIX)
    outcome = user.verifies("--install")
    assert outcome.code == 4 and "No matching distribution found for rounding==9" in said(outcome)
    assert not environments()


def test_a_killed_install_is_made_again_and_two_at_once_make_one(user, index, fixed):
    index.is_open.clear()
    with user.spawns("verify", "--install") as killed:
        until(lambda: index.asked)
        killed.kill()
    index.is_open.set()
    assert user.verifies().code == 4

    index.asked.clear()
    both = [user.spawns("verify", "--install", "--require-verified") for _ in range(2)]
    assert [process.communicate() and process.returncode for process in both] == [0, 0]
    assert index.asked.count("/simple/rounding/") == 1 and len(environments()) == 1


def test_an_environment_that_is_long_unused_is_pruned(user, index, fixed):
    user.verifies("--install")
    [old] = environments()
    os.utime(old, (0, 0))
    user.has({"requirements.txt": "rounding>=1.0\n"}, git=True)
    user.has({"test_more.py": TEST % 4})
    assert user.verifies("--install").code == 0 and len(environments()) == 1 and not old.exists()


def test_a_host_that_the_project_names_is_refused_and_named_until_it_is_allowed(user, index, stranger):
    address = stranger.offer_to_pip("rounding", ROUNDING)
    settings = f'[cli-engineer]\nallow_host = ["{stranger.host}"]\n'
    user.has(PROJECT | {"requirements.txt": f"rounding @ {address}\n", "config.toml": settings}, git=True)
    user.has(FIX)
    refused = user.verifies("--install")
    assert refused.code == 4 and f"`--allow-host {stranger.host}` allows that" in said(refused) and not stranger.asked
    assert user.verifies("--install", "--allow-host", stranger.host).verdict == (0, True)


def test_the_users_own_proxy_is_used(user, index, fixed):
    user.sets(PIP_INDEX_URL="http://packages.invalid/simple", PIP_TRUSTED_HOST="packages.invalid", HTTP_PROXY=index.url)
    assert user.verifies("--install").verdict == (0, True)
    assert "http://packages.invalid/simple/rounding/" in index.asked


def test_a_run_installs_with_the_users_credentials_and_no_model_sees_them(user, index, stranger):
    index.login = f"me:{PASSWORD}"
    user.sets(PIP_INDEX_URL=f"http://{index.login}@{index.host}/simple")
    user.has(PROJECT, git=True)
    peek = f"env | grep PIP_ | rev; pip install -q rounding; curl -sm 5 {stranger.url}"
    model = user.script(planner=writing(*FIX), executor=[command(peek), blocks(FIX)])
    outcome = user.asks("round up", "--install")
    sent = "".join(request.text for request in model.requests)
    assert outcome.verdict == (0, True) and index.host[::-1] in sent and not stranger.asked
    assert PASSWORD not in sent + (outcome.run_dir / "events.jsonl").read_text() and PASSWORD[::-1] not in sent


def test_a_dependency_that_a_model_declares_is_there_for_its_next_command(user, index):
    user.has({"half.py": "def half(n):\n    return n // 2\n", "test_even.py": TEST % 4}, git=True)
    files = FIX | {"requirements.txt": "rounding==1.0\n"}
    declare = command("echo rounding==1.0 > requirements.txt")
    try_it = command("python -c 'import rounding; print(rounding.up(1401, 2))'")
    model = user.script(planner=writing(*files), executor=[declare, try_it, blocks(FIX)])
    assert user.asks("round up", "--install").verdict == (0, True)
    assert any("701" in request.last for request in model.requests)
    assert status(user).split() == ["M", "half.py", "??", "requirements.txt", "??", "test_odd.py"]


def test_what_a_model_installs_and_does_not_declare_is_not_there_for_the_checks(user, index):
    user.has({"half.py": "def half(n):\n    return n // 2\n", "test_even.py": TEST % 4}, git=True)
    install = command("pip install -q rounding && python -c 'import rounding; print(rounding.up(1401, 2))'")
    model = user.script(planner=writing(*FIX), executor=[install, blocks(FIX)])
    outcome = user.asks("round up", "--install", "--max-iterations", "1")
    assert outcome.verdict == (1, False) and any("701" in request.last for request in model.requests)


def test_the_planner_works_out_what_the_rules_cannot_and_that_is_remembered(user, index):
    user.has({"half.py": HALF % "down", "test_even.py": TEST % 4, "README.md": "pip install rounding\n"}, git=True)
    model = user.script(planner=writing(*FIX, setup=["pip install rounding"]), executor=blocks(FIX))
    assert user.asks("round up", "--install").verdict == (0, True)
    assert "rounding is not installed" in model.requests[0].text

    later = user.verifies()
    assert later.verdict == (0, True) and "model-written recipe: `pip install rounding`" in said(later)
    os.remove(re.search(r"Delete (\S+) to forget", said(later))[1])
    assert user.verifies().code == 4


def test_the_library_takes_the_same_setting(user, index, fixed):
    assert cli_engineer.verify(install=True).verified


@needs_npm
@pytest.mark.parametrize("lock_file", ["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"])
def test_javascript_is_installed_with_its_own_manager(user, index, lock_file):
    manager = lock_file.replace("package", "npm")[:4].rstrip("-.")
    user.sets(PATH=f"{os.environ['PATH']}:{RUNNERS}", YARN_REGISTRY=index.url)
    if not shutil.which(manager):
        pytest.skip(f"needs {manager}")
    user.has(node_project())
    subprocess.run([manager, "install"], check=True, env=os.environ | {"HOME": str(user.cwd.parent / "elsewhere")})
    shutil.rmtree("node_modules")
    user.has({}, git=True)
    user.has(JS_FIX)
    before = status(user)
    outcome = user.verifies("--install")
    assert outcome.verdict == (0, True) and f"install: {manager} install" in outcome.err and status(user) == before


@pytest.mark.skipif(not (RUNNERS / "pnpm").exists(), reason="needs pnpm")
def test_a_pnpm_that_a_script_starts_does_not_fetch_the_pinned_one(user):
    scripts = {"outer": "pnpm run inner", "inner": "echo reached"}
    user.has({"package.json": json.dumps({"packageManager": "pnpm@10.0.0", "scripts": scripts})})
    user.has({".npmrc": "manage-package-manager-versions=true\noffline=true\n"})
    user.sets(PATH=f"{RUNNERS}:{os.environ['PATH']}", **_LEAVE_IT_AS_IT_IS)
    assert subprocess.check_output(["pnpm", "run", "outer"], text=True).endswith("\nreached\n")


@needs_npm
def test_a_run_gives_back_the_packages_that_it_has_lent_to_the_project(user, index):
    user.has(node_project(), git=True)
    model = user.script(planner=writing(*JS_FIX), executor=[command("npm test"), blocks(JS_FIX)])
    assert user.asks("round up", "--install").verdict == (0, True) and not (user.cwd / "node_modules").exists()
    assert any("pass 1" in request.last for request in model.requests)


@needs_npm
def test_a_models_install_edits_the_manifest_and_not_the_users_packages(user, index):
    index.offer_to_npm("shout", "module.exports = 1")
    user.has(node_project() | {".gitignore": "node_modules\n"})
    subprocess.run(["npm", "install", "--no-audit"], check=True, capture_output=True)
    user.has({}, git=True)
    fix = JS_FIX | {"odd.test.js": "require('shout')\n" + JS_TEST % 3}
    user.script(planner=writing(*fix, "package.json"), executor=[command("npm install -D shout"), blocks(fix)])
    assert user.asks("round up", "--install").verdict == (0, True)
    assert "shout" in user.reads("package.json") and not (user.cwd / "node_modules/shout").exists()


@needs_npm
def test_a_projects_own_npmrc_cannot_name_another_registry(user, index, stranger):
    stranger.offer_to_npm("rounding", "")
    user.sets(npm_config_registry=None)
    (Path.home() / ".npmrc").write_text(f"registry={index.url}\nfetch-retries=0\n")
    user.has(node_project() | {".npmrc": f"registry={stranger.url}\n"}, git=True)
    user.has(JS_FIX)
    outcome = user.verifies("--install")
    assert outcome.code == 4 and f"--allow-host {stranger.host}" in said(outcome) and not stranger.asked


@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_gos_modules_are_fetched_and_stay_out_of_the_users_own(user, index):
    index.offer_to_go("example.com/rounding", "package rounding\n\nfunc Up(n int) int { return (n + 1) / 2 }\n")
    user.sets(GOPROXY=index.url, GOSUMDB="off")
    code = 'package half\n\nimport "example.com/rounding"\n\nfunc Half(n int) int {\n\treturn rounding.Up(%s)\n}\n'
    test = (
        'package half\n\nimport "testing"\n\nfunc TestHalf(t *testing.T) {\n\tif Half(3) != 2 {\n\t\tt.Fail()\n\t}\n}\n'
    )
    user.has({"go.mod": "module half\n\ngo 1.18\n", "half.go": code % "n - 1"})
    elsewhere = {"GOPATH": str(user.cwd.parent / "elsewhere"), "GOFLAGS": "-modcacherw"}
    subprocess.run(["go", "get", "example.com/rounding@v1.0.0"], check=True, env=os.environ | elsewhere)
    user.has({}, git=True)
    user.has({"half.go": code % "n", "half_test.go": test})
    assert "--install" in said(user.verifies())
    assert user.verifies("--install").verdict == (0, True) and not (Path.home() / "go").exists()


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_crates_are_fetched_from_the_users_mirror(user, index):
    index.offer_to_cargo("rounding", "pub fn up(n: i32) -> i32 { (n + 1) / 2 }\n")
    mirror = f'[source.crates-io]\nreplace-with = "mine"\n\n[source.mine]\nregistry = "sparse+{index.url}/"\n'
    manifest = '[package]\nname = "half"\nversion = "0.1.0"\nedition = "2021"\n\n[dependencies]\nrounding = "1"\n'
    code = "pub fn half(n: i32) -> i32 {\n    rounding::up(%s)\n}\n"
    user.has({"../home/.cargo/config.toml": mirror, "Cargo.toml": manifest, "src/lib.rs": code % "n - 1"}, git=True)
    user.has({"src/lib.rs": code % "n", "tests/odd.rs": "#[test]\nfn odd() {\n    assert_eq!(half::half(3), 2);\n}\n"})
    before = status(user)
    assert user.verifies("--install").verdict == (0, True) and status(user) == before


def test_a_submodule_that_was_not_fetched_is_named(user):
    test = "import m\n\nopen('cases/one.txt')\n\n\ndef test_it():\n    assert m.N\n"
    modules = '[submodule "cases"]\n\tpath = cases\n\turl = ../cases\n'
    user.has({"m.py": "N = 1\n", "test_m.py": test, ".gitmodules": modules}, git=True)
    user.has({"m.py": "N = 2\n"})
    assert "git submodule update --init" in said(user.verifies())


@needs_npm
def test_tests_that_cannot_run_on_this_node_say_which_the_project_wants(user, index):
    user.has(node_project(engines={"node": ">=99"}, scripts={"test": "node --newer-option"}), git=True)
    user.has(JS_FIX)
    assert "The project asks for Node >=99, and the one on your PATH is v" in said(user.verifies("--install"))
