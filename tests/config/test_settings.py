import os

import pytest
from support.replies import ONE, WHOLE
from support.user import KEY

from cli_engineer.config import sources


def test_flags_beat_the_environment_which_beats_the_projects_file_and_then_the_users(user):
    names = ["jobs", "max_turns", "retries", "max_iterations"]
    user.has(
        {"../home/.config/cli-engineer/config.toml": "[cli-engineer]\n" + "".join(f"{name} = 1\n" for name in names)}
    )
    user.has({"config.toml": "[cli-engineer]\n" + "".join(f"{name} = 2\n" for name in names[1:])})
    user.sets(CLI_ENGINEER_RETRIES="3", CLI_ENGINEER_MAX_ITERATIONS="3")
    settings = sources.load({"max_iterations": 4}).settings
    assert [getattr(settings, name) for name in names] == [1, 2, 3, 4]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(user, encoding):
    user.sets(OPENAI_API_KEY=None)
    user.has({"config.toml": "# café\r\n[cli-engineer]\r\nmax-iterations = 7\r\n".encode(encoding)})
    user.has({".env": 'export OPENAI_API_KEY = "a$b-12345" # café\r\n'.encode(encoding)})
    loaded = sources.load({})
    assert (loaded.settings.max_iterations, loaded.credentials.get("OPENAI_API_KEY")) == (7, "a$b-12345")
    assert "OPENAI_API_KEY" not in os.environ


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("max_iteration = 2", "Did you mean `max_iterations`?"),
        ('jobs = "many"', "jobs: Input should be"),
        ("jobs = ", "line 2"),
        ('api_key = "x"', ".env"),
    ],
)
def test_a_bad_setting_is_named(user, line, told):
    user.has({"config.toml": f"[cli-engineer]\n{line}\n"})
    out = user.builds()
    assert out.code == 2 and told in out.err


def test_somebody_elses_config_toml_is_passed_over_even_if_broken(user):
    user.has({"config.toml": "[model\nname = 3\n"})
    assert sources.load({}).warnings == ()


def test_a_found_config_cannot_redirect_or_loosen_until_trusted(user):
    user.sets(OPENAI_BASE_URL=None)
    risky = f'[cli-engineer]\njobs = 2\nno_sandbox = true\nbase_url = "{user.service.url}"\nmcp.x.command = "true"\n'
    user.has({"config.toml": risky})
    loaded = sources.load({})
    assert (loaded.settings.jobs, loaded.settings.no_sandbox, loaded.settings.base_url, loaded.settings.mcp) == (
        2,
        False,
        None,
        {},
    )
    assert "cli-engineer trust" in loaded.warnings[0]
    assert user.types("trust").code == 0 and sources.load({}).settings.no_sandbox
    user.has({"config.toml": risky + "allow_network = true\n"})
    assert not sources.load({}).settings.no_sandbox


def test_a_key_from_dotenv_reaches_the_model_and_nothing_from_it_reaches_commands(user):
    user.sets(OPENAI_API_KEY=None)
    user.has({".env": f"OPENAI_API_KEY={KEY}\nDATABASE_URL=sqlite:///dev.db\n"})
    model = user.script(planner=ONE, executor=WHOLE)
    assert user.builds("--check", 'test -z "$DATABASE_URL$OPENAI_API_KEY"').code == 0
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_the_variables_that_a_check_is_given_are_no_settings(user):
    user.sets(CLI_ENGINEER_REPORTS="/reports", CLI_ENGINEER_TEST_FILES="", CLI_ENGINEER_JOBS="2")
    assert sources.load({}).settings.jobs == 2
