"""For a back end that cannot make `.git` read-only: puts back git's settings and hooks after each command.

Those files start programs, so through them a command could act later, outside the sandbox.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cli_engineer.core.bus import Span
from cli_engineer.core.storage import write_atomically
from cli_engineer.workspace.sandbox.policy import Policy


class _Saved(NamedTuple):
    """A file's content and permissions."""

    data: bytes
    mode: int


@contextmanager
def restoring_git_settings(policy: Policy, span: Span) -> Iterator[None]:
    repositories = [path for path in policy.protected if path.name == ".git" and path.is_dir()]
    before = _settings_and_hooks(repositories)
    try:
        yield
    finally:
        after = _settings_and_hooks(repositories)
        for path in before.keys() | after.keys():
            if before.get(path) == after.get(path):
                continue
            if path in before:
                write_atomically(path, before[path].data, before[path].mode)
            else:
                path.unlink()
            span.notice(f"A command changed {path}; it has been put back.")


def _settings_and_hooks(repositories: Sequence[Path]) -> dict[Path, _Saved]:
    saved = {}
    for repository in repositories:
        for path in (repository / "config", *repository.glob("hooks/*")):
            if path.is_file():
                saved[path] = _Saved(path.read_bytes(), path.stat().st_mode & 0o777)
    return saved
