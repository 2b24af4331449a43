"""Which provider, address and key a model's name leads to."""

import json
from pathlib import Path

import pytest
from support.providers import OWN_KEY
from support.replies import APPROVE, ONE, WHOLE, command
from support.service import Reply, Service, error
from support.user import KEY, ROLES

from cli_engineer import UsageError
from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import Price, Settings
from cli_engineer.core.records.messages import Usage
from cli_engineer.core.secrets import MODEL_KEY
from cli_engineer.models.budget import Pricing
from cli_engineer.models.endpoints import choose_endpoint
from cli_engineer.models.providers import PROVIDERS, Endpoint

OPENAI = {"OPENAI_API_KEY": "o"}
GATEWAY = {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}


def chosen(spec, environment, dotenv=None):
    return choose_endpoint(spec, Settings(model=spec), Credentials(environment, dotenv or {}))


@pytest.mark.parametrize(
    ("spec", "environment", "dotenv", "name", "key"),
    [
        (None, {}, {}, "local:", None),
        (None, OPENAI, {}, "openai:gpt-6.2-sol", "o"),
        (None, {}, {"GEMINI_API_KEY": "g"}, "gemini:gemini-3.8-flash", "g"),
        (None, {"GOOGLE_API_KEY": "g"}, {}, "gemini:gemini-3.8-flash", "g"),
        (None, {"GOOGLE_API_KEY": "maps"}, {"DEEPSEEK_API_KEY": "d"}, "deepseek:deepseek-v4-pro", "d"),
        (None, {"ANTHROPIC_API_KEY": "a"}, OPENAI, "anthropic:claude-sonnet-5-6", "a"),
        (None, {"MISTRAL_API_KEY": "m"}, {}, "mistral:mistral-medium-3-5", "m"),
        ("claude-opus-5-6", OPENAI | {"ANTHROPIC_API_KEY": "a"}, {}, "anthropic:claude-opus-5-6", "a"),
        ("grok-4.7", OPENAI | {"XAI_API_KEY": "x"}, {}, "xai:grok-4.7", "x"),
        ("qwen:7b", GATEWAY | {"ANTHROPIC_API_KEY": "a"}, {}, "qwen:7b", None),
        ("mistral:7b", GATEWAY, {}, "mistral:7b", None),
        ("mistral", GATEWAY, {}, "mistral", None),
        (None, OPENAI | {"OPENAI_BASE_URL": PROVIDERS["openai"].url}, {}, "openai:gpt-6.2-sol", "o"),
        (None, OPENAI | {"OPENAI_BASE_URL": "https://eu.api.openai.com/v1/"}, {}, "openai:gpt-6.2-sol", "o"),
        ("gpt-6-luna", OPENAI, GATEWAY, "openai:gpt-6-luna", "o"),
        ("gpt-oss:20b", OPENAI, {}, "ollama:gpt-oss:20b", None),
        ("deepseek-r1:7b", {"DEEPSEEK_API_KEY": "d"}, {}, "ollama:deepseek-r1:7b", None),
        ("mistral:latest", {"MISTRAL_API_KEY": "m"}, {}, "ollama:mistral:latest", None),
        ("lmstudio:qwen", OPENAI, {}, "lmstudio:qwen", None),
        ("ft:gpt-5:org::id", OPENAI, {}, "openai:ft:gpt-5:org::id", "o"),
        ("qwen/qwen3:free", {"OPENROUTER_API_KEY": "r"}, {}, "openrouter:qwen/qwen3:free", "r"),
    ],
)
def test_a_model_is_chosen_by_its_name_and_the_keys_at_hand(spec, environment, dotenv, name, key):
    endpoint = chosen(spec, environment, dotenv)
    assert (str(endpoint), endpoint.key) == (name, key)
    assert "127.0.0.1" not in endpoint.url or "OPENAI_BASE_URL" in environment


def test_a_mistyped_provider_is_named():
    with pytest.raises(UsageError, match="Write anthropic:claude-opus-5-6"):
        chosen("antropic:claude-opus-5-6", OPENAI)


@pytest.mark.parametrize("main", ["ollama:qwen", "qwen:7b"])
def test_a_bare_name_beside_a_local_model_stays_on_the_machine(main):
    endpoint = choose_endpoint("gpt-oss", Settings(model=main), Credentials(OPENAI))
    assert (str(endpoint), endpoint.key) == ("ollama:gpt-oss", None)


