"""A real Ollama, with a tiny model that is made from a local file. Asserts on the protocol, not on its prose."""

import os
import subprocess

import pytest
from support.user import ROLES

pytestmark = pytest.mark.real_server

HOST = os.environ.get("OLLAMA_HOST")
TEMPLATE = """{{ if .Tools }}<|im_start|>system
Tools: {{ range .Tools }}{{ .Function.Name }} {{ end }}<|im_end|>
{{ end }}{{ range $i, $_ := .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</tool_call>{{ end }}
{{- if or (ne .Role "assistant") (gt (len (slice $.Messages $i)) 1) }}<|im_end|>
{{ end }}{{ if and (ne .Role "assistant") (eq (len (slice $.Messages $i)) 1) }}<|im_start|>assistant
{{ end }}{{ end }}"""  # noqa: E501


@pytest.fixture(scope="module", autouse=True)
def models(tmp_path_factory):
    """`tiny` has no tools, and `tooled` has a template for them and a window of its own."""
    from cli_engineer.models.local.download import obtain

    weights = obtain("HuggingFaceTB/SmolLM2-135M-Instruct", print)
    modelfile = tmp_path_factory.mktemp("ollama") / "Modelfile"
    for name, rest in {"tiny": "", "tooled": f'PARAMETER num_ctx 6144\nTEMPLATE """{TEMPLATE}"""'}.items():
        modelfile.write_text(f"FROM {weights}\n{rest}\n")
        subprocess.run(["ollama", "create", name, "-f", modelfile], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def only_ollama(user):
    user.sets(OPENAI_BASE_URL=None, OLLAMA_HOST=HOST, **{f"CLI_ENGINEER_{name.upper()}": None for name in ROLES})


def profile(out):
    return out.events("models_chosen")[0]["profiles"]["executor"]


def test_a_bare_tagged_name_is_driven_to_a_verdict_though_openais_key_is_set(user):
    out = user.types("build a function that adds two numbers", "-m", "tiny:latest", "--json", "--max-iterations", "1")
    assert out.code in (0, 1), out.err
    found = profile(out)
    assert (found["name"], found["window"], found["slots"]) == ("ollama:tiny:latest", 4096, 1)
    assert found["small"] and not found["native_tools"] and not found["sees_images"]
    assert out.json["usage"]["input_tokens"] > 0 and out.json["usage"]["cost"] == 0


def test_it_takes_the_standard_stages_requests_with_their_tools(user):
    user.sets(CLI_ENGINEER_PROFILE="standard", CLI_ENGINEER_MAX_TURNS="2", OPENAI_BASE_URL=f"http://{HOST}/v1")
    out = user.builds("-m", "tooled", "--effort", "high", "--max-iterations", "1")
    assert (profile(out)["name"], profile(out)["window"], profile(out)["native_tools"]) == ("ollama:tooled", 6144, True)
    assert out.events("api_call_completed") and not [
        e for e in out.events("api_call_retried") if "refused" in e["reason"]
    ]
    assert all(event["usage"]["output_tokens"] <= 6144 // 4 for event in out.events("api_call_completed"))


def test_a_model_that_is_not_there_is_named_with_the_remedy(user):
    out = user.builds("-m", "ollama:tinny")
    assert out.code == 3 and "It serves tiny:latest" in out.err and "Run `ollama pull tinny`" in out.err


def test_doctor_finds_a_window_that_is_smaller_than_the_settings_say(user):
    out = user.types("doctor", "-m", "ollama:tiny", "--context-window", "32000")
    assert out.code == 1 and "Set --context-window 4096" in out.out
