"""A run's temporary folder. One that a killed process left behind is removed by the next."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cli_engineer.core.storage import exclusive
from cli_engineer.errors import Busy

_PREFIX = "cli-engineer-"
_MARK = ".locked-while-in-use"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    remove_abandoned_folders()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        with exclusive(folder, f"{folder} is in use."):
            (folder / _MARK).touch()
            yield folder


def remove_abandoned_folders() -> None:
    """A folder gets its mark only once it is locked, and the lock dies with its process."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError, Busy):
            if (folder / _MARK).stat().st_uid == os.geteuid():
                with exclusive(folder, f"{folder} is in use."):
                    shutil.rmtree(folder, ignore_errors=True)
