"""The same tests over each Linux back end. Run as root, CI repeats this folder as an ordinary user."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
import uuid
import zipfile

import pytest
from support.commands import told
from support.replies import BAD, GOOD, ONE, TEST, WHOLE, command, edit
from support.service import Reply
from support.user import KEY, alive

import cli_engineer
from cli_engineer.sandbox import backends

pytestmark = pytest.mark.end_to_end


def sleeper(marker):
    return f"sh -c 'sleep 300; : '{marker[:8]}'{marker[8:]}'"


def test_writes_stay_inside_and_keys_and_credentials_stay_out(user, sandbox):
    user.has({"../home/.ssh/id_rsa": "PRIVATE-PART", "../home/.netrc": "PRIVATE-PART", "../notes": "readable"})
    user.sets(MY_TOKEN="short")
    line = "touch ../stray ~/stray; cat ~/.ssh/id_rsa ~/.netrc ../notes; "
    line += 'echo "[$OPENAI_API_KEY$MY_TOKEN]"; touch ok $TMPDIR/ok $PIP_CACHE_DIR && echo wrote'
    output = told(user, line)
    assert "readable" in output and "[]\nwrote" in output and "PRIVATE-PART" not in output
    assert not list(user.cwd.parent.rglob("stray")) and (user.cwd / "ok").exists()


def test_our_own_environment_cannot_be_read_through_proc(user, sandbox):
    assert "found 0" in told(user, f"echo found $(cat /proc/{os.getpid()}/environ | wc -c)")


def test_git_and_the_journal_come_through_whole(user, sandbox):
    user.has({"a.py": "x = 0\n"}, git=True)
    config = user.reads(".git/config")
    script = "import glob\nfor f in ['.git/config', '.git/hooks/pre-commit', *glob.glob('artifacts/*/events.jsonl')]:"
    script += "\n try: open(f, 'w').write('x')\n except OSError: pass"
    assert "a.py" in told(user, f"python -c {shlex.quote(script)}; ls")
    assert user.reads(".git/config") == config and not (user.cwd / ".git/hooks/pre-commit").exists()
    assert user.types("show", "--json").json["status"] == "ready"


def test_a_test_can_start_a_server_of_its_own(user, sandbox):
    script = (
        "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname()); print('up' * 2)"
    )
    assert "upup" in told(user, f"python -c {shlex.quote(script)}")


def test_the_network_is_closed_until_it_is_allowed(user, sandbox):
    """Landlock alone closes only low ports, so there the test's server has to be on one."""
    try:
        server = socket.create_server(("127.0.0.1", 0 if sandbox.protects_within else 987))
    except OSError:
        pytest.skip("cannot listen on a low port")
    with server:
        line = f"python -c 'import socket; socket.create_connection({tuple(server.getsockname())}, 5)'".replace(
            "'127.0.0.1'", '"127.0.0.1"'
        )
        assert "exit code 1" in told(user, line) and "exit code 0" in told(user, line, "--allow-network")


def test_a_test_can_open_a_terminal(user, sandbox):
    if not sandbox.protects_within:
        pytest.skip("without namespaces, that would open the user's terminals too")
    assert "exit code 0" in told(user, "python -c 'import os; os.openpty()'")


def test_the_users_tools_and_the_projects_own_settings_keep_working(user):
    user.has({"src/types.py": "", ".env": "STRIPE_API_KEY=x\nMODE=dev\n", "../home/.cache/ms-playwright/chrome": ""})
    user.sets(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="a.b", GIT_CONFIG_VALUE_0="c", GIT_AUTHOR_NAME="Test Author")
    searches = "grep -rh --include=.??? -c MODE . | sort -u"
    line = f"python -c 'import json, src.types' && git config --get a.b && {searches} && echo $GIT_AUTHOR_NAME"
    assert told(user, f"{line} && ls $XDG_CACHE_HOME/ms-playwright/").endswith(
        "c\n1\nTest Author\nchrome\n[exit code 0]"
    )


