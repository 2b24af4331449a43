"""Hands a batch's tasks to workers and keeps its results file."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

from cli_engineer.config.sources import Configuration
from cli_engineer.core.extras import missing_extra
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.errors import UsageError
from cli_engineer.models.budget import Ledger
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs.batch.tasks import BatchTask
from cli_engineer.runs.batch.worker import Job, work
from cli_engineer.runs.folder import RunFolder

Submit = Callable[[Job], Future[Result]]


class Row(Record):
    """A line of the results file."""

    id: str
    status: Status
    verified: bool = False
    run_dir: Path | None = None
    workspace: Path | None = None
    files: tuple[str, ...] = ()
    iterations: int = 0
    usage: Usage = Usage.model_construct()
    summary: str = ""


class Batch:
    def __init__(self, source: Path, tasks: Sequence[BatchTask], configuration: Configuration) -> None:
        name = f"batch-{source.stem}-{digest(os.fsencode(source.resolve()))[:6]}"
        (folder := RunFolder(configuration.settings.artifacts / name)).make()
        self._folder, self._configuration = folder, configuration
        self._jobs = [Job(task, configuration.settings, folder.path) for task in tasks]
        self._rows: dict[str, Row] = {}
        self.results_file = folder.path / "results.jsonl"

    @property
    def rows(self) -> list[Row]:
        """In the order of the tasks."""
        return [self._rows[job.task.id] for job in self._jobs if job.task.id in self._rows]

    def run(self, workers: int, scheduler: str | None, notice: Callable[[str], None]) -> Iterator[Row]:
        """Yields each task's row as it ends, those that were finished already first."""
        with self._folder.lock():
            Ledger(self._folder.path, "").release_all()
            for job in self._jobs:
                if result := job.finished():
                    yield self._note(Row(id=job.task.id, **dict(result)))
            self._save()
            if not (pending := [job for job in self._jobs if job.task.id not in self._rows]):
                return
            with _cluster(scheduler) if scheduler else _threads(self._configuration, workers, notice) as submit:
                futures = {submit(job): job.task.id for job in pending}
                for future in as_completed(futures):
                    try:
                        row = Row(id=futures[future], **dict(future.result()))
                    except Exception as error:  # one task's failure never stops the rest
                        row = Row(id=futures[future], status=Status.FAILED, summary=str(error) or repr(error))
                    self._note(row)
                    self._save()
                    yield row

    def _note(self, row: Row) -> Row:
        self._rows[row.id] = row
        return row

    def _save(self) -> None:
        write_atomically(self.results_file, "".join(f"{row.model_dump_json()}\n" for row in self.rows).encode())


@contextmanager
def _threads(configuration: Configuration, workers: int, notice: Callable[[str], None]) -> Iterator[Submit]:
    cancelled = threading.Event()
    with ModelPool(configuration) as pool, ThreadPoolExecutor(workers) as threads:
        pool.gateway(notice, Usage())  # a wrong setting is found once, not once a task
        try:
            yield lambda job: threads.submit(work, job, pool, cancelled)
        finally:
            cancelled.set()
            threads.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("cluster", "--scheduler") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address} ({error}). Start one or mend the address.") from None
    with client:
        executor = client.get_executor(pure=False)
        yield lambda job: executor.submit(work, job)
