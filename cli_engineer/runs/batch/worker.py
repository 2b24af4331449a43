"""Does one task of a batch. Doing it again is harmless, so a cluster may hand it to another worker at any point."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.errors import Busy
from cli_engineer.models.ledger import Ledger
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs import driver
from cli_engineer.runs.batch.tasks import BatchTask
from cli_engineer.runs.conclusion import as_it_stands_now
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.views.overview import Overview, RunState
from cli_engineer.stages.interpreter import Interpreter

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
        return digest(self.task.model_dump_json(include=fields).encode())[:16]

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


def work(job: Job, pool: ModelPool | None = None, cancelled: threading.Event | None = None) -> Result:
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
