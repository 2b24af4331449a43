"""`diff` and `undo`, which deal with what one run changed."""

import sys

from cli_engineer.artifacts.patches import git_patch
from cli_engineer.events import FilesSetAside
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.messages import about_an_undo
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.undo import undo
from cli_engineer.runs.views.files import artifacts_of


def print_diff(folder: RunFolder, as_json: bool, only_statistics: bool) -> None:
    """A pipe gets the exact bytes, and a terminal only printable text."""
    artifacts = artifacts_of(folder)
    patches = {change.path: git_patch(change, artifacts.store) for change in artifacts.log.changes}
    patch = b"".join(patches.values())
    if as_json:
        terminal.say_json({"files": list(artifacts.log.state), "patch": patch.decode(errors="surrogateescape")})
    elif only_statistics or sys.stdout.isatty():
        _show(patches, only_statistics)
    else:
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()


def _show(patches: dict[str, bytes], only_statistics: bool) -> None:
    from rich.console import Console

    from cli_engineer.frontends.cli.patch_view import FilePatch, coloured, statistics

    files = [FilePatch(path, patch.decode(errors="replace")) for path, patch in patches.items()]
    console = Console(soft_wrap=True)
    for file in () if only_statistics else files:
        console.print(coloured(file))
    console.print(statistics(files), end="")


def undo_run(folder: RunFolder, force: bool, as_json: bool) -> None:
    undone = undo(folder, force)
    if not as_json:
        terminal.say(about_an_undo(undone, folder))
        return
    fields = {
        "run_dir": folder.path,
        "files": undone.put_back,
        "left_alone": undone.left_alone,
        "not_covered": undone.not_covered,
        "branch": undone.branch,
        "set_aside": folder.set_aside if folder.events(FilesSetAside) else None,
    }
    terminal.say_json(fields)
