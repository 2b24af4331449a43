"""Measures how many fresh clones get a verdict on their latest commit from `verify --install`, with no model.

A verdict counts only if it is "ready" or "not ready", and a suite of the project's has had tests pass. Each clone
starts with an empty cache. One JSON line for each is appended to --out, and what is there already is not run again.

    fresh_clones.py URL_OR_FOLDER... --out results.jsonl
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

_TIME_LIMIT = 1200
_VERIFY = ["cli-engineer", "verify", "--install", "--base", "HEAD~1", "--json"]


def measure(source: str, folder: Path) -> dict[str, Any]:
    clone = folder / "project"
    subprocess.run(["git", "clone", "--quiet", source, clone], check=True)
    variables = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "XDG_STATE_HOME": str(folder / "state")}
    began = time.monotonic()
    done = subprocess.run(["timeout", str(_TIME_LIMIT), *_VERIFY], cwd=clone, env=variables, capture_output=True)
    proof = json.loads(done.stdout or "{}")
    left_behind = subprocess.check_output(["git", "status", "--porcelain", "--ignored"], cwd=clone, text=True)
    return {
        "project": source,
        "status": proof.get("status", "no answer"),
        "has_a_verdict": done.returncode in (0, 1) and any(map(_has_had_tests_pass, proof.get("checks", ()))),
        "seconds": round(time.monotonic() - began),
        "left_behind": left_behind.splitlines(),
        "findings": [f"{finding['weight']}: {finding['message']}" for finding in proof.get("findings", ())],
        "progress": done.stderr.decode(errors="replace").splitlines(),
    }


def _has_had_tests_pass(result: dict[str, Any]) -> bool:
    is_a_suite = result["check"]["source"] == "project"
    return is_a_suite and (result["outcome"] == "passed" or any(result["tests"].values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()

    arguments.out.touch()
    results = {row["project"]: row for row in map(json.loads, arguments.out.read_text().splitlines())}
    for source in arguments.sources:
        if source not in results:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, arguments.out.open("a") as out:
                results[source] = measure(source, Path(folder))
                print(json.dumps(results[source]), file=out)
        row = results[source]
        print(f"{'yes' if row['has_a_verdict'] else 'no ':3}  {row['status']:10} {row['seconds']:4} s  {source}")
    with_a_verdict = sum(results[source]["has_a_verdict"] for source in arguments.sources)
    print(f"{with_a_verdict} of {len(arguments.sources)} have a verdict.")


if __name__ == "__main__":
    main()
