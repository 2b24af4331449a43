"""Hands a batch's tasks to threads or a cluster. Doing a task again is harmless, so any worker may take it over."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.records.base import json_bytes
from cli_engineer.core.records.messages import Usage
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.errors import Busy, UsageError, missing_extra
from cli_engineer.models.budget import Ledger
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs import driver
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.batch.results import Row, overlaps, tally
from cli_engineer.runs.batch.tasks import BatchTask, start_commit_of, with_branches
from cli_engineer.runs.conclusion import as_it_stands_now
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.views.overview import Overview, RunState, total_usage
from cli_engineer.runs.views.report.page import render
from cli_engineer.stages.interpreter import Interpreter

_CONNECT_SECONDS = 10

_SECONDS_BETWEEN_TRIES = 0.5


@dataclass(frozen=True)
class Job:
    """All that travels to a worker. It holds no API key, since a worker uses its own."""

    task: BatchTask
    settings: Settings
    batch_folder: Path
    """Every worker must be able to reach it."""
    start_commit: str | None = None
    """Where the task's branch starts, if it has one and no run yet."""

    @property
    def fingerprint(self) -> str:
        """A task whose line has been edited is a new task."""
        fields = {"id", "request", "workspace", "check"}
        if self.task.branch:
            fields.add("branch")
        return digest(json_bytes(self.task.model_dump(mode="json", include=fields)))[:16]

    def note_run(self, folder: RunFolder) -> None:
        write_atomically(self._pointer, folder.name.encode())

    def earlier_run(self) -> RunFolder | None:
        """The run that was started for this task, unless it has been undone."""
        if not self._pointer.exists():
            return None
        folder = RunFolder(self.settings.artifacts / self._pointer.read_text())
        has_an_event = folder.journal.exists() and b"\n" in folder.journal.read_bytes()
        if has_an_event and Overview.of(folder).status is not RunState.UNDONE:
            return folder
        return None

    def final_result(self) -> Result | None:
        """The earlier run's result, if resuming that run would not get it any further."""
        folder = self.earlier_run()
        result = Overview.of(folder).result if folder else None
        if folder is None or result is None:
            return None
        if result.status is Status.READY:
            return as_it_stands_now(result, folder)
        if result.status is Status.NOT_READY and not result.budget_spent:
            return result
        return None

    @property
    def _pointer(self) -> Path:
        """A file that holds the name of the task's run."""
        return self.batch_folder / "runs" / self.fingerprint


