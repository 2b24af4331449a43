"""The commands that look back at runs. None of them loads a model's SDK."""

import shutil
import sys
from contextlib import suppress

from cli_engineer.core.text import counted, listed, one_line
from cli_engineer.errors import Busy, UsageError
from cli_engineer.events import PlanCreated, ReviewCompleted
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.formatting import plan_text
from cli_engineer.frontends.cli.options import Common
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.views.overview import Overview


def find(options: Common, name: str | None) -> RunFolder:
    return RunFolder.find(options.configuration().settings.artifacts, name)


def list_runs(options: Common) -> None:
    artifacts, overviews = options.configuration().settings.artifacts, []
    for folder in reversed(RunFolder.all(artifacts)):
        try:
            overviews.append(Overview.of(folder))
        except UsageError as error:
            terminal.tell(str(error))
    if options.json:
        return terminal.say_json([overview.model_dump(mode="json", exclude={"result"}) for overview in overviews])
    rows = [
        [
            o.name[:15],
            f"{o.started_at:%b %d %H:%M}",
            one_line(o.request, 40),
            o.verdict,
            str(len(o.files)),
            o.usage.price,
        ]
        for o in overviews
    ]
    if len({row[0] for row in rows}) < len(rows):  # the time alone does not tell them apart
        rows = [[overview.name, *row[1:]] for overview, row in zip(overviews, rows, strict=True)]
    heading = ["Run", "When", "Request", "Verdict", "Files", "Cost"]
    return terminal.say(terminal.table([heading, *rows]) if rows else f"There are no runs in {artifacts}.")


def show(options: Common, name: str | None) -> None:
    from cli_engineer.runs.undo import artifacts_of

    folder = find(options, name)
    overview, artifacts, events = Overview.of(folder), artifacts_of(folder), folder.events(PlanCreated, ReviewCompleted)
    plan = next((event.plan for event in reversed(events) if isinstance(event, PlanCreated)), None)
    review = next((event.review for event in reversed(events) if isinstance(event, ReviewCompleted)), None)
    matches = {path: artifacts.holds(path, version) for path, version in artifacts.state.items()}
    if options.json:
        shown = {"plan": plan, "review": review}
        return terminal.say_json({
            **(overview.result.model_dump(mode="json") if overview.result else {}),
            **overview.model_dump(mode="json", exclude={"result"}),
            **{name: record and record.model_dump(mode="json") for name, record in shown.items()},
            "matches": matches,
        })  # fmt: skip
    sections = {
        folder.name: f"{overview.request}\n{overview.verdict}; {overview.usage}",
        "Plan": plan and plan_text(plan),
        "Checks": overview.result and "\n".join(f"{r.check}: {r.outcome.words}" for r in overview.result.checks),
        "Review": review and "\n".join([f"{review.quality}: {review.summary}", *map(str, review.issues)]),
        "Summary": overview.result and (overview.result.issues or overview.result.notes) and overview.result.summary,
        f"Files in {folder.workspace}": terminal.table(
            [[p, "as written" if ok else "changed since"] for p, ok in matches.items()]
        ),
    }
    return terminal.say(
        "\n\n".join(f"{title}\n  " + str(text).replace("\n", "\n  ") for title, text in sections.items() if text)
    )


def print_diff(folder: RunFolder, as_json: bool = False) -> None:
    from cli_engineer.artifacts.diffs import patch
    from cli_engineer.runs.undo import artifacts_of

    artifacts = artifacts_of(folder)
    whole = b"".join(patch(change, artifacts) for change in artifacts.changes)
    if as_json:
        terminal.say_json({"files": list(artifacts.state), "patch": whole.decode(errors="surrogateescape")})
    elif sys.stdout.isatty():
        terminal.say(whole.decode(errors="replace"), end="")
    else:
        sys.stdout.buffer.write(whole)
        sys.stdout.buffer.flush()


def write_report(options: Common, name: str | None) -> None:
    from cli_engineer.runs.undo import artifacts_of
    from cli_engineer.runs.views import report

    folder = find(options, name)
    artifacts = artifacts_of(folder)
    artifacts.workspace.secrets = options.configuration().credentials.secrets(folder.workspace)
    path = report.write(folder, folder.events(), artifacts)
    terminal.say_json({"report": path}) if options.json else terminal.say(str(path))


def undo_run(folder: RunFolder, force: bool = False, as_json: bool = False) -> None:
    from cli_engineer.runs.undo import undo

    files = undo(folder, force)
    if as_json:
        terminal.say_json({"run_dir": folder.path, "files": files})
    else:
        terminal.say(f"Put back {listed(files, 30)}." if files else f"{folder.name} left nothing to put back.")


def prune(options: Common, keep: int, projects: bool, dry_run: bool) -> None:
    """A run's folder may hold the only copy of a project, so that goes only when asked for."""
    folders, pruned = RunFolder.all(options.configuration().settings.artifacts), []
    old = folders[: max(len(folders) - keep, 0)]
    spared = [folder for folder in old if not projects and any(folder.path.glob("files/*"))]
    for folder in (folder for folder in old if folder not in spared):
        with suppress(Busy), folder.lock():
            if not dry_run:
                shutil.rmtree(folder.path)
            pruned.append(folder.name)
    if options.json:
        return terminal.say_json({"pruned": pruned, "spared": [folder.name for folder in spared]})
    note = f" Spared {counted(len(spared), 'run')} holding a project; --projects deletes those too." if spared else ""
    return terminal.say(
        "\n".join([*pruned, f"{'Would delete' if dry_run else 'Deleted'} {counted(len(pruned), 'run')}.{note}"])
    )