@pytest.mark.parametrize(
    "path", ["", "/", "/openai", "/openai/v1/", "/openai/deployments/mine/chat/completions?api-version=2025-01-01"]
)
@pytest.mark.parametrize("host", ["https://acme.openai.azure.com", "https://acme.cognitiveservices.azure.com"])
def test_azures_address_is_taken_as_people_paste_it(host, path):
    spec = "azure" if "deployments" in path else "azure:mine"
    endpoint = chosen(spec, {"AZURE_OPENAI_API_KEY": "z", "AZURE_OPENAI_ENDPOINT": host + path})
    assert (endpoint.url, endpoint.model) == (f"{host}/openai/v1", "mine")


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://localhost:11434/v1"),
        (":9000", "http://localhost:9000/v1"),
        ("box", "http://box:11434/v1"),
        ("box:9000", "http://box:9000/v1"),
        ("https://box/", "https://box/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(host, url):
    assert chosen("ollama:q", {"OLLAMA_HOST": host}).url == url
    assert chosen("ollama:q", {}, {"OLLAMA_HOST": host}).url == PROVIDERS["ollama"].url


@pytest.mark.parametrize("address", ["localhost:8000", "http://", "http://box:port/v1", "http://a b/v1"])
def test_a_broken_address_names_its_variable(address):
    with pytest.raises(UsageError, match="OPENAI_BASE_URL"):
        chosen("m", {"OPENAI_BASE_URL": address})


def test_every_providers_key_is_known_to_the_sandbox():
    assert all(MODEL_KEY.fullmatch(variable) for p in PROVIDERS.values() for variable in p.key_variables)


@pytest.mark.parametrize("provider", [p for p in PROVIDERS.values() if p.default_model], ids=lambda p: p.name)
def test_every_default_model_has_a_price(provider):
    assert Pricing(Endpoint(provider, provider.default_model, ""), {}).cost(Usage(input_tokens=1000)) > 0


def test_a_compatible_address_finds_its_providers_prices():
    def cost(provider):
        endpoint = Endpoint(PROVIDERS[provider], "openai/gpt-oss-120b", PROVIDERS["groq"].url)
        return Pricing(endpoint, {}).cost(Usage(input_tokens=1000))

    assert cost("compatible") == cost("groq") > 0


def test_your_own_price_counts_the_extra_for_cache_writes():
    pricing = Pricing(Endpoint(PROVIDERS["anthropic"], "c", ""), {"c": Price(input=4, output=0)})
    assert pricing.cost(Usage(input_tokens=10**6, cache_write_tokens=10**6)) == 5


@pytest.fixture
def elsewhere():
    server = Service()
    yield server
    server.close()


def own_endpoint(user, url, api="chat"):
    user.sets(ANTHROPIC_API_KEY=KEY, ANTHROPIC_CUSTOM_HEADERS="X-Private: 1", OPENAI_ORG_ID="org-private")
    settings = f"""[cli-engineer.endpoints.work]
url = "{url}"
api = "{api}"
key_variable = "WORK_API_KEY"
headers = {{ X-Team = "${{TEAM}}", X-Zone = "${{ZONE:-north}}" }}
context_window = 50000
prices = {{ input = 1, output = 2 }}
"""
    user.has({"mine.toml": settings, ".env": f"WORK_API_KEY={OWN_KEY}\nTEAM=blue\n"})
    return "-c", "mine.toml", "--reviewer-model", "work:judge"


@pytest.mark.parametrize(
    ("api", "path"), [("chat", "/v1/chat/completions"), ("responses", "/v1/responses"), ("anthropic", "/v1/messages")]
)
def test_a_role_can_use_a_named_endpoint_and_each_key_goes_only_to_its_own(user, elsewhere, api, path):
    elsewhere.scripts = {"judge": APPROVE}
    model = user.script(planner=ONE, executor=WHOLE)
    out = user.builds(*own_endpoint(user, elsewhere.url, api))
    [review] = elsewhere.requests
    assert (out.code, review.path, review.headers["x-team"], review.headers["x-zone"]) == (0, path, "blue", "north")
    assert review.headers["authorization"] == f"Bearer {OWN_KEY}"
    assert KEY not in str(review.headers) and "private" not in str(review.headers)
    assert OWN_KEY not in str([request.headers for request in model.requests]) + str(out.events())
    assert out.events("api_call_started")[-1]["window"] == 50_000 and out.json["usage_by_role"]["reviewer"]["cost"] > 0


def test_a_run_resumes_on_its_named_endpoint_without_the_file(user, elsewhere):
    elsewhere.scripts = {"judge": [error(402), APPROVE]}
    user.script(planner=ONE, executor=WHOLE)
    assert user.builds(*own_endpoint(user, elsewhere.url)).code == 3
    assert (user.types("resume").code, len(elsewhere.requests)) == (0, 2)


def test_commands_cannot_read_a_named_endpoints_key(user, elsewhere):
    elsewhere.scripts = {"judge": APPROVE}
    model = user.script(planner=ONE, executor=[command("cat .en* | wc -c; env | grep -c WORK_API"), WHOLE])
    assert user.asks("add a.py", *own_endpoint(user, elsewhere.url)).code == 0
    assert "0\n0" in model.asked("executor")[1].last


def test_a_redirect_to_another_host_carries_no_key_or_header(user, elsewhere):
    target = user.service.url.replace("127.0.0.1", "localhost") + "/messages"
    elsewhere.scripts = {"judge": Reply(status=307, body={}, headers={"Location": target})}
    model = user.script(planner=ONE, executor=WHOLE, judge=APPROVE)
    assert user.builds(*own_endpoint(user, elsewhere.url, "anthropic")).code == 0
    assert not {"authorization", "x-api-key", "x-team"} & model.asked("judge")[0].headers.keys()


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ('work = {url = "http://127.0.0.1:1", key_variable = "sk-abc-123"}', "must be the name of a variable"),
        ('work = {url = "http://127.0.0.1:1", headers = {Authorization = "Bearer abc"}}', "keys go in the environment"),
        ('work = {url = "http://127.0.0.1:1", key_variable = "WORK_KEY"}', "Set WORK_KEY"),
        ('work = {url = "http://127.0.0.1:1", headers = {X-Team = "${TEAM}"}}', "needs TEAM"),
        ('work = {url = "http://127.0.0.1:1", api = "grpc"}', "'chat', 'responses' or 'anthropic'"),
    ],
)
def test_a_wrong_endpoint_says_what_to_change(user, table, told):
    user.has({"mine.toml": f"[cli-engineer.endpoints]\n{table}\n"})
    out = user.builds("-c", "mine.toml", "-m", "work:m")
    assert out.code == 2 and told in out.err and "abc" not in out.err


