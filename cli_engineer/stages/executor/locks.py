"""Keeps steps that run side by side out of each other's way."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cli_engineer.core.records.plan import Step
from cli_engineer.errors import Refusal


class FileLocks:
    """Gives each file to one running step. A command waits until no other step is partway through its writes."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._owners: dict[str, str] = {}
        """By path, the id of the step that may write it."""
        self._writing: set[str] = set()
        """The ids of the running steps that have written something, and may have more to write."""
        self._command_is_running = False

    def try_acquire(self, step: Step) -> bool:
        """Give the step its planned files, unless a running step has one of them."""
        with self._changed:
            if not self._owners.keys().isdisjoint(step.files):
                return False
            self._owners |= dict.fromkeys(step.files, step.id)
            return True

    def claim(self, step: Step, path: str) -> None:
        """Give the step a further file, or raise Refusal."""
        with self._changed:
            owner = self._owners.setdefault(path, step.id)
        if owner != step.id:
            raise Refusal(f"Step {owner} is working on this file. Leave it, and say in closing what it needs.")

    def release(self, step: Step) -> None:
        with self._changed:
            self._owners = {path: owner for path, owner in self._owners.items() if owner != step.id}
            self._writing.discard(step.id)
            self._changed.notify_all()

    def begin_writing(self, step: Step) -> None:
        """Wait until no command is running, which would otherwise be blamed for the step's files."""
        with self._changed:
            self._changed.wait_for(lambda: not self._command_is_running)
            self._writing.add(step.id)

    @contextmanager
    def command(self, step: Step) -> Iterator[None]:
        """Hold the workspace for a command. A step that waits here is not writing, so two cannot deadlock."""
        with self._changed:
            was_writing = step.id in self._writing
            self._writing.discard(step.id)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._command_is_running and not self._writing)
            self._command_is_running = True
        try:
            yield
        finally:
            with self._changed:
                self._command_is_running = False
                if was_writing:
                    self._writing.add(step.id)
                self._changed.notify_all()
