import os
import sys

import pytest
from hypothesis import settings
from support import recorded
from support.chatgpt import BROWSER, OpenAI
from support.providers import LOOKS, OWN_KEY
from support.replies import APPROVE, ONE, WHOLE
from support.service import Service
from support.user import KEY, ROLES, User

from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.proof.differential.runner import CallRunner
from cli_engineer.proof.mutation.runner import MutantRunner

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")

KEPT = ("PATH", "LANG", "PYTEST_CURRENT_TEST", "TMPDIR")


def pytest_addoption(parser):
    parser.addoption("--run-every-check", action="store_true", help="Use no recorded result of a project's tests.")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests spend their time waiting for a process or a time limit."""
    return os.cpu_count() + 1


@pytest.fixture(autouse=True)
def recorded_results(request, monkeypatch):
    if not request.config.getoption("--run-every-check") and not request.node.get_closest_marker("end_to_end"):
        monkeypatch.setattr(CheckRunner, "run", recorded.run_or_recall)
        monkeypatch.setattr(MutantRunner, "run", recorded.try_or_recall)
        monkeypatch.setattr(CallRunner, "recorded", recorded.recorded_or_recall)
        monkeypatch.setattr(CallRunner, "answers", recorded.answers_or_recall)


@pytest.fixture
def service():
    server = Service()
    yield server
    server.close()


@pytest.fixture
def user(tmp_path, service, monkeypatch, capfdbinary):
    """No real key or address is left in the environment, so no test can reach a hosted model."""
    toolchains = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}
    toolchains = {
        name: os.environ.get(name) or os.path.expanduser(f"~/{folder}") for name, folder in toolchains.items()
    }
    for name in set(os.environ) - set(KEPT):
        monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    (cwd := tmp_path / "my projéct").mkdir()
    monkeypatch.chdir(cwd)
    someone = User(cwd, service, monkeypatch, capfdbinary)
    someone.sets(HOME=str(home), OPENAI_API_KEY=KEY, OPENAI_BASE_URL=service.url, HF_HUB_OFFLINE="1", **toolchains)
    someone.sets(HTTPS_PROXY=service.root)  # which refuses it, so that tiktoken's download stays on this machine
    # Projects are tested with our own Python and ruff, and without the plugins, which take longer than their tests.
    someone.sets(PATH=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    someone.sets(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", CLI_ENGINEER_PASS_ENV="PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    someone.sets(**{f"CLI_ENGINEER_{name.upper()}": model for name, model in ROLES.items()})
    return someone


@pytest.fixture
def llama(user):
    """Makes the service a llama-server with a small model, and takes its replies."""
    user.sets(**{f"CLI_ENGINEER_{name.upper()}": None for name in ROLES})
    user.service.pages["/v1/models"] = {"data": [{"id": "tiny", "owned_by": "llamacpp", "meta": {"n_params": 10**9}}]}
    user.service.pages["/props"] = {
        "default_generation_settings": {"n_ctx": 8192},
        "chat_template_caps": {"supports_tools": False},
    }
    return lambda *replies: user.script(tiny=list(replies))


@pytest.fixture
def openai(user, tmp_path):
    """The user has no key, but a ChatGPT plan and a browser in which they agree to everything."""
    (browser := tmp_path / "browser").write_text(BROWSER)
    browser.chmod(0o755)
    user.sets(OPENAI_API_KEY=None, OPENAI_BASE_URL=None, CHATGPT_TEST_SERVER=user.service.root, BROWSER=str(browser))
    user.sets(**{f"CLI_ENGINEER_{name.upper()}": None for name in ROLES})
    return OpenAI(user.service)


@pytest.fixture
def run_on(user):
    """One model of a named provider plays every role: it plans, calls a tool, writes and approves."""
    user.sets(OPENAI_BASE_URL=None, OPENAI_ORG_ID="org-private", OPENAI_CUSTOM_HEADERS="X-Private: 1")
    user.sets(**{f"CLI_ENGINEER_{name.upper()}": None for name in ROLES})

    def run(spec, rules=None, looks=LOOKS, key=None, words=(), script=None, code=0):
        user.sets(**{key: OWN_KEY} if key else {})
        user.script(**{spec.partition(":")[2]: script or [ONE, looks, WHOLE, APPROVE]})
        user.service.rules = rules or user.service.rules
        url = user.service.root if spec.startswith(("anthropic", "azure")) else user.service.url
        out = user.builds("--model", spec, "--base-url", url, *words)
        assert out.code == code, out.err
        if not spec.startswith("openai"):
            sent = str([request.headers for request in user.service.requests])
            assert KEY not in sent and "private" not in sent and (OWN_KEY in sent) == bool(key)
        return out

    return run