class Batch:
    """The tasks of one file. Its folder is named after that file, so running it again does only what is left."""

    def __init__(
        self, source: Path, tasks: Sequence[BatchTask], configuration: Configuration, branch_prefix: str | None = None
    ) -> None:
        """A batch that was given a `branch_prefix` keeps it, since without one every task would be done again."""
        name = f"batch-{source.stem}-{digest(os.fsencode(source.resolve()))[:6]}"
        self._title = source.name
        self._folder = RunFolder(configuration.settings.artifacts / name)
        self._prefix_file = self._folder.path / "branch-prefix"
        if branch_prefix is None and self._prefix_file.exists():
            branch_prefix = os.fsdecode(self._prefix_file.read_bytes())
        self._branch_prefix = branch_prefix
        self._configuration = configuration
        self._jobs = [
            Job(task, configuration.settings, self._folder.path) for task in with_branches(tasks, branch_prefix)
        ]
        self._rows: dict[str, Row] = {}
        self.results_file = self._folder.path / "results.jsonl"
        self.page = self._folder.report
        self._folder.make()

    @property
    def rows(self) -> list[Row]:
        """Those so far, in the order of the tasks."""
        return [self._rows[job.task.id] for job in self._jobs if job.task.id in self._rows]

    @property
    def summary(self) -> str:
        return tally(self.rows, len(self._jobs))

    def run(self, workers: int, scheduler: str | None, notice: Callable[[str], None]) -> Generator[Row, None, None]:
        """Yield each task's row as it ends, starting with those that were finished already."""
        with self._folder.lock():
            Ledger(self._folder.path).release_claims()
            pending = self._sort_out_the_finished()
            self._save()
            yield from self.rows
            if not pending:
                return
            pool = _dask_cluster(scheduler) if scheduler else _local_threads(self._configuration, workers, notice)
            try:
                with pool as submit:
                    task_ids = {submit(job): job.task.id for job in pending}
                    for future in as_completed(task_ids):
                        row = _row(task_ids[future], future)
                        self._rows[row.id] = row
                        self._save()
                        yield row
            finally:
                self._add_the_interrupted(pending)

    def _add_the_interrupted(self, jobs: Sequence[Job]) -> None:
        """They have spent money too."""
        for job in jobs:
            if job.task.id not in self._rows and (folder := job.earlier_run()):
                unfinished = Result(status=Status.INTERRUPTED, run_dir=folder.path, workspace=folder.workspace)
                result = Overview.of(folder).result or unfinished
                self._rows[job.task.id] = Row.of(job.task.id, result.but(usage=total_usage(folder.calls())))
                self._save()

    def _sort_out_the_finished(self) -> list[Job]:
        """Returns the rest. Their branches start from HEAD as it is now, whatever the user checks out later."""
        pending = []
        for job in self._jobs:
            if result := job.final_result():
                self._rows[job.task.id] = Row.of(job.task.id, result)
            elif job.earlier_run():
                pending.append(job)
            else:
                pending.append(replace(job, start_commit=start_commit_of(job.task)))
        if self._branch_prefix is not None:
            write_atomically(self._prefix_file, os.fsencode(self._branch_prefix))
        return pending

    def _save(self) -> None:
        lines = [json_bytes(row.model_dump(mode="json")) + b"\n" for row in self.rows]
        write_atomically(self.results_file, b"".join(lines))
        page = render(
            "batch.html",
            title=self._title,
            summary=self.summary,
            tasks=[(job.task, self._rows.get(job.task.id)) for job in self._jobs],
            overlaps=overlaps(self.rows),
        )
        write_atomically(self.page, page.encode(errors="replace"), mode=0o600)


def _row(task_id: str, finished: Future[Result]) -> Row:
    try:
        return Row.of(task_id, finished.result())
    except Exception as error:  # one task's failure never stops the rest
        return Row.of_a_failure(task_id, str(error) or repr(error))


Submit = Callable[[Job], Future[Result]]


@contextmanager
def _local_threads(configuration: Configuration, workers: int, notice: Callable[[str], None]) -> Iterator[Submit]:
    cancelled = threading.Event()
    with ModelPool(configuration) as pool, ThreadPoolExecutor(workers) as threads:
        pool.gateway(notice, Usage())  # so that a wrong setting is found once, and not once for each task
        try:
            yield lambda job: threads.submit(_work, job, pool, cancelled)
        finally:
            cancelled.set()
            threads.shutdown(cancel_futures=True)


@contextmanager
def _dask_cluster(address: str) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("cluster", "--scheduler") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address} ({error}). Start one or fix the address.") from None
    with client:
        executor = client.get_executor(pure=False)
        yield lambda job: executor.submit(_work, job)


def _work(job: Job, pool: ModelPool | None = None, cancelled: threading.Event | None = None) -> Result:
    """Tasks that change one workspace in place take turns."""
    settings = job.settings.but(check=job.task.check or job.settings.check)
    configuration = Configuration(settings, Credentials.find(Path.cwd()))
    hooks = Hooks(ledger=Ledger(job.batch_folder, job.fingerprint), steering=Steering(cancelled))
    while not (cancelled and cancelled.is_set()):
        try:
            return _start_or_resume(job, configuration, hooks, pool)
        except Busy:
            time.sleep(_SECONDS_BETWEEN_TRIES)
    raise KeyboardInterrupt


def _start_or_resume(job: Job, configuration: Configuration, hooks: Hooks, pool: ModelPool | None) -> Result:
    if folder := job.earlier_run():
        return job.final_result() or driver.resume(folder, configuration, hooks, pool)
    workspace = job.task.workspace
    task = Interpreter().interpret(job.task.request, workspace=workspace, new=workspace is None)
    task = task.but(branch=job.task.branch, start_commit=job.start_commit)
    return driver.start(task, configuration, hooks, models=pool, prepare=job.note_run)
