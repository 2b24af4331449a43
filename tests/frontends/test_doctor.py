"""`doctor` tries what a run will do."""

import pytest
from support.replies import call
from support.service import Reply, error
from support.user import KEY, ROLES

from cli_engineer.proof.app import starting


def able(request):
    if "tools" in request.body and request.turn == 1:
        return call("read_file", path="notes.txt")
    return '{"total": 5}' if "total" in request.last else "OK"


@pytest.fixture
def examine(user, monkeypatch):
    monkeypatch.setattr(starting, "_NAMES_OF_CHROMIUM", ())  # the browser's trial is slow, and has a test of its own
    user.sets(**{f"CLI_ENGINEER_{name.upper()}": None for name in ROLES})

    def run(script, *words):
        user.script(m=script)
        out = user.types("doctor", "-m", "m", "--json", *words)
        return out.code, {
            name: f"{trial['grade']}: {trial['words']}" for name, trial in out.json["trials"]["m"].items()
        }

    return run


def test_doctor_shows_origins_and_whether_each_model_answers(user):
    user.script(planner="OK", executor="OK", reviewer="")
    out = user.types("doctor", "--max-cost", "9", "--json")
    assert out.code == 1 and KEY not in out.out
    assert out.json["settings"]["max_cost"] == {"value": 9, "from": "flag"}
    assert out.json["keys"] == {"OPENAI_API_KEY": "environment"}
    assert "answers" in out.json["models"]["planner"] and "empty" in out.json["models"]["reviewer"]


def test_an_able_model_passes_every_trial(user, examine):
    user.service.pages["/v1/models"] = {"data": [{"id": "m", "max_input_tokens": 150_000}]}
    user.has({"prices.toml": "[cli-engineer.prices]\nm = {input = 3, output = 15}\n"})
    code, trials = examine(able, "-c", "prices.toml")
    assert code == 0 and all(trial.startswith("works") for trial in trials.values())
    assert "150,000 tokens, by its server" in trials["window"] and "$3 in and $15 out" in trials["price"]
    assert trials["route"].endswith("through no proxy")


def test_a_model_that_only_talks_is_doubtful_and_the_remedy_is_named(user, examine):
    code, trials = examine("OK")
    assert code == 0 and trials["tools"].startswith("doubtful") and "text_tools" in trials["tools"]
    assert trials["JSON"].startswith("doubtful") and "  tools (DOUBTFUL): " in user.types("doctor", "-m", "m").out


def test_a_server_that_refuses_a_tools_result_fails(examine):
    code, trials = examine(lambda request: error(400, "bad history") if request.turn > 1 else able(request))
    assert code == 1 and trials["tools"].startswith("fails") and "bad history" in trials["tools"]


@pytest.mark.parametrize(
    "narrow", [error(400, "maximum context length is 4096 tokens"), Reply("OK", usage={"prompt_tokens": 4096})]
)
def test_a_window_that_is_smaller_than_assumed_is_found(examine, narrow):
    code, trials = examine(lambda request: narrow if request.tokens > 4096 else able(request))
    assert code == 1 and "Set --context-window 4096" in trials["window"]


def test_a_missing_price_fails_only_with_a_limit_on_cost(examine):
    assert examine(able)[0] == 0
    code, trials = examine(able, "--max-cost", "2")
    assert code == 1 and 'Set prices."m"' in trials["price"]


def test_doctor_begins_with_what_the_project_needs_and_the_command_for_a_verdict(user, examine):
    compose = "services:\n  db:\n    image: postgres:17\n  # image: mysql\n"
    workflow = "services:\n  cache:\n    image: valkey/valkey\n"
    files = {"requirements.txt": "zzweb==2\n", "test_a.py": "def test_a():\n    import zzweb\n"}
    user.has(files | {"compose.yaml": compose, ".github/workflows/ci.yml": workflow}, git=True)
    user.script(m=able)
    lines = user.types("doctor", "-m", "m", "--allow-port", "6379").out.splitlines()
    assert lines[1:7] == [
        "Suite:   python -m pytest -q",
        "Set-up:  python: to be installed outside the project, with `pip install -r requirements.txt`.",
        "Missing: zzweb==2",
        "Servers: valkey on port 6379, in .github/workflows/ci.yml",
        "         postgres on port 5432, in compose.yaml",
        "Run:     cli-engineer verify --allow-port=6379 --install --service 5432=fresh_postgres",
    ]


def test_settings_at_their_default_are_shown_only_on_request(user, examine):
    user.script(m=able)
    plain, verbose = (user.types("doctor", "-m", "m", "--effort", "low", *words).out for words in ([], ["-v"]))
    assert "effort" in plain and "max_iterations" not in plain and "max_iterations" in verbose
