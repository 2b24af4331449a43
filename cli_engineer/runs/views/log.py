"""Events as standard log records."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cli_engineer.core.bus import BaseEvent, Subscriber
from cli_engineer.events import ApiCallCompleted
from cli_engineer.runs.views.narration import narrate

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"


class _LogFile(logging.FileHandler):
    """A log file that says nothing when it cannot be written. A full disk is the journal's to report."""

    def handleError(self, record: logging.LogRecord) -> None:
        pass


@contextmanager
def logging_to(path: Path) -> Iterator[Subscriber]:
    """Yield a subscriber that logs every event to `path`, and to the `cli_engineer.events` logger at its level."""
    logger = logging.getLogger("cli_engineer.events")
    file = _LogFile(path, encoding="utf-8", delay=True)
    file.setFormatter(logging.Formatter(LOG_FORMAT))

    def log(event: BaseEvent) -> None:
        if not event.is_journalled:
            return
        words = narrate(event)
        level = logging.INFO if words else logging.DEBUG
        detail = f"{event.model}: {event.usage}" if isinstance(event, ApiCallCompleted) else words.strip()
        message = f"{event.span} {event.type} {detail}"
        # The file is not attached to the logger, which all the runs of a batch share.
        file.handle(logging.makeLogRecord({"levelname": logging.getLevelName(level), "msg": message}))
        logger.log(level, "%s", message)

    try:
        yield log
    finally:
        with suppress(OSError):
            file.close()
