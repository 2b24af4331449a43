"""Has aider attempt an exercise, with the request's assertions as its test command."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from exercise import Exercise
from meter import metered

MODEL_SETTINGS = "- name: openai/model\n  edit_format: whole\n  extra_params: {max_tokens: 768}\n"
TIME_LIMIT = 1800


def seed_price_list(aider: Path, home: Path) -> None:
    """aider has no switch for its price-list download, but skips it when the cache is fresh."""
    bundled = next(aider.parents[1].glob("lib/*/site-packages/litellm/model_prices_and_context_window_backup.json"))
    (home / ".aider/caches").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(bundled, home / ".aider/caches/model_prices_and_context_window.json")


def attempt(exercise: Exercise, folder: Path, aider: Path, base_url: str) -> int:
    """Leaves the answer and a transcript in `folder`; returns the tokens spent."""
    with tempfile.TemporaryDirectory() as scratch, metered(base_url) as meter:
        home = Path(scratch)
        seed_price_list(aider, home)
        (home / "models.yml").write_text(MODEL_SETTINGS)
        words = ["--model", "openai/model", "--model-settings-file", str(home / "models.yml"), "--yes-always"]
        words += ["--no-git", "--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-detect-urls"]
        words += ["--no-show-model-warnings", "--no-suggest-shell-commands", "--no-pretty", "--no-stream"]
        words += ["--timeout", str(TIME_LIMIT)]
        if exercise.shown:
            (home / "check.py").write_text(exercise.shown_script)
            words += [
                "--auto-test",
                "--test-cmd",
                f"PYTHONPATH=. timeout 20 python3 -B {shlex.quote(scratch)}/check.py",
            ]
        env = {"PATH": os.defpath, "HOME": scratch, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "BROWSER": "true"}
        env |= {"OPENAI_API_BASE": meter.url, "OPENAI_API_KEY": "none"}
        with (folder / ".output.txt").open("w") as output:
            command = ["timeout", str(TIME_LIMIT), str(aider), *words, "-m", exercise.request, *exercise.solution]
            subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    (folder / ".replies.json").write_text(json.dumps(meter.replies))
    return meter.tokens
