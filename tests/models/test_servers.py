"""What is found out from a server of the user's own."""

import threading
import time

import pytest
from support.replies import APPROVE, ONE, WHOLE, block, own_step, plan, step

from cli_engineer.models.local.download import GB, Machine, suited


def ollama(service, name, window=6000, **shown):
    loaded = []
    service.pages["/api/show"] = lambda asked: {"capabilities": ["completion", "tools"], **shown}
    service.pages["/api/generate"] = loaded.append
    service.pages["/api/ps"] = lambda: {"models": [{"name": name, "context_length": window}] * len(loaded)}
    return loaded


def profile(out):
    return out.events("models_chosen")[0]["profiles"]["executor"]


def test_ollama_is_loaded_and_asked_for_its_real_window(run_on, service):
    ollama(service, "qwen:7b")
    out = run_on("ollama:qwen:7b", words=("--effort", "high"))
    assert (profile(out)["window"], out.json["usage"]["cost"]) == (6000, 0) and "OLLAMA_CONTEXT_LENGTH" in out.err
    assert service.requests[0].body["max_tokens"] == 1500 and "reasoning_effort" not in service.requests[0].body


def test_a_cloud_model_of_ollamas_is_not_loaded_and_has_its_whole_window(run_on, service):
    facts = {"general.architecture": "glm", "glm.context_length": 131_072}
    loaded = ollama(service, "glm:cloud", model_info=facts, capabilities=["tools", "thinking"])
    out = run_on("ollama:glm:cloud")
    assert (profile(out)["window"], profile(out)["slots"], loaded) == (131_072, None, [])
    assert service.requests[0].body["reasoning_effort"] == "medium"


def test_ollama_gets_one_call_at_a_time_and_time_to_read_it(run_on, service):
    ollama(service, "qwen:7b", window=32_000)
    busy = threading.Lock()

    def model(request):
        assert busy.acquire(blocking=False)
        time.sleep(0.4)
        busy.release()
        if "# Your step: " in request.text:
            return block(own_step(request), "x = 1\n")
        return APPROVE if "Review it" in request.last else plan(step("a.py", "a.py"), step("b.py", "b.py"))

    assert not run_on("ollama:qwen:7b", script=model, words=("--reply-timeout", "0.3")).events("api_call_retried")


def test_lm_studio_is_loaded_and_asked_for_the_window_that_it_uses(run_on, service):
    instances = []
    entry = {"key": "qwen", "max_context_length": 262_144, "params_string": "27B", "loaded_instances": instances}
    service.pages["/api/v1/models"] = {"models": [entry]}
    service.pages["/api/v1/models/load"] = lambda asked: instances.append({"config": {"context_length": 8192}})
    out = run_on("lmstudio:qwen")
    assert (profile(out)["window"], profile(out)["small"]) == (8192, False) and "context length of 32768" in out.err


@pytest.mark.parametrize("field", ["max_input_tokens", "max_context_length", "context_length", "context_window"])
def test_a_gateways_list_states_the_window(user, field):
    user.script(planner=ONE, executor=WHOLE).pages["/v1/models"] = {"data": [{"id": "executor", field: 150_000}]}
    assert profile(user.builds())["window"] == 150_000


def test_a_small_model_on_llama_cpp_does_not_think_and_every_reply_is_bounded(user, llama):
    model = llama(ONE, WHOLE, APPROVE)
    model.pages["/props"] |= {
        "chat_template": "{% if enable_thinking %}",
        "chat_template_caps": {"supports_tools": True, "supports_tool_calls": False},
    }
    user.sets(CLI_ENGINEER_PROFILE="standard")
    assert user.builds().code == 0
    for request in model.requests:
        assert (request.body["chat_template_kwargs"], request.body["max_tokens"]) == ({"enable_thinking": False}, 2048)


@pytest.mark.parametrize(
    ("memory", "cores", "gpu", "best"),
    [
        (64, 16, 0, "Coder-30B"),
        (16, 2, 24, "Coder-30B"),
        (16, 8, 0, "Coder-7B"),
        (8, 2, 8, "Coder-7B"),
        (24, 2, 0, "SmolLM3"),
        (8, 4, 2, "SmolLM3"),
        (4, 2, 0, "Coder-1.5B"),
        (2, 2, 0, "SmolLM2"),
    ],
)
def test_the_embedded_model_is_the_best_that_the_machine_can_run(memory, cores, gpu, best):
    candidates = suited(Machine(memory * GB, cores, gpu_memory=gpu * GB))
    assert best in candidates[0].repo and "SmolLM2" in candidates[-1].repo


def test_a_model_that_was_downloaded_earlier_is_still_used_and_a_better_one_is_offered(user, monkeypatch):
    from cli_engineer.models.local import download

    monkeypatch.setattr(download, "this_machine", lambda: Machine(16 * GB, 2))
    user.has({"../home/.cache/cli-engineer/models/HuggingFaceTB--SmolLM2-1.7B-Instruct.gguf": "GGUF"})
    told = []
    assert download.obtain("", told.append).name == "HuggingFaceTB--SmolLM2-1.7B-Instruct.gguf"
    assert "--model local:" in told[0] and "SmolLM3" in told[0]
