"""A run's folder under `artifacts/`: making one, finding one, keeping its files up to date, and trusting it.

A folder can arrive with a cloned project, so its settings count only if it was made or trusted here.
"""

import json
import re
import unicodedata
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from cli_engineer.artifacts.undo import FOLDER_NAME
from cli_engineer.config import trust
from cli_engineer.core.bus import BaseEvent, Subscriber
from cli_engineer.core.records.base import Json, json_bytes
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.storage import exclusive, write_atomically
from cli_engineer.core.text import listed
from cli_engineer.errors import StorageError, UsageError
from cli_engineer.events import (
    ApiCallCompleted,
    ApiCallRetried,
    AttemptChosen,
    IterationCompleted,
    PlanCreated,
    ReviewCompleted,
    TaskResumed,
    TaskStarted,
)
from cli_engineer.runs.store import journal
from cli_engineer.workspace.kept import KeptFiles
from cli_engineer.workspace.paths import is_run_folder

E = TypeVar("E", bound=BaseEvent)
DATE_AND_TIME_LENGTH = len("YYYYMMDD-HHMMSS")
PATCH_FILE = "changes.patch"
_DATE_AND_TIME = "%Y%m%d-%H%M%S"
CHAT_FOLDER = "chat"
_ATTEMPTS = "attempts"
_WORDS_IN_A_NAME = 6
_LONGEST_SLUG = 40


@dataclass(frozen=True)
class RunFolder:
    """The folder of one run, named `<date>-<time>-<slug>`. Chats and batches keep their state in such folders too."""

    path: Path

    @classmethod
    def create(cls, artifacts: Path, title: str) -> "RunFolder":
        name = f"{datetime.now():{_DATE_AND_TIME}}-{_slug(title)}"
        folder = cls(artifacts.resolve() / name)
        number = 1
        while not folder.make():
            number += 1
            folder = cls(artifacts.resolve() / f"{name}-{number}")
        return folder

    @classmethod
    def all(cls, artifacts: Path) -> list["RunFolder"]:
        """The runs that have started, oldest first. `artifacts` is a common name, so it may hold much else."""
        folders = [cls(path) for path in artifacts.resolve().glob("[0-9]*") if not path.is_symlink()]
        times = {folder: folder._start_time() for folder in folders}
        runs = [(time, folder.name, folder) for folder, time in times.items() if time is not None]
        return [folder for _, _, folder in sorted(runs)]

    @classmethod
    def find(cls, artifacts: Path, name: str | None) -> "RunFolder":
        """By its path, its name or a unique part of its name. With no name, the latest."""
        if name:
            for path in (artifacts / name, Path(name)):
                is_a_chat = path.name == CHAT_FOLDER and path.parent == artifacts
                if cls(path).is_certainly_ours or (is_run_folder(path) and not is_a_chat):
                    return cls(path.resolve())
        folders = cls.all(artifacts)
        if name is None or name == "latest":
            matching = folders[-1:]
        else:
            matching = [folder for folder in folders if name and name in folder.name]
        if len(matching) == 1:
            return matching[0]
        if matching:
            names = listed([folder.name for folder in matching], 5)
            raise UsageError(f"{name!r} fits several runs: {names}. Give more of the name.")
        problem = f"No run matches {name!r}" if folders else "There are no runs"
        raise UsageError(f"{problem} in {artifacts}. `cli-engineer runs` lists them; --artifacts names another folder.")

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def journal(self) -> Path:
        return self.path / "events.jsonl"

    @property
    def new_project(self) -> Path:
        """Where the run works if it does not work in place."""
        return self.path / "files"

    @property
    def objects(self) -> Path:
        return self.path / "objects"

    @property
    def plan_file(self) -> Path:
        return self.path / "plan.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def set_aside(self) -> Path:
        return self.path / FOLDER_NAME

    @property
    def kept_files(self) -> Path:
        """Outside the project, the copies of the ignored and large files that commands have changed."""
        return KeptFiles(self.name, journal.start_time(self.journal) or 0).folder

    @property
    def is_certainly_ours(self) -> bool:
        return journal.start_time(self.journal) is not None

    @property
    def workspace(self) -> Path:
        return self.start.task.workspace or self.new_project

    @cached_property
    def start(self) -> TaskStarted:
        """The first event, with the workspace as it is now if the project has been renamed or copied."""
        started = self.events_of(TaskStarted)
        if not started:
            raise UsageError(f"{self.path} holds no run that ever started. Give the request again.")
        task = started[0].task
        if task.workspace is None:
            return started[0]
        workspace = _present_workspace(task.workspace, Path(started[0].run_dir), self.path)
        return started[0].but(task=task.but(workspace=workspace))

    @property
    def deciding_run(self) -> "RunFolder":
        """The run whose plans, replies and checks led to the result: the attempt that was chosen, or else this one."""
        choices = self.events_of(AttemptChosen)
        return self.attempt(choices[-1].number) if choices else self

    def attempt(self, number: int) -> "RunFolder":
        return RunFolder(self.path / _ATTEMPTS / str(number))

    def attempts(self) -> dict[int, "RunFolder"]:
        """Those that have started, by their numbers."""
        numbers = sorted(int(path.name) for path in self.path.glob(f"{_ATTEMPTS}/*") if path.name.isdecimal())
        return {number: self.attempt(number) for number in numbers if self.attempt(number).is_certainly_ours}

    def calls(self) -> list[BaseEvent]:
        """All that the run has paid for, in its attempts too."""
        folders = [self, *self.attempts().values()]
        return [call for folder in folders for call in folder.events(ApiCallCompleted, ApiCallRetried)]

    def make(self) -> bool:
        """Create the folder. Returns False if it exists already."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.mkdir()
            (self.path / ".gitignore").write_text("*\n")
            self.objects.mkdir(mode=0o700)
            self.journal.touch()
        except OSError as error:
            if isinstance(error, FileExistsError) and self.path.exists():
                return False
            reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise UsageError(
                f"Cannot write in {self.path.parent}: {reason}. Choose another with --artifacts."
            ) from None
        return True

    def make_private(self) -> None:
        """The journal and the report quote the project's files, which others may not be allowed to read."""
        with suppress(OSError):  # some file systems have no permissions
            self.path.chmod(0o700)

    def lock(self) -> AbstractContextManager[None]:
        return exclusive(self.path, f"Another process is driving {self.name}. Wait for it or stop it.")

    def events(self, *only: type[BaseEvent]) -> list[BaseEvent]:
        """The journal's events, or only those of some types, which is quicker."""
        manifest = self.path / "manifest.json"
        # The journal is the run, so a damaged manifest does not matter.
        with suppress(OSError, ValueError, AttributeError, TypeError):
            journal.refuse_newer(manifest, json.loads(manifest.read_bytes()).get("version", 1))
        return journal.read(self.journal, only)

    def events_of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events(kind) if isinstance(event, kind)]

    def settings(self) -> Json:
        """The settings with which the run was last started or resumed."""
        resumes = self.events_of(TaskResumed)
        return resumes[-1].settings if resumes else self.start.settings

    def recorder(self) -> Subscriber:
        """A function that appends an event to the journal, and keeps plan.json and review.json current."""
        writer = journal.Journal(self.journal)

        def record(event: BaseEvent) -> None:
            writer.append(event)
            if isinstance(event, PlanCreated):
                task = self.start.task.model_dump(mode="json", exclude={"start_commit", "branch", "attempt"})
                self._save(self.plan_file.name, {"task": task, **event.plan.model_dump(mode="json")})
            elif isinstance(event, IterationCompleted):
                self.save_proof(event.attempt.evidence)
            elif isinstance(event, ReviewCompleted):
                self._save("review.json", event.review.model_dump(mode="json"))

        return record

    def save_proof(self, proof: Proof) -> None:
        self._save("proof.json", proof.model_dump(mode="json"))

    def _start_time(self) -> float | None:
        """None if this is no run. A damaged one still is, so that "latest" never means the one before it."""
        time = journal.start_time(self.journal)
        if time is None and is_run_folder(self.path) and self.journal.stat().st_size:
            with suppress(ValueError):
                return datetime.strptime(self.name[:DATE_AND_TIME_LENGTH], _DATE_AND_TIME).timestamp()
        return time

    def _save(self, name: str, content: Json) -> None:
        write_atomically(self.path / name, json_bytes(content, indent=2) + b"\n")


