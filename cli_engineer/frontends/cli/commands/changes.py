"""`diff`, `undo` and `export`, which deal with what one run changed."""

import sys
from collections.abc import Sequence
from pathlib import Path

from cli_engineer.artifacts.diffs import git_patch
from cli_engineer.core.records.lines import ChangedLine, how_many_to_read
from cli_engineer.core.text import counted, listed
from cli_engineer.events import FilesSetAside
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.messages import about_an_undo
from cli_engineer.runs.delivery.export import export, how_to_run
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.undo import undo
from cli_engineer.runs.views.overview import artifacts_of, latest_result
from cli_engineer.toolchains.project_files import SCENARIOS_IN_A_PROJECT


def print_diff(folder: RunFolder, as_json: bool, only_statistics: bool) -> None:
    """A pipe gets the exact bytes, and a terminal only printable text."""
    artifacts = artifacts_of(folder)
    patches = {change.path: git_patch(change, artifacts.store) for change in artifacts.log.changes}
    patch = b"".join(patches.values())
    if as_json:
        terminal.say_json({"files": list(artifacts.log.state), "patch": patch.decode(errors="surrogateescape")})
    elif only_statistics or sys.stdout.isatty():
        result = latest_result(folder.events())
        _show(patches, result.lines if result else (), only_statistics)
    else:
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()


def _show(patches: dict[str, bytes], judged: Sequence[ChangedLine], only_statistics: bool) -> None:
    from rich.console import Console

    from cli_engineer.frontends.cli.ui.styling import FilePatch, coloured, statistics

    files = [FilePatch(path, patch.decode(errors="replace")) for path, patch in patches.items()]
    console = Console(soft_wrap=True)
    for file in () if only_statistics else files:
        console.print(coloured(file, judged))
    console.print(statistics(files), end="")
    if judged and not only_statistics:
        console.print(f" {how_many_to_read(judged)}", highlight=False)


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


def export_run(run: RunFolder, destination: Path, as_json: bool) -> None:
    """`export`, which copies a new project out of its run's folder."""
    done = export(run, destination)
    if as_json:
        terminal.say_json({"run_dir": run.path, "path": done.path, "files": sorted([*done.files, *done.added])})
        return
    lines = [f"Copied {counted(len(done.files), 'file')} to {done.path}. The run ended {done.verdict}."]
    scenarios = [path for path in done.added if path.startswith(SCENARIOS_IN_A_PROJECT)]
    if lacked := [path for path in done.added if path not in scenarios]:
        lines.append(f"Added what it lacked: {listed(lacked)}.")
    if scenarios:
        lines.append(
            f"Added its scenarios. To run them: pip install pytest playwright && pytest {SCENARIOS_IN_A_PROJECT}"
        )
    lines.append('`cli-engineer run --continue "REQUEST"` now works on this copy.')
    terminal.say("\n".join([*lines, *how_to_run(done.recipe, str(done.path))]))
