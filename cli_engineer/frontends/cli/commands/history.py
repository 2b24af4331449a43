"""`runs` and `prune`, which deal with all the runs."""

from collections.abc import Sequence

from cli_engineer.core.text import counted
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import CommonOptions
from cli_engineer.runs.folder import DATE_AND_TIME_LENGTH, RunFolder
from cli_engineer.runs.prune import prune
from cli_engineer.runs.views.overview import Overview

_LEAST_ROOM_FOR_A_REQUEST = 20


def list_runs(options: CommonOptions) -> None:
    artifacts = options.configuration().settings.artifacts
    overviews = []
    for folder in reversed(RunFolder.all(artifacts)):
        try:
            overviews.append(Overview.of(folder))
        except UsageError as error:  # one damaged run does not hide the others
            terminal.tell(str(error))
    if options.json:
        terminal.say_json([overview.model_dump(mode="json", exclude={"result"}) for overview in overviews])
    elif overviews:
        terminal.say(_table(overviews))
    else:
        terminal.say(f"There are no runs in {artifacts}.")


def prune_runs(options: CommonOptions, keep: int, projects: bool, dry_run: bool) -> None:
    outcome = prune(options.configuration().settings.artifacts, keep, projects, dry_run)
    if options.json:
        terminal.say_json({"pruned": outcome.pruned, "spared": outcome.spared})
        return
    verb = "Would delete" if dry_run else "Deleted"
    total = f"{verb} {counted(len(outcome.pruned), 'run')}."
    if outcome.spared:
        spared = counted(len(outcome.spared), "run")
        total += f" Spared {spared} holding a project, a patch or files set aside; --projects deletes those too."
    terminal.say("\n".join([*outcome.pruned, total]))


def _table(overviews: Sequence[Overview]) -> str:
    """A run's name is cut down to its date and time, if that tells all the runs apart."""
    names = [overview.name[:DATE_AND_TIME_LENGTH] for overview in overviews]
    if len(set(names)) < len(names):
        names = [overview.name for overview in overviews]
    rows = [["Run", "Verdict", "Files", "Cost", "Request"]]
    rows += [
        [name, run.verdict, str(len(run.files)), run.usage.price, run.request]
        for name, run in zip(names, overviews, strict=True)
    ]
    return terminal.table_to_the_edge(rows, _LEAST_ROOM_FOR_A_REQUEST)
