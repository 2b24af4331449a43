"""`batch`: a progress bar, and then a table."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from cli_engineer.core.records.result import Status
from cli_engineer.core.text import joined, listed, one_line
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.commands.account import configuration_with_a_model
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.ui.formatting import exit_code, labelled
from cli_engineer.frontends.cli.ui.progress import log_if_verbose
from cli_engineer.runs.batch.dispatch import Batch
from cli_engineer.runs.batch.results import Row, overlaps, total_of
from cli_engineer.runs.batch.tasks import read_tasks

_READ_FIRST_AT_LEAST = 50


def run_batch(options: RunOptions, path: Path, workers: int, scheduler: str | None, branch_prefix: str | None) -> None:
    log_if_verbose(options)
    tasks = read_tasks(path)
    configuration = configuration_with_a_model(options)
    batch = Batch(path, tasks, configuration, branch_prefix)
    for warning in configuration.warnings:
        terminal.tell(warning)
    try:
        with closing(batch.run(workers, scheduler, terminal.tell)) as rows:
            _show_progress(rows, total=len(tasks))
        status = _status_of_all({row.status for row in batch.rows})
    except KeyboardInterrupt:
        status = Status.INTERRUPTED

    if options.json:
        outcome = {
            "status": status,
            "summary": batch.summary,
            "usage": total_of(batch.rows).model_dump(),
            "results_file": batch.results_file,
            "report": batch.page,
            "results": [row.model_dump(mode="json") for row in batch.rows],
            "overlaps": [overlap.model_dump() for overlap in overlaps(batch.rows)],
        }
        terminal.say_json(outcome)
    else:
        files = [labelled("Results", str(batch.results_file)), labelled("Report", str(batch.page))]
        terminal.say(joined([_table(batch.rows), _overlaps(batch.rows), "\n".join([batch.summary, *files])], "\n\n"))
    raise typer.Exit(
        exit_code(status, all(row.verified for row in batch.rows), configuration.settings.require_verified)
    )


def _show_progress(rows: Iterator[Row], total: int) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty(), transient=True) as progress:
        bar = progress.add_task("Tasks", total=total)
        for done, row in enumerate(rows, 1):
            progress.advance(bar)
            outcome = joined([row.verdict, row.branch or "", row.read_first], "; ")
            terminal.tell(f"[{done}/{total}] {one_line(row.id, 40)}: {one_line(outcome, 140)}")


def _table(rows: Sequence[Row]) -> str:
    cells = [["Task", "Verdict", "Branch", "Tokens", "Cost", "Read first"]]
    for row in rows:
        tokens = f"{row.usage.total_tokens:,}"
        cells.append([one_line(row.id, 40), row.verdict, row.branch or "-", tokens, row.usage.price, row.read_first])
    return terminal.table_to_the_edge(cells, _READ_FIRST_AT_LEAST)


def _overlaps(rows: Sequence[Row]) -> str:
    lines = [f"  {listed(overlap.files, 5)}: {listed(overlap.branches)}" for overlap in overlaps(rows)]
    return "\n".join(["Changed on more than one branch:", *lines]) if lines else ""


def _status_of_all(statuses: set[Status]) -> Status:
    if statuses - {Status.READY, Status.UNKNOWN}:
        return Status.NOT_READY
    return Status.UNKNOWN if Status.UNKNOWN in statuses else Status.READY
