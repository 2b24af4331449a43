"""`batch`: a progress bar, then a table."""

import sys
from collections import Counter
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from cli_engineer.core.records.result import Status
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import one_line
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.runs.batch.dispatch import Batch
from cli_engineer.runs.batch.tasks import read_tasks


def run_batch(options: RunOptions, path: Path, workers: int, scheduler: str | None) -> None:
    tasks, configuration = read_tasks(path), options.configuration()
    batch, interrupted = Batch(path, tasks, configuration), False
    for warning in configuration.warnings:
        terminal.tell(warning)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty(), transient=True) as progress:
        bar = progress.add_task("Tasks", total=len(tasks))
        try:
            for done, row in enumerate(batch.run(workers, scheduler, terminal.tell), 1):
                progress.advance(bar)
                terminal.tell(f"[{done}/{len(tasks)}] {one_line(row.id, 40)}: {one_line(row.summary, 140)}")
        except KeyboardInterrupt:
            interrupted = True
    rows, total = batch.rows, sum((row.usage for row in batch.rows), Usage())
    is_ready = not interrupted and all(row.status is Status.READY for row in rows)
    tally = ", ".join(f"{count} {status.words}" for status, count in Counter(row.status for row in rows).items())
    summary = f"{tally or 'None finished'} of {len(tasks)}; {total}"
    if options.json:
        status = Status.INTERRUPTED if interrupted else Status.READY if is_ready else Status.NOT_READY
        results = [row.model_dump(mode="json") for row in rows]
        terminal.say_json(
            {
                "status": status,
                "summary": summary,
                "usage": total.model_dump(),
                "results_file": batch.results_file,
                "results": results,
            }
        )
    else:
        cells = [
            [
                one_line(r.id, 40),
                r.status.words,
                "yes" if r.verified else "no",
                f"{r.usage.total_tokens:,}",
                r.usage.price,
            ]
            for r in rows
        ]
        terminal.say(terminal.table([["Task", "Status", "Verified", "Tokens", "Cost"], *cells]))
        terminal.say(f"\n{summary}\nResults: {batch.results_file}")
    raise typer.Exit(130 if interrupted else 0 if is_ready else 1)
