"""Turns SWE-bench instances into a predictions file, which SWE-bench's own harness then scores.

    python benchmarks/swe_bench.py instances.jsonl --setup 'sh /path/to/install.sh' -- --model gpt-5 --max-cost 50

The agent gets an instance's problem statement, and its repository at the base commit with no other history.
Options after `--` go to `cli-engineer batch`. Run it again to carry on where it stopped.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from batches import CLI_ENGINEER, own_words_and_flags, run_batch
from pydantic import BaseModel, Field, ValidationError

from cli_engineer.core.documents import read_document
from cli_engineer.core.records.base import explain
from cli_engineer.errors import UsageError

LARGEST_FILE = 2 * 10**9


class Instance(BaseModel):
    """All that is read of an instance. Its patch, its tests and its hints are not."""

    instance_id: str = Field(pattern=r"^\w[\w.-]*$")
    repo: str
    base_commit: str = Field(pattern=r"^[0-9a-f]{40}$")
    problem_statement: str


def read_instances(path: Path) -> list[Instance]:
    instances = []
    for number, line in enumerate(read_document(path, LARGEST_FILE).split("\n"), 1):
        try:
            if line.strip():
                instances.append(Instance.model_validate_json(line))
        except ValidationError as error:
            raise UsageError(f"{path}, line {number}: {explain(error)}. Put one instance on each line.") from None
    return instances


def check_out(instance: Instance, out: Path, repositories: str, setup: str | None) -> None:
    """Only the base commit is fetched, since later history holds the fix."""
    folder = out / instance.instance_id
    is_ready = out / f"{instance.instance_id}.ready"
    if is_ready.exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    commands = [
        ["git", "init", "--quiet"],
        ["git", "fetch", "--quiet", "--depth=1", "--", repositories.format(repo=instance.repo), instance.base_commit],
        ["git", "checkout", "--quiet", "--detach", "FETCH_HEAD"],
    ]
    if setup:
        commands.append(["sh", "-c", setup])
    for command in commands:
        if subprocess.run(command, cwd=folder, env=os.environ | {"INSTANCE_ID": instance.instance_id}).returncode:
            raise UsageError(f"{instance.instance_id} could not be set up. Mend what failed above, and run this again.")
    is_ready.touch()


def prediction(row: dict, name: str) -> dict[str, str]:
    """The patch is the run's own changes, so nothing that the set-up wrote is in it."""
    patch = subprocess.run([*CLI_ENGINEER, "diff", row["run_dir"]], stdout=subprocess.PIPE, check=True).stdout
    return {"instance_id": row["id"], "model_name_or_path": name, "model_patch": patch.decode(errors="replace")}


def main() -> None:
    words, flags = own_words_and_flags()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("instances", type=Path, help="one JSON object a line")
    parser.add_argument("--out", type=Path, default=Path("artifacts/swe-bench"))
    parser.add_argument("--repositories", default="https://github.com/{repo}.git", help="a URL or an absolute path")
    parser.add_argument("--setup", help="a shell command that installs a checkout's dependencies; it has $INSTANCE_ID")
    parser.add_argument("--name", default="cli-engineer", help="what the predictions are filed under")
    parser.add_argument("--workers", type=int, default=4)
    options = parser.parse_args(words)
    out = options.out.resolve()

    instances = read_instances(options.instances)
    if not instances:
        raise UsageError(f"{options.instances} holds no instances.")
    for instance in instances:
        check_out(instance, out, options.repositories, options.setup)
    requests = {instance.instance_id: instance.problem_statement for instance in instances}
    rows = run_batch(requests, out, flags, options.workers)
    predictions = out / "predictions.jsonl"
    predictions.write_text("".join(json.dumps(prediction(row, options.name)) + "\n" for row in rows))
    print(predictions)


if __name__ == "__main__":
    try:
        main()
    except UsageError as error:
        sys.exit(str(error))
