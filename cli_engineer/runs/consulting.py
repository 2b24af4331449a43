"""Lets the Interpreter ask a model before the run, and so its journal, exists."""

import threading
from contextlib import ExitStack
from pathlib import Path

from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent, EventBus
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.usage import Usage
from cli_engineer.errors import ServiceError, Stopped
from cli_engineer.models.gateway import Overflow
from cli_engineer.models.pool import ModelPool
from cli_engineer.stages.placing import Placement, ask_where
from cli_engineer.workspace.secret_files import guarded_workspace


class Consultant:
    """Keeps the events of its call, which the run then journals and pays for as its own."""

    def __init__(self, configuration: Configuration, cleanup: ExitStack) -> None:
        self._configuration = configuration
        self._cleanup = cleanup
        self._bus = EventBus()
        self.pool: ModelPool | None = None
        """The models, if they had to be opened. The run goes on with them."""

    @property
    def events(self) -> list[BaseEvent]:
        return self._bus.history

    @property
    def cancelled(self) -> threading.Event:
        """Is set if the user interrupted the call, so that the run ends as any interrupted one does."""
        return self._bus.cancelled

    def place(self, request: str, folder: Path) -> Placement | None:
        """None where the keywords have to decide. If the service is down, it is the run that reports it."""
        self.pool = self._cleanup.enter_context(ModelPool(self._configuration))
        if self.pool.has_a_model_to_load:  # it may have to be downloaded first, and nothing shows progress yet
            return None
        span = self._bus.span().child("place")
        try:
            models = self.pool.gateway(span.notice, Usage())
            if not models.profile(Role.SUMMARY).small:
                return ask_where(span, models, request, guarded_workspace(folder, self._configuration.credentials))
        except (ServiceError, Stopped, Overflow):
            pass
        except KeyboardInterrupt:
            self.cancelled.set()
        return None