def require_workspace(root: Path) -> None:
    if not root.is_dir():
        raise UsageError(f"The workspace {root} is not a folder. Put it back, or name another with --workspace.")


def lock_workspace(root: Path) -> AbstractContextManager[None]:
    require_workspace(root)
    return exclusive(root, f"Another run is working in {root}. Wait for it or stop it.")


def _slug(title: str) -> str:
    without_accents = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", without_accents.lower())
    return "-".join(words[:_WORDS_IN_A_NAME])[:_LONGEST_SLUG].strip("-") or "run"


def _present_workspace(workspace: Path, old_run_dir: Path, run_dir: Path) -> Path:
    """A workspace lies where it did in relation to the run's folder, so a copy's runs never act on the original.

    That holds if the folder was inside the workspace, or if the workspace was under the folder that holds
    `artifacts`. Any other workspace is taken to have stayed where it was.
    """
    old_base = workspace if old_run_dir.is_relative_to(workspace) else old_run_dir.parent.parent
    if not workspace.is_relative_to(old_base):
        return workspace
    way_down = old_run_dir.parent.relative_to(old_base).parts
    base = run_dir.parent
    for name in reversed(way_down):
        if base.name != name:
            return workspace  # the run has been moved by itself
        base = base.parent
    moved = base / workspace.relative_to(old_base)
    return moved if moved.is_dir() else workspace


def risky_settings(folder: RunFolder) -> Json:
    """What acting on the run would take on trust. That includes a workspace other than the project around it."""
    workspace = folder.start.task.workspace
    surrounding_project = folder.path.parent.parent
    elsewhere = str(workspace) if workspace not in (None, surrounding_project) else None
    return trust.guarded({**folder.settings(), "address": folder.start.address, "workspace": elsewhere})


def trust_own_run(folder: RunFolder) -> None:
    with suppress(StorageError):  # with no home to write in, `resume` will ask for `trust`
        trust.grant(folder.name, risky_settings(folder))


def require_trust(folder: RunFolder, only: str | None = None) -> None:
    """Raise UsageError if the run has untrusted settings. `only` names the one setting that the caller relies on."""
    if folder.start.task.attempt is not None:
        raise UsageError(f"{folder.path} is only one attempt. Name its run instead: {folder.path.parent.parent.name}")
    untrusted = [name for name in trust.withheld(folder.name, risky_settings(folder)) if only in (None, name)]
    if untrusted:
        advice = f"If you know the run, use `cli-engineer trust {folder.name}`."
        raise UsageError(f"This run was not made here, and it sets {', '.join(untrusted)}. {advice}")
