"""`runs`, `prune`, `show` and `report`, which list and describe the stored runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.findings import ReviewResult
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.text import counted
from cli_engineer.errors import UsageError
from cli_engineer.events import PlanCreated, ReviewCompleted
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import CommonOptions
from cli_engineer.frontends.cli.ui import formatting
from cli_engineer.frontends.cli.ui.formatting import attempts_text, plan_text
from cli_engineer.runs.store.folder import DATE_AND_TIME_LENGTH, RunFolder
from cli_engineer.runs.store.prune import prune
from cli_engineer.runs.views.overview import Overview, artifacts_of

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


@dataclass(frozen=True)
class _Details:
    """All that `show` prints."""

    overview: Overview
    plan: Plan | None
    review: ReviewResult | None
    matches: dict[str, bool]
    """By path, whether each of the run's files is still as the run left it."""


def show_run(folder: RunFolder, as_json: bool) -> None:
    artifacts = artifacts_of(folder)
    behind = folder.deciding_run
    plans = behind.events_of(PlanCreated)
    reviews = behind.events_of(ReviewCompleted)
    in_the_workspace = {} if folder.start.task.works_in_a_copy else artifacts.log.state
    details = _Details(
        overview=Overview.of(folder),
        plan=plans[-1].plan if plans else None,
        review=reviews[-1].review if reviews else None,
        matches={path: artifacts.workspace.holds(path, version) for path, version in in_the_workspace.items()},
    )
    if as_json:
        terminal.say_json(_as_json(details))
    else:
        terminal.say(_as_text(details, folder))


def report_on(folder: RunFolder, options: CommonOptions) -> None:
    from cli_engineer.runs.views.report.page import write_report
    from cli_engineer.workspace.secret_files import guarded_workspace

    secrets = guarded_workspace(folder.workspace, options.configuration().credentials).secrets
    path = write_report(folder, folder.events(), artifacts_of(folder, secrets).store)
    if options.json:
        terminal.say_json({"report": path})
    else:
        terminal.say(str(path))


def _as_json(details: _Details) -> Json:
    overview = details.overview
    fields = formatting.as_json(overview.result) if overview.result else {}
    fields |= overview.model_dump(mode="json", exclude={"result"})
    fields["plan"] = details.plan.model_dump(mode="json") if details.plan else None
    fields["review"] = details.review.model_dump(mode="json") if details.review else None
    fields["matches"] = details.matches
    return fields


def _as_text(details: _Details, folder: RunFolder) -> str:
    overview = details.overview
    result = overview.result
    review = details.review
    sections = {folder.name: f"{overview.request}\n{overview.verdict}; {overview.usage}"}
    if result and (result.findings or result.issues or result.notes or result.blocked):
        sections["Summary"] = result.summary
    if details.plan and details.plan.steps:
        sections["Plan"] = plan_text(details.plan)
    if result and result.checks:
        sections["Checks"] = "\n".join(f"{ran.check}: {ran.outcome.words}" for ran in result.checks)
    if review:
        sections["Review"] = "\n".join([f"{review.quality}: {review.summary}", *map(str, review.issues)])
    if result and result.attempts:
        sections["Attempts"] = attempts_text(result)
    if folder.start.task.works_in_a_copy and overview.files:
        place = f"on the branch {result.branch}" if result and result.branch else "that `diff` prints"
        sections[f"Files {place}"] = "\n".join(overview.files)
    if details.matches:
        rows = [[path, "as written" if matches else "changed since"] for path, matches in details.matches.items()]
        sections[f"Files in {folder.workspace}"] = terminal.table(rows)
    return "\n\n".join(f"{title}\n{text}".replace("\n", "\n  ") for title, text in sections.items())
