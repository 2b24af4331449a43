"""Hands a batch's tasks to workers, and keeps its results file."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from pathlib import Path

from cli_engineer.config.sources import Configuration
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.usage import NO_USAGE, Usage
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.models.ledger import Ledger
from cli_engineer.runs.batch.pools import dask_cluster, local_threads
from cli_engineer.runs.batch.tasks import BatchTask
from cli_engineer.runs.batch.worker import Job
from cli_engineer.runs.folder import RunFolder


class Row(Record):
    """A line of the results file: a task's id, and the main fields of its Result."""

    id: str
    status: Status
    verified: bool = False
    run_dir: Path | None = None
    workspace: Path | None = None
    files: tuple[str, ...] = ()
    iterations: int = 0
    usage: Usage = NO_USAGE
    summary: str = ""


class Batch:
    """The tasks of one file. Its folder is named after that file, so running it again does only what is left."""

    def __init__(self, source: Path, tasks: Sequence[BatchTask], configuration: Configuration) -> None:
        name = f"batch-{source.stem}-{digest(os.fsencode(source.resolve()))[:6]}"
        self._folder = RunFolder(configuration.settings.artifacts / name)
        self._folder.make()
        self._configuration = configuration
        self._jobs = [Job(task, configuration.settings, self._folder.path) for task in tasks]
        self._rows: dict[str, Row] = {}
        self.results_file = self._folder.path / "results.jsonl"

    @property
    def rows(self) -> list[Row]:
        """Those so far, in the order of the tasks."""
        return [self._rows[job.task.id] for job in self._jobs if job.task.id in self._rows]

    def run(self, workers: int, scheduler: str | None, notice: Callable[[str], None]) -> Iterator[Row]:
        """Yield each task's row as it ends, starting with those that were finished already."""
        with self._folder.lock():
            Ledger(self._folder.path).release_claims()
            pending = []
            for job in self._jobs:
                if result := job.final_result():
                    yield self._add(Row(id=job.task.id, **dict(result)))
                else:
                    pending.append(job)
            self._save()
            if not pending:
                return
            pool = dask_cluster(scheduler) if scheduler else local_threads(self._configuration, workers, notice)
            with pool as submit:
                task_ids = {submit(job): job.task.id for job in pending}
                for future in as_completed(task_ids):
                    row = self._add(_row(task_ids[future], future))
                    self._save()
                    yield row

    def _add(self, row: Row) -> Row:
        self._rows[row.id] = row
        return row

    def _save(self) -> None:
        lines = [f"{row.model_dump_json()}\n" for row in self.rows]
        write_atomically(self.results_file, "".join(lines).encode())


def _row(task_id: str, finished: Future[Result]) -> Row:
    try:
        return Row(id=task_id, **dict(finished.result()))
    except Exception as error:  # one task's failure never stops the rest
        return Row(id=task_id, status=Status.FAILED, summary=str(error) or repr(error))
