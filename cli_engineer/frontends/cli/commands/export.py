"""`export`, which copies a new project out of its run's folder."""

from pathlib import Path

from cli_engineer.core.text import counted, listed
from cli_engineer.frontends.cli import terminal
from cli_engineer.runs.export import export
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.handover import how_to_run


def export_run(run: RunFolder, destination: Path, as_json: bool) -> None:
    done = export(run, destination)
    if as_json:
        terminal.say_json({"run_dir": run.path, "path": done.path, "files": sorted([*done.files, *done.added])})
        return
    lines = [f"Copied {counted(len(done.files), 'file')} to {done.path}. The run ended {done.verdict}."]
    if done.added:
        lines.append(f"Added what it lacked: {listed(done.added)}.")
    lines.append('`cli-engineer run --continue "REQUEST"` now works on this copy.')
    terminal.say("\n".join([*lines, *how_to_run(done.recipe, str(done.path))]))
