"""Does the loop make a model better? Runs exercises through `batch`, and scores them on tests that it never saw.

    python benchmarks/evaluate.py HumanEval.jsonl.gz --sample 40 -- --model local
    python benchmarks/evaluate.py QuixBugs --sample 20 -- --model local
    python benchmarks/evaluate.py polyglot-benchmark/python -- --model anthropic:claude-sonnet-5-6

Options after `--` go to `cli-engineer batch`. Run it again to carry on where it stopped.
"""

import argparse
import json
import math
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import aider_rival
import asked_once
from batches import own_words_and_flags, run_batch
from exercise import Exercise, lay
from exercise_sets import load, sample

from cli_engineer.config import sources
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import EventBus
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.views.trace import span_tree
from cli_engineer.sandbox import backends
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.files import Workspace


@dataclass(frozen=True)
class Entry:
    """What a contestant spent on one exercise, and what it said of its answer."""

    tokens: int
    seconds: float
    claimed: bool = False
    """It said ready and verified. aider gives no verdict, so for it: its test command passes."""
    unverified: bool = False
    """It said ready, but not verified."""


def through_batch(exercises: list[Exercise], out: Path, flags: list[str], workers: int) -> dict[str, Entry]:
    for exercise in exercises:
        if not (out / exercise.id).exists():
            lay(exercise.starter, out / exercise.id)
    entries = {}
    for row in run_batch({exercise.id: exercise.request for exercise in exercises}, out, flags, workers):
        run = span_tree(RunFolder(Path(row["run_dir"])).events())
        is_ready = row["status"] == "ready"
        entries[row["id"]] = Entry(
            tokens=row["usage"]["total_tokens"],
            seconds=run.end - run.start,
            claimed=is_ready and row["verified"],
            unverified=is_ready and not row["verified"],
        )
    return entries


def one_by_one(
    attempt: Callable[[Exercise, Path], int], exercises: list[Exercise], out: Path, workers: int
) -> dict[str, Entry]:
    def enter(exercise: Exercise) -> Entry:
        if not (record := out / f"{exercise.id}.json").exists():
            shutil.rmtree(out / exercise.id, ignore_errors=True)
            lay(exercise.starter, out / exercise.id)
            began = time.monotonic()
            tokens = attempt(exercise, out / exercise.id)
            record.write_text(json.dumps(asdict(Entry(tokens, time.monotonic() - began))))
        return Entry(**json.loads(record.read_text()))

    with ThreadPoolExecutor(workers) as threads:
        return dict(zip((exercise.id for exercise in exercises), threads.map(enter, exercises), strict=True))


def passes(exercise: Exercise, answer: Path, network: bool) -> bool:
    """In a copy, in the sandbox. Only the solution's files are taken, laid over the exercise as it began."""
    with ExitStack() as cleanup:
        root = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / answer.name.rpartition("practice-")[2]
        written = {name: (answer / name).read_bytes() for name in exercise.solution if (answer / name).is_file()}
        lay(exercise.starter | written | exercise.hidden, root)
        if isinstance(backends.choose(Settings(), root), backends.Unconfined):
            sys.exit("No sandbox works here, and model-written code is not scored without one.")
        temp = Path(cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))).resolve()
        shell = Shell(Workspace(root), Settings(allow_network=network), temp)
        return shell.run(EventBus().span(), exercise.command, 20 if exercise.shown else 300, by_user=True).code == 0


def share(count: int, total: int) -> str:
    """With its 95% Wilson interval."""
    if not total:
        return "n/a"
    z = 1.96
    rate = count / total
    middle = (rate + z * z / (2 * total)) / (1 + z * z / total)
    reach = z * math.sqrt(rate * (1 - rate) / total + z * z / (4 * total * total)) / (1 + z * z / total)
    return f"{count}/{total} = {rate:.0%} ({max(middle - reach, 0):.0%} to {middle + reach:.0%})"


def mean(values: list[float]) -> str:
    average = sum(values) / len(values)
    error = math.sqrt(sum((value - average) ** 2 for value in values) / max(len(values) - 1, 1) / len(values))
    return f"{average:,.0f} ± {1.96 * error:,.0f}"


def row(name: str, entries: dict[str, Entry], solved: set[str]) -> str:
    claimed = {task for task, entry in entries.items() if entry.claimed}
    unverified = {task for task, entry in entries.items() if entry.unverified}
    cells = [share(len(solved), len(entries))]
    cells += [share(len(tasks - solved), len(tasks)) for tasks in (claimed, unverified)]
    cells += [
        mean([entry.tokens for entry in entries.values()]),
        f"{statistics.median(entry.seconds for entry in entries.values()):.0f}",
    ]
    return f"| {name} | {' | '.join(cells)} |"


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="HumanEval.jsonl[.gz], QuixBugs, or a folder of exercises")
    parser.add_argument("--out", type=Path, default=Path("artifacts/evaluation"))
    parser.add_argument("--sample", type=int, help="how many tasks (default: all)")
    parser.add_argument("--skip", type=int, default=0, help="pass over this many first, to develop on other tasks")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--aider", type=Path, help="also run this aider program; needs --base-url after --")
    parser.add_argument("--only", choices=["cli-engineer", "asked-once", "aider"])
    return parser.parse_args(words)


def main() -> None:
    words, flags = own_words_and_flags()
    options = parse(words)
    model_flags = argparse.ArgumentParser(allow_abbrev=False)
    for names in (("--model", "-m"), ("--base-url",), ("--reply-timeout",)):
        model_flags.add_argument(*names, default=argparse.SUPPRESS)
    model = vars(model_flags.parse_known_args(flags)[0])
    if not (exercises := sample(load(options.source), options.sample, options.skip)):
        sys.exit(f"{options.source} holds no exercises.")

    def bare_model(out: Path) -> dict[str, Entry]:
        with ModelPool(sources.load(model)) as pool:
            return one_by_one(partial(asked_once.attempt, pool), exercises, out, options.workers)

    def aider(out: Path) -> dict[str, Entry]:
        entries = one_by_one(
            lambda e, folder: aider_rival.attempt(e, folder, options.aider, model["base_url"]),
            exercises,
            out,
            options.workers,
        )
        return {
            e.id: replace(entries[e.id], claimed=bool(e.shown) and passes(e.as_shown, out / e.id, network=False))
            for e in exercises
        }

    contestants = {
        "cli-engineer": lambda out: through_batch(exercises, out, flags, options.workers),
        "asked-once": bare_model,
    }
    rows = [
        "| | Solved | False ready | Ready, not verified, and wrong | Tokens a task | Median seconds |",
        "|---" * 6 + "|",
    ]
    for name, compete in (contestants | ({"aider": aider} if options.aider else {})).items():
        if options.only in (None, name):
            (out := options.out.resolve() / name).mkdir(parents=True, exist_ok=True)
            entries = compete(out)
            rows.append(
                row(name, entries, {e.id for e in exercises if passes(e, out / e.id, "--allow-network" in flags)})
            )
    print("\n".join(rows))


if __name__ == "__main__":
    main()
