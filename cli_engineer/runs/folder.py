"""A run's folder: making one, finding one, and keeping its files."""

import json
import re
import unicodedata
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.task import Task
from cli_engineer.core.storage import exclusive, write_atomically
from cli_engineer.core.text import listed
from cli_engineer.errors import UsageError
from cli_engineer.events import Event, PlanCreated, ReviewCompleted, TaskStarted
from cli_engineer.runs import journal


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, artifacts: Path, request: str) -> "RunFolder":
        plain = unicodedata.normalize("NFKD", request[:200]).encode("ascii", "ignore").decode().lower()
        slug = "-".join(re.findall(r"[a-z0-9]+", plain)[:6])[:40].strip("-") or "run"
        stem = f"{datetime.now():%Y%m%d-%H%M%S}-{slug}"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(folder for name in names if (folder := cls(artifacts.resolve() / name)).make())

    def make(self) -> bool:
        """False if the name is taken."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.mkdir()
            (self.path / ".gitignore").write_text("*\n")
            (self.path / "objects").mkdir()
            self.journal.touch()
        except OSError as error:
            if isinstance(error, FileExistsError) and self.path.exists():
                return False
            reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise UsageError(
                f"Cannot write in {self.path.parent}: {reason}. Choose another with --artifacts."
            ) from None
        return True

    @classmethod
    def all(cls, artifacts: Path) -> list["RunFolder"]:
        """Oldest first."""
        folders = [cls(path.parent.resolve()) for path in artifacts.glob("[0-9]*/events.jsonl") if path.stat().st_size]
        return sorted(folders, key=lambda folder: (folder._began(), folder.name))

    @classmethod
    def find(cls, artifacts: Path, name: str | None) -> "RunFolder":
        """By path, by name, by a unique part of the name, or the latest."""
        for path in (artifacts / name, Path(name)) if name else ():
            if (path / "events.jsonl").is_file():
                return cls(path.resolve())
        folders = cls.all(artifacts)
        matching = folders[-1:] if name in (None, "latest") else [f for f in folders if name and name in f.name]
        if len(matching) > 1:
            raise UsageError(
                f"{name!r} fits several runs: {listed([f.name for f in matching], 5)}. Give more of the name."
            )
        if not matching:
            what = f"No run matches {name!r}" if folders else "There are no runs"
            raise UsageError(
                f"{what} in {artifacts}. `cli-engineer runs` lists them; --artifacts names another folder."
            )
        return matching[0]

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def journal(self) -> Path:
        return self.path / "events.jsonl"

    def events(self, *only: type[Event]) -> list[Event]:
        with suppress(OSError, ValueError):
            manifest = self.path / "manifest.json"
            journal.refuse_newer(manifest, json.loads(manifest.read_bytes()).get("version", 1))
        return journal.read(self.journal, only)

    @cached_property
    def start(self) -> TaskStarted:
        first = next(iter(self.events(TaskStarted)), None)
        if not isinstance(first, TaskStarted):
            raise UsageError(f"{self.path} holds no run that ever started. Give the request again.")
        return first

    def workspace_of(self, task: Task) -> Path:
        return task.workspace or self.path / "files"

    @property
    def workspace(self) -> Path:
        return self.workspace_of(self.start.task)

    def lock(self) -> AbstractContextManager[None]:
        return exclusive(self.path, f"Another process is driving {self.name}. Wait for it or stop it.")

    def recorder(self) -> Callable[[Event], None]:
        """Appends each event to the journal, and keeps plan.json and review.json current."""
        log = journal.Journal(self.journal)

        def record(event: Event) -> None:
            log.append(event)
            if isinstance(event, PlanCreated):
                self._save(
                    "plan.json", {"task": self.start.task.model_dump(mode="json"), **event.plan.model_dump(mode="json")}
                )
            elif isinstance(event, ReviewCompleted):
                self._save("review.json", event.review.model_dump(mode="json"))

        return record

    def _save(self, name: str, content: Json) -> None:
        write_atomically(self.path / name, json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n")

    def _began(self) -> float:
        with suppress(OSError, ValueError, KeyError, TypeError), self.journal.open("rb") as file:
            return float(json.loads(file.readline())["time"])
        return 0


def lock_workspace(root: Path) -> AbstractContextManager[None]:
    if not root.is_dir():
        raise UsageError(f"The workspace {root} is not a folder. Put it back, or name another with --workspace.")
    return exclusive(root, f"Another run is working in {root}. Wait for it or stop it.")