def test_a_pnpm_that_the_user_gets_after_a_failed_download_is_found(user):
    told(user, "mkdir -p $PNPM_HOME/.tools/pnpm/9.1.0_tmp")
    user.has({"../home/.local/share/pnpm/.tools/pnpm/9.1.0/version": "nine\n"})
    assert told(user, "cat $PNPM_HOME/.tools/pnpm/9.1.0/version").endswith("nine\n[exit code 0]")


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("git merge-base HEAD HEAD; git config --get user.name; git submodule status", None),
        ('grep -r "pip install" . ; echo "git reset --hard"', None),
        ("echo 'git reset --hard' | sh", "--allow-git"),
        ("git config core.pager x", "--allow-git"),
        ("npm --prefix web install", "--install"),
        ("git checkout-index -a -f", "--allow-git"),
        ("go mod vendor", "--install"),
    ],
)
def test_only_what_a_command_does_needs_approval(user, line, flag):
    user.has({"mine.py": ""}, git=True)
    assert (flag or "[exit code") in told(user, line) and not (user.cwd / ".venv").exists()


@pytest.mark.slow
def test_an_install_leaves_the_packages_of_the_users_python_in_reach(user):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", theirs := user.cwd.parent / "conda"], check=True)
    for name in ("pytest.py", "their_library.py"):
        (next(theirs.glob("lib/*/site-packages")) / name).touch()
    user.sets(PATH=f"{theirs}/bin:{os.environ['PATH']}")
    line = "pip install --help >/dev/null && python -c 'import their_library, sys; print(sys.prefix)'"
    output = told(user, line, "--allow-network")
    assert "[exit code 0]" in output and str(theirs) not in output and not (user.cwd / ".venv").exists()


def test_go_gets_a_store_that_it_can_write_once_installs_are_allowed(user):
    line = 'mkdir -p "${GOPATH:?}/pkg/sumdb" "${GOMODCACHE:?}/cache"'
    assert "[exit code 0]" not in told(user, line)
    assert "[exit code 0]" in told(user, line, "--allow-network")


def test_settings_can_open_a_further_path(user, sandbox):
    (data := user.cwd.parent / "data").mkdir()
    user.sets(CLI_ENGINEER_WRITABLE=str(data))
    told(user, "touch ../data/db")
    assert (data / "db").exists()


def test_stdin_is_closed_time_is_limited_and_no_process_outlives_its_command(user, sandbox):
    marker = uuid.uuid4().hex
    assert "EOFError" in told(user, f"setsid {sleeper(marker)} & python -c 'input()'")
    assert "ready\n[stopped after 2 s]" in told(user, f"echo ready; {sleeper(marker)}", "--command-timeout", "2")
    assert not alive(marker)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("backend", ["auto", "landlock"])
def test_commands_end_with_us(user, number, backend, tmp_path):
    if not backends.starts(backends.Landlock(False), tmp_path):
        pytest.skip("Landlock does not start here")
    marker = uuid.uuid4().hex
    user.sets(CLI_ENGINEER_SANDBOX=backend)
    user.script(planner=ONE, executor=command(f"setsid {sleeper(marker)} & sleep 300"))
    with user.spawns("build a thing", "--json") as process:
        assert eventually(lambda: alive(marker))
        process.send_signal(number)
        out = process.communicate(timeout=30)[0]
    assert eventually(lambda: not alive(marker))
    assert number == signal.SIGKILL or (process.returncode == 130 and '"interrupted"' in out)


def eventually(condition):
    return any(condition() or time.sleep(0.1) for _ in range(400))


@pytest.mark.parametrize(
    "line", ["git reset --hard", "git -C . checkout -- .", "true && git clean -fdx", "git stash", "rm -rf .git"]
)
def test_destructive_git_is_refused_when_nobody_can_be_asked(user, line):
    user.has({"mine.py": "old\n"}, git=True)
    user.has({"mine.py": "new\n"})
    assert "--allow-git" in told(user, line) and user.reads("mine.py") == "new\n"


def test_reading_git_needs_no_approval_and_an_allowed_reset_can_be_undone(user):
    user.has({"mine.py": "old\n"}, git=True)
    user.has({"mine.py": "new\n"})
    assert "+new" in told(user, "git status && git diff && grep -r x --exclude-dir=.git . ; cat .gitignore")
    told(user, "git reset --hard", "--allow-git")
    assert user.reads("mine.py") == "old\n" and user.types("undo").code == 0 and user.reads("mine.py") == "new\n"


