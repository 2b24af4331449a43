"""`batch`: a progress bar, and then a table."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from cli_engineer.core.records.result import Status
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import one_line
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.progress import exit_code
from cli_engineer.runs.batch.dispatch import Batch, Row
from cli_engineer.runs.batch.tasks import read_tasks


def run_batch(options: RunOptions, path: Path, workers: int, scheduler: str | None) -> None:
    tasks = read_tasks(path)
    configuration = options.configuration()
    batch = Batch(path, tasks, configuration)
    for warning in configuration.warnings:
        terminal.tell(warning)
    try:
        _show_progress(batch.run(workers, scheduler, terminal.tell), total=len(tasks))
        all_ready = all(row.status is Status.READY for row in batch.rows)
        status = Status.READY if all_ready else Status.NOT_READY
    except KeyboardInterrupt:
        status = Status.INTERRUPTED

    usage = sum((row.usage for row in batch.rows), Usage())
    summary = f"{_tally(batch.rows)} of {len(tasks)}; {usage}"
    if options.json:
        outcome = {
            "status": status,
            "summary": summary,
            "usage": usage.model_dump(),
            "results_file": batch.results_file,
            "results": [row.model_dump(mode="json") for row in batch.rows],
        }
        terminal.say_json(outcome)
    else:
        terminal.say(_table(batch.rows))
        terminal.say(f"\n{summary}\nResults: {batch.results_file}")
    raise typer.Exit(exit_code(status, all(row.verified for row in batch.rows), configuration.settings))


def _show_progress(rows: Iterator[Row], total: int) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty(), transient=True) as progress:
        bar = progress.add_task("Tasks", total=total)
        for done, row in enumerate(rows, 1):
            progress.advance(bar)
            terminal.tell(f"[{done}/{total}] {one_line(row.id, 40)}: {one_line(row.summary, 140)}")


def _tally(rows: Sequence[Row]) -> str:
    counts = Counter(row.status for row in rows)
    return ", ".join(f"{count} {status.words}" for status, count in counts.items()) or "None finished"


def _table(rows: Sequence[Row]) -> str:
    cells = [["Task", "Status", "Verified", "Tokens", "Cost"]]
    for row in rows:
        verified = "yes" if row.verified else "no"
        cells.append([one_line(row.id, 40), row.status.words, verified, f"{row.usage.total_tokens:,}", row.usage.price])
    return terminal.table(cells)
