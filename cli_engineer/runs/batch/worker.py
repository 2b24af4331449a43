"""One task of a batch. Doing it again is harmless, so a cluster may hand it to another worker at any point."""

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
from cli_engineer.models.budget import Ledger
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs import driver
from cli_engineer.runs.batch.tasks import BatchTask
from cli_engineer.runs.conclusion import still_true
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.views.overview import Overview
from cli_engineer.stages.interpreter import Interpreter
from cli_engineer.wiring import Hooks


@dataclass(frozen=True)
class Job:
    """All that travels to a worker. It holds no key: a worker uses its own."""

    task: BatchTask
    settings: Settings
    state: Path
    """The batch's folder, which every worker must be able to reach."""

    @property
    def key(self) -> str:
        """A task whose line has been edited is a new task."""
        return digest(self.task.model_dump_json().encode())[:16]

    def folder(self) -> RunFolder | None:
        pointer = self.state / "runs" / self.key
        folder = RunFolder(self.settings.artifacts / pointer.read_text()) if pointer.exists() else None
        has_begun = folder and folder.journal.exists() and b"\n" in folder.journal.read_bytes()
        return folder if folder and has_begun and Overview.of(folder).status != "undone" else None

    def finished(self) -> Result | None:
        if not (folder := self.folder()) or not (result := Overview.of(folder).result):
            return None
        if result.status is Status.READY:
            return still_true(result, folder)
        return result if result.status is Status.NOT_READY and not result.budget_spent else None


def work(job: Job, pool: ModelPool | None = None, cancelled: threading.Event | None = None) -> Result:
    configuration = Configuration(
        job.settings.but(check=job.task.check or job.settings.check), Credentials.find(Path.cwd())
    )
    hooks = Hooks(ledger=Ledger(job.state, job.key), cancelled=cancelled)

    def point_to(folder: RunFolder) -> None:
        write_atomically(job.state / "runs" / job.key, folder.name.encode())

    while not (cancelled and cancelled.is_set()):
        try:
            if folder := job.folder():
                return job.finished() or driver.resume(folder, configuration, hooks, pool)
            workspace = job.task.workspace
            task = Interpreter(Path.cwd()).interpret(job.task.request, workspace=workspace, new=not workspace)
            return driver.start(task, configuration, hooks, models=pool, prepare=point_to)
        except Busy:  # tasks that share a workspace take turns
            time.sleep(0.5)
    raise KeyboardInterrupt
