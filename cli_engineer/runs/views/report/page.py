"""The page: verdict and evidence first, then each iteration beside the critique that caused it, then the trace."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from cli_engineer import events as e
from cli_engineer.artifacts.diffs import readable
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.storage import write_atomically
from cli_engineer.core.text import clip, counted
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.views.report.graph import plan_graph
from cli_engineer.runs.views.report.markup import Content, Html, tag
from cli_engineer.runs.views.report.timeline import timeline
from cli_engineer.runs.views.trace import Node, tree

_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_SOURCES = {
    "user": "given by you",
    "project": "the project's own",
    "request": "from the request",
    "model": "chosen by the model",
}
_MOST_DIFFS, _LONGEST_DIFF = 200, 60_000


def write(folder: RunFolder, events: Sequence[e.Event], artifacts: ArtifactManager) -> Path:
    root, task = tree(events), folder.start.task
    marks = [event for event in events if isinstance(event, e.TaskCompleted | e.TaskResumed)]
    result = marks[-1].result if marks and isinstance(marks[-1], e.TaskCompleted) else None
    models = {
        profile.name for event in events if isinstance(event, e.ModelsChosen) for profile in event.profiles.values()
    }
    facts = [
        f"{datetime.fromtimestamp(root.start):%Y-%m-%d %H:%M}",
        f"{root.end - root.start:.0f} s",
        str(root.usage),
        *sorted(models),
    ]
    attempts = {event.attempt.number: event.attempt for event in events if isinstance(event, e.IterationCompleted)}
    iterations = enumerate((node for node in root.children if node.kind == "iteration"), 1)
    body = [
        tag("header", _badge(result), tag("h1", task.goal), tag("p.dim", " · ".join(facts))),
        tag("p.request", clip(task.description, 20_000)) if task.description != task.goal else None,
        _evidence(result) if result else None,
        [_iteration(n, node, attempts.get(n), attempts.get(n - 1), artifacts) for n, node in iterations],
        tag("h2", "Trace"),
        timeline(root),
        tag("footer.dim", f"CLI Engineer · {folder.name}"),
    ]
    style = Html(Path(__file__).with_name("style.css").read_text("utf-8"))
    page = tag("html", tag("head", _HEAD, tag("title", task.goal), tag("style", style)), tag("body", body), lang="en")
    write_atomically(path := folder.path / "report.html", f"<!doctype html>\n{page}\n".encode())
    return path


def _badge(result: Result | None) -> Html:
    is_ready = result is not None and result.status is Status.READY
    tone = (
        "good"
        if is_ready and result and result.verified
        else "bad"
        if result and result.status in (Status.NOT_READY, Status.FAILED)
        else "wary"
    )
    return tag(f"span.badge.{tone}", result.verdict if result else "unfinished")


def _evidence(result: Result) -> Content:
    return [
        tag("p.summary", result.summary.removeprefix(f"{result.verdict.capitalize()}.").strip()),
        tag("h2", "Evidence"),
        [_check(check) for check in result.checks] or tag("p.dim", "No check ran on these files."),
        tag(
            "p",
            tag("b", f"{counted(len(result.files), 'file')} changed "),
            [[tag("code", path), " "] for path in result.files[:200]],
        ),
    ]


def _check(result: CheckResult) -> Html:
    tone = "good" if result.outcome is Outcome.PASSED else "bad" if result.blocks else "wary"
    origin = tag("span.dim", f" {_SOURCES[result.check.source]}, {result.seconds:.1f} s")
    heading = tag(
        "summary", tag(f"span.badge.{tone}", result.outcome.words), " ", tag("code", str(result.check)), origin
    )
    return tag("details.check", heading, tag("pre", clip(result.output, 6000) or "(no output)"))


def _iteration(
    number: int, node: Node, attempt: Attempt | None, previous: Attempt | None, artifacts: ArtifactManager
) -> Content:
    events = sorted((event for inner in node.walk() for event in inner.events), key=lambda event: event.time)
    states = {event.result.step.id: event.result.state.value for event in events if isinstance(event, e.StepCompleted)}
    changes: dict[str, Change] = {}
    for event in events:
        if isinstance(event, e.ArtifactEvent):
            changes[event.path] = changes.get(event.path, event).but(after=event.after)
    diffs = [_diff(change, artifacts) for change in list(changes.values())[:_MOST_DIFFS]]
    cause = previous and [
        tag("h3", f"What was wrong after iteration {previous.number}"),
        tag("ul", [tag("li", str(issue)) for issue in previous.issues]),
        [tag("pre", clip(result.output, 1500)) for result in previous.evidence.checks if result.blocks],
    ]
    outcome = "unfinished" if attempt is None else "ready" if attempt.ready else "not ready"
    return [
        tag("h2", f"Iteration {number} ", tag("span.dim", outcome)),
        [plan_graph(event.plan, states) for event in events if isinstance(event, e.PlanCreated)],
        tag(
            "div.beside",
            tag("aside", cause) if cause else None,
            tag("div.diffs", diffs or tag("p.dim", "No file changed.")),
        ),
    ]


def _diff(change: Change, artifacts: ArtifactManager) -> Html:
    lines = clip(readable(change, artifacts), _LONGEST_DIFF).split("\n")[2:]
    kinds = [{"+": "added", "-": "removed", "@": "dim"}.get(line[:1], "same") for line in lines]
    tally = tag("span.dim", f" +{kinds.count('added')} -{kinds.count('removed')}")
    rows = [tag(f"span.{kind}", line or " ") for kind, line in zip(kinds, lines, strict=True)]
    return tag(
        "details.diff",
        tag("summary", tag("code", change.path), tally),
        tag("pre", rows),
        open="open" if len(lines) < 80 else "",
    )
