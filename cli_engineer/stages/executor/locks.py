"""Keeps steps that are in flight together out of each other's way."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cli_engineer.core.records.plan import Step
from cli_engineer.errors import Refusal


class Traffic:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._owners: dict[str, str] = {}
        self._half_landed: set[str] = set()
        self._command_running = False

    def admit(self, step: Step) -> bool:
        """Whether the step may start now. If so, its files are its own until it leaves."""
        with self._changed:
            if is_free := self._owners.keys().isdisjoint(step.files):
                self._owners |= dict.fromkeys(step.files, step.id)
            return is_free

    def claim(self, step: Step, path: str) -> None:
        with self._changed:
            if (owner := self._owners.setdefault(path, step.id)) != step.id:
                raise Refusal(f"Step {owner} is working on this file. Leave it, and say in closing what it needs.")

    def leave(self, step: Step) -> None:
        with self._changed:
            self._owners = {path: owner for path, owner in self._owners.items() if owner != step.id}
            self._half_landed.discard(step.id)
            self._changed.notify_all()

    def begin_landing(self, step: Step) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._command_running)
            self._half_landed.add(step.id)

    @contextmanager
    def command(self, step: Step) -> Iterator[None]:
        """A step that asks for a command counts as having landed its work, so two that ask cannot deadlock."""
        with self._changed:
            had_landed = step.id in self._half_landed
            self._half_landed.discard(step.id)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._command_running and not self._half_landed)
            self._command_running = True
        try:
            yield
        finally:
            with self._changed:
                self._command_running = False
                if had_landed:
                    self._half_landed.add(step.id)
                self._changed.notify_all()
