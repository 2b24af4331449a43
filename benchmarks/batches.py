"""Runs requests through `cli-engineer batch`, which carries on where it stopped when it is run again."""

import json
import subprocess
import sys
from pathlib import Path

CLI_ENGINEER = [sys.executable, "-m", "cli_engineer"]


def own_words_and_flags() -> tuple[list[str], list[str]]:
    """The script's arguments before `--`, and those after it, which are for `batch`."""
    words = sys.argv[1:]
    at = words.index("--") if "--" in words else len(words)
    return words[:at], words[at + 1 :]


def run_batch(requests: dict[str, str], out: Path, flags: list[str], workers: int) -> list[dict]:
    """Each request is carried out in the folder of `out` that has its id. Returns a row of results for each."""
    tasks = out / "tasks.jsonl"
    lines = [json.dumps({"id": name, "request": request, "workspace": name}) for name, request in requests.items()]
    tasks.write_text("\n".join(lines))
    options = ["--json", "--workers", str(workers), "--artifacts", str(out / "runs"), *flags]
    done = subprocess.run([*CLI_ENGINEER, "batch", str(tasks), *options], stdout=subprocess.PIPE)
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    rows = json.loads(done.stdout)["results"]
    for row in rows:
        if row["status"] == "failed":
            sys.exit(f"{row['id']} did not finish: {row['summary']} Run this again.")
    return rows