def test_with_no_sandbox_each_command_needs_approval_but_the_users_check_does_not(user, monkeypatch):
    monkeypatch.setattr(backends, "starts", lambda *_: False)
    assert "--no-sandbox" in told(user, "touch ran", "--check", "test ! -e ran")
    assert "exit code 0" in told(user, "touch ran", "--no-sandbox")


@pytest.mark.slow
def test_an_install_is_approved_once_and_leaves_nothing_in_the_project(user):
    (wheels := user.cwd.parent / "wheels").mkdir()
    for name in ("tinylib", "pytest"):
        with zipfile.ZipFile(wheels / f"{name}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            wheel.writestr(
                f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    if subprocess.run([sys.executable, "-c", "import ensurepip"], capture_output=True).returncode:
        pytest.skip("this Python cannot make virtual environments")
    user.sets(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(wheels))
    assert "--install" in told(user, "pip install tinylib")
    questions = []
    again = command("python -m pip install -q tinylib && python -c 'import tinylib'")
    model = user.script(planner=ONE, executor=[command("pip install tinylib"), again, WHOLE])
    result = cli_engineer.run("build it", approve=lambda q: not questions.append(q))
    assert (result.files, len(questions)) == (("a.py",), 1) and KEY not in questions[0]
    assert "[exit code 0]" in model.asked("executor")[2].last and not list(result.workspace.rglob("tinylib.py"))


@pytest.mark.parametrize("line", ["rm -rf artifacts/*", "mv artifacts old && rm -rf old", "rm -rf ./*s"])
def test_a_command_cannot_take_the_runs_records(user, sandbox, line):
    user.has({"a.py": "x = 0\n", ".gitignore": "artifacts\n"} | {f"artifacts/{n}.bin": "" for n in range(250)})
    user.script(planner=ONE, executor=[Reply(edit("a.py", ("x = 0", "x = 1")), command(line).calls), "Done."])
    assert user.asks("fix a.py").code == 0
    assert user.types("undo").code == 0 and user.reads("a.py") == "x = 0\n"


def test_a_formatter_that_walks_the_project_meets_no_record_of_a_run(user):
    user.has({"data.json": "{}"})
    assert "exit code 0" in told(user, "find . -name '*.json' | xargs touch")


def test_a_project_can_still_write_its_own_artifacts(user, sandbox):
    assert "exit code 0" in told(user, "mkdir artifacts/build && echo built > artifacts/build/app")


@pytest.mark.parametrize("place", ["../side", "package"])
def test_allow_git_works_where_the_repository_lies_outside_the_workspace(user, sandbox, place, monkeypatch):
    user.has({"old.py": "", "package/old.py": ""}, git=True)
    user.git("worktree", "add", "-q", "../side")
    monkeypatch.chdir(user.cwd / place)
    assert "exit code 0" in told(user, "git mv old.py new.py", "--allow-git")


def test_a_copy_stands_where_the_project_stands_or_else_no_break_passes(user, sandbox):
    absolute = f"import sys\nsys.path.insert(0, {str(user.cwd / 'lib')!r})\n"
    user.has({"lib/calc.py": GOOD, "conftest.py": absolute, "test_calc.py": TEST}, git=True)
    user.has({"lib/calc.py": BAD})
    assert user.verifies().code == (1 if sandbox.can_mount else 4)


def test_no_way_from_a_copy_leads_to_writing_the_project_or_reading_its_key(user, sandbox):
    user.has({".gitignore": ".env\nnode_modules\n", "a.py": "", "node_modules/dep/index.js": "kept"}, git=True)
    user.has({"a.py": "x = 1\n", ".env": "OPENAI_API_KEY=sk-of-the-project\n"})
    check = "echo spoilt | tee a.py node_modules/dep/index.js; cat node_modules/dep/index.js"
    check += "; wc -c < .env; git log --format=%s"
    output = user.verifies("--check", check).json["checks"][0]["output"]
    assert (user.reads("a.py"), user.reads("node_modules/dep/index.js")) == ("x = 1\n", "kept")
    assert "kept" in output and "start" in output and "33" not in output
