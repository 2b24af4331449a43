"""`diff` and `undo`, which deal with what one run changed."""

import sys

from cli_engineer.artifacts.patches import git_patch
from cli_engineer.core.text import listed
from cli_engineer.frontends.cli import terminal
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.undo import artifacts_of, undo


def print_diff(folder: RunFolder, as_json: bool = False) -> None:
    """A pipe gets the exact bytes, and a terminal only printable text."""
    artifacts = artifacts_of(folder)
    patch = b"".join(git_patch(change, artifacts.store) for change in artifacts.log.changes)
    if as_json:
        terminal.say_json({"files": list(artifacts.log.state), "patch": patch.decode(errors="surrogateescape")})
    elif sys.stdout.isatty():
        terminal.say(patch.decode(errors="replace"), end="")
    else:
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()


def undo_run(folder: RunFolder, force: bool = False, as_json: bool = False) -> None:
    files = undo(folder, force)
    if as_json:
        terminal.say_json({"run_dir": folder.path, "files": files})
    elif files:
        terminal.say(f"Put back {listed(files, 30)}.")
    else:
        terminal.say(f"{folder.name} left nothing to put back.")
