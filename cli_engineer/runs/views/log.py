"""Events as standard log records."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cli_engineer import events as e
from cli_engineer.core.bus import Subscriber
from cli_engineer.runs.views.narration import narrate

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"


@contextmanager
def logging_to(path: Path) -> Iterator[Subscriber]:
    """A subscriber that logs to `path` and to the `cli_engineer.events` logger."""
    logger, file = logging.getLogger("cli_engineer.events"), logging.FileHandler(path, encoding="utf-8", delay=True)
    file.setFormatter(logging.Formatter(LOG_FORMAT))
    file.handleError = lambda record: None  # type: ignore[method-assign]  # a full disk is the journal's to report

    def log(event: e.Event) -> None:
        if isinstance(event, e.TextStreamed):
            return
        words = narrate(event)
        detail = f"{event.model}: {event.usage}" if isinstance(event, e.ApiCallCompleted) else (words or "").strip()
        level = logging.INFO if words else logging.DEBUG
        record = logger.makeRecord(logger.name, level, "", 0, "%s %s %s", (event.span, event.type, detail), None)
        file.handle(record)
        if logger.isEnabledFor(level):
            logger.handle(record)

    try:
        yield log
    finally:
        with suppress(OSError):
            file.close()