def test_a_found_files_endpoint_waits_for_trust(user, elsewhere):
    own_endpoint(user, elsewhere.url)
    (user.cwd / "mine.toml").rename(user.cwd / "config.toml")
    user.script(planner=ONE, executor=WHOLE)
    assert "until you run `cli-engineer trust`: endpoints" in user.builds().err


@pytest.fixture
def claude(user):
    """Builds with no model named and no key, and gives the headers of the first request."""
    user.sets(OPENAI_API_KEY=None, OPENAI_BASE_URL=None, **{f"CLI_ENGINEER_{name.upper()}": None for name in ROLES})
    model = user.script(**{PROVIDERS["anthropic"].default_model: [ONE, WHOLE, APPROVE]})

    def build(*words):
        out = user.builds(*words)
        assert out.code == 0, out.err
        assert {request.path for request in model.requests} == {"/v1/messages"}
        return model.requests[0].headers

    return build


def test_a_gateways_token_for_claude_goes_as_a_bearer(user, claude):
    user.sets(ANTHROPIC_AUTH_TOKEN=OWN_KEY, ANTHROPIC_BASE_URL=user.service.root)
    sent = claude()
    assert sent["authorization"] == f"Bearer {OWN_KEY}" and "x-api-key" not in sent


def test_a_project_cannot_redirect_that_token():
    endpoint = chosen(None, {"ANTHROPIC_AUTH_TOKEN": "t"}, {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"})
    assert (endpoint.url, endpoint.key) == ("https://api.anthropic.com", "t")


@pytest.mark.parametrize(("profile", "words"), [("work", []), ("default", ["--model", "anthropic"])])
def test_a_profile_of_anthropics_tools_is_used_at_its_own_address(user, claude, profile, words):
    settings = {"authentication": {"type": "user_oauth"}, "base_url": user.service.root}
    for kind, content in {"configs": settings, "credentials": {"type": "oauth_token", "access_token": OWN_KEY}}.items():
        file = Path.home() / f".config/anthropic/{kind}/{profile}.json"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(content))
        file.chmod(0o600)
    user.has({".env": f"ANTHROPIC_BASE_URL={user.service.root}/elsewhere\n"})
    user.sets(ANTHROPIC_PROFILE=None if words else profile)
    assert claude(*words)["authorization"] == f"Bearer {OWN_KEY}"


def test_a_workloads_identity_is_exchanged_for_a_token(user, claude):
    user.service.pages["/v1/oauth/token"] = lambda raw: {"access_token": OWN_KEY, "expires_in": 600}
    user.sets(ANTHROPIC_FEDERATION_RULE_ID="rule", ANTHROPIC_ORGANIZATION_ID="org", ANTHROPIC_IDENTITY_TOKEN="a.b.c")
    user.sets(ANTHROPIC_BASE_URL=user.service.root)
    assert claude()["authorization"] == f"Bearer {OWN_KEY}"


def test_a_profile_that_is_missing_is_named(user, claude):
    user.sets(ANTHROPIC_PROFILE="nowhere")
    out = user.builds()
    assert out.code != 0 and "nowhere" in out.err + out.out and "Traceback" not in out.err
