"""Hands a batch's tasks to workers, and keeps its results file and its page."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import replace
from pathlib import Path

from cli_engineer.config.sources import Configuration
from cli_engineer.core.records.result import Result
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.models.ledger import Ledger
from cli_engineer.runs.batch.branches import start_commit_of, with_branches
from cli_engineer.runs.batch.pools import dask_cluster, local_threads
from cli_engineer.runs.batch.results import Row, overlaps, tally
from cli_engineer.runs.batch.tasks import BatchTask
from cli_engineer.runs.batch.worker import Job
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.views.report.rendering import render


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

    def run(self, workers: int, scheduler: str | None, notice: Callable[[str], None]) -> Iterator[Row]:
        """Yield each task's row as it ends, starting with those that were finished already."""
        with self._folder.lock():
            Ledger(self._folder.path).release_claims()
            pending = self._sort_out_the_finished()
            self._save()
            yield from self.rows
            if not pending:
                return
            pool = dask_cluster(scheduler) if scheduler else local_threads(self._configuration, workers, notice)
            with pool as submit:
                task_ids = {submit(job): job.task.id for job in pending}
                for future in as_completed(task_ids):
                    row = _row(task_ids[future], future)
                    self._rows[row.id] = row
                    self._save()
                    yield row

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
        lines = [f"{row.model_dump_json()}\n" for row in self.rows]
        write_atomically(self.results_file, "".join(lines).encode())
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
