"""A real model, downloaded, converted and served. Asserts on the protocol, not on its prose."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.user import PROGRAM, journal

pytestmark = pytest.mark.real_model


def test_the_embedded_model_is_driven_to_a_verdict_and_stopped(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "CLI_ENGINEER_"))}
    words = ["build a function that adds two numbers", "--model", "local:HuggingFaceTB/SmolLM2-135M-Instruct"]
    env["XDG_CONFIG_HOME"] = str(tmp_path / "config")
    done = subprocess.run(
        [*PROGRAM, *words, "--json", "--max-iterations", "1"], cwd=tmp_path, env=env, capture_output=True, timeout=1200
    )
    assert done.returncode in (0, 1), done.stderr
    events = journal(Path(json.loads(done.stdout)["run_dir"]))
    profile = next(event for event in events if event["type"] == "models_chosen")["profiles"]["executor"]
    planned, written, *_ = (event for event in events if event["type"] == "api_call_completed")
    assert (profile["small"], profile["window"], profile["native_tools"]) == (True, 8192, False)
    assert json.loads(planned["reply"]["text"])["files"] and written["reply"]["text"].startswith("```")
    assert written["usage"]["input_tokens"] > 0 and written["usage"]["cost"] == 0
    assert b"SmolLM2-135M-Instruct.gguf" not in subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True).stdout
