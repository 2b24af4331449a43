"""Where a back end cannot make paths read-only, puts back the files through which a command could outlive its run.

Those are git's settings and hooks, which start programs. The journal looks after itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.storage import write_atomically
from cli_engineer.workspace.sandbox.policy import Policy


@contextmanager
def guarding(policy: Policy, span: Span, enabled: bool) -> Iterator[None]:
    repositories = [path for path in policy.protected if enabled and path.name == ".git" and path.is_dir()]
    before = _control_files(repositories)
    try:
        yield
    finally:
        after = _control_files(repositories)
        for path in [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]:
            write_atomically(path, *before[path]) if path in before else path.unlink()
            span.notice(f"A command changed {path}; it has been put back.")


def _control_files(repositories: list[Path]) -> dict[Path, tuple[bytes, int]]:
    paths = [path for git in repositories for path in (git / "config", *git.glob("hooks/*")) if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mode & 0o777) for path in paths}
