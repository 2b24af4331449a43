"""Writes a run's report.html, with its time line. The templates of this folder escape every value."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cli_engineer import events
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.checks import Scenario
from cli_engineer.core.records.findings import Verdict
from cli_engineer.core.records.lines import how_many_to_read
from cli_engineer.core.records.messages import Image
from cli_engineer.core.records.proof import Standing
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.storage import write_atomically
from cli_engineer.core.text import clip, counted, printable
from cli_engineer.errors import Refusal
from cli_engineer.events import ModelsChosen
from cli_engineer.proof.checks.names import is_meant_by
from cli_engineer.proof.receipt import Line, accounting, heading, open_questions, receipt
from cli_engineer.runs.delivery.export import closing_words
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.views.narration import narrate
from cli_engineer.runs.views.overview import latest_result
from cli_engineer.runs.views.report.diffs import diffs_of
from cli_engineer.runs.views.report.iterations import iterations
from cli_engineer.runs.views.trace import SpanNode, span_tree

if TYPE_CHECKING:
    import jinja2

_SHORTEST_RUN = 0.001  # seconds, so that nothing is divided by zero


def write_report(folder: RunFolder, history: Sequence[BaseEvent], store: VersionStore) -> Path:
    """Writes a run's report.html."""
    result = latest_result(history)
    root = span_tree(history)
    facts = _facts(root, result)
    if (chosen := folder.deciding_run) != folder:
        root = span_tree(chosen.events())
        store = store.at(chosen.objects)
    lines = receipt(result.findings) if result else []
    page = render(
        "page.html",
        title=folder.start.task.goal,
        run_name=folder.name,
        task=folder.start.task,
        result=result,
        receipt=lines,
        rest_of_the_summary=_rest_of_the_summary(result, lines) if result else "",
        scenarios=_scenarios_by_requirement(result) if result else {},
        pictures=_pictures(folder, result) if result else {},
        folder=shlex.quote(str(result.workspace)) if result else "",
        tone=_tone_of(result.verdict if result else ""),
        facts=facts,
        how_many_to_read=how_many_to_read(result.lines) if result else "",
        change=diffs_of(list(root.all_events()), store, result.lines) if result and result.lines else [],
        iterations=iterations(root, store),
        timeline=timeline(root),
    )
    path = folder.report
    write_atomically(path, page.encode(errors="replace"))
    return path


def _rest_of_the_summary(result: Result, lines: Sequence[Line]) -> str:
    """Without the parts that the page shows in its own way."""
    shown = {*map(str, lines), *accounting(result.requirements), *open_questions(result.questions)}
    text = result.summary.removeprefix(heading(result.verdict, result.lines))
    text = text.removeprefix(heading(result.verdict, ()))
    text = text.replace("\n".join(closing_words(result)), "")
    return "\n".join(line for line in text.split("\n") if line not in shown).strip()


def _scenarios_by_requirement(result: Result) -> dict[str | None, list[Scenario]]:
    """Each goes with the first that it proves, or else with None."""
    proven = [wanted for wanted in result.requirements if wanted.status is Standing.PROVEN]
    scenarios: dict[str | None, list[Scenario]] = defaultdict(list)
    for scenario in result.scenarios:
        ids = (wanted.id for wanted in proven if any(is_meant_by(scenario.name, name) for name in wanted.tests))
        scenarios[next(ids, None)].append(scenario)
    return scenarios


def _pictures(folder: RunFolder, result: Result) -> dict[str, str]:
    """By its path, each picture as a data URL, so that the report can be sent on as one file."""
    pictures = {}
    for path in (*(page.picture for page in result.pages), *(scenario.picture for scenario in result.scenarios)):
        file = folder.path / path
        if file.resolve().is_relative_to(folder.path):
            with suppress(OSError, Refusal):
                pictures[path] = Image.of(path, file.read_bytes()).data_url
    return pictures


def _facts(root: SpanNode, result: Result | None) -> list[str]:
    choices = [event for event in root.own_events if isinstance(event, ModelsChosen)]
    models = {profile.name for choice in choices for profile in choice.profiles.values()}
    started = f"{datetime.fromtimestamp(root.start):%Y-%m-%d %H:%M}"
    return [started, f"{root.seconds:.0f} s", str(result.usage if result else root.usage), *sorted(models)]


@dataclass(frozen=True)
class Row:
    """One span on the time line."""

    node: SpanNode
    style: str
    """The CSS class of its bar."""
    position: str
    """The CSS that places its bar."""
    starts_open: bool
    texts: list[tuple[str, str]]
    """Each with its title."""
    children: list["Row"]


def timeline(root: SpanNode) -> Row:
    whole = max(root.seconds, _SHORTEST_RUN)

    def row(node: SpanNode) -> Row:
        return Row(
            node=node,
            style=_style(node),
            position=f"left:{(node.start - root.start) / whole:.2%};width:{node.seconds / whole:.2%}",
            starts_open=node.has(events.TaskStarted, events.IterationStarted),
            texts=[(title, text) for event in node.own_events for title, text in _texts(event) if text],
            children=[row(child) for child in node.children],
        )

    return row(root)


def _style(node: SpanNode) -> str:
    if node.failed:
        return "bad"
    if node.has(events.ApiCallStarted, events.ApiCallCompleted):
        return "call"
    return "work"


def _texts(event: BaseEvent) -> Iterator[tuple[str, str]]:
    match event:
        case events.ConversationOpened():
            yield "Instructions", event.system
            yield "Input", event.prompt
        case events.ContextCompressed():
            yield "Input from here on", event.prompt
        case events.ApiCallCompleted(reply=reply):
            calls = [f"{call.name} {call.arguments}" for call in reply.calls]
            yield "Reasoning", reply.reasoning
            yield "Output", "\n".join([reply.text, *calls]).strip()
        case events.ToolCompleted(output=text) | events.FeedbackGiven(text=text):
            yield "Told to the model", text
        case events.CheckCompleted(result=result):
            yield result.outcome.words.capitalize(), result.output or "(no output)"
        case events.Notice() | events.ApiCallRetried() | events.ArtifactEvent():
            yield "", narrate(event).strip()


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> "jinja2.Environment":
    """It keeps the compiled templates, and a batch writes its page again after each task."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clip": clip, "counted": counted, "tone": _tone_of}
    return environment


def _tone_of(verdict: str) -> str:
    """The CSS class of a verdict."""
    if verdict == Verdict.VERIFIED:
        return "good"
    return "bad" if verdict in (Status.NOT_READY.words, Status.FAILED.words) else "wary"


def _without_control_characters(value: object) -> object:
    """What a macro has rendered is markup already, and must stay so."""
    if hasattr(value, "__html__"):
        return value
    return printable(str(value))
