"""Writes a run's report.html."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.images import Image
from cli_engineer.core.records.result import Result
from cli_engineer.core.storage import write_atomically
from cli_engineer.errors import Refusal
from cli_engineer.events import ModelsChosen
from cli_engineer.proof.receipt import Line, accounting, receipt
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.handover import closing_words
from cli_engineer.runs.views.overview import latest_result
from cli_engineer.runs.views.report.iterations import iterations
from cli_engineer.runs.views.report.rendering import render, tone_of
from cli_engineer.runs.views.report.timeline import timeline
from cli_engineer.runs.views.trace import SpanNode, span_tree


def write_report(folder: RunFolder, history: Sequence[BaseEvent], store: VersionStore) -> Path:
    result = latest_result(history)
    root = span_tree(history)
    facts = _facts(root, result)
    if (chosen := folder.deciding_run) != folder:
        root = span_tree(chosen.events())
        store = store.at(chosen.objects)
    lines = receipt(result.findings, result.requirements) if result else []
    page = render(
        "page.html",
        title=folder.start.task.goal,
        run_name=folder.name,
        task=folder.start.task,
        result=result,
        receipt=lines,
        rest_of_the_summary=_rest_of_the_summary(result, lines) if result else "",
        pictures=_pictures(folder, result) if result else {},
        folder=shlex.quote(str(result.workspace)) if result else "",
        tone=tone_of(result.verdict if result else ""),
        facts=facts,
        iterations=iterations(root, store),
        timeline=timeline(root),
    )
    path = folder.report
    write_atomically(path, page.encode())
    return path


def _rest_of_the_summary(result: Result, lines: Sequence[Line]) -> str:
    """Without the parts that the page shows in its own way."""
    shown = {*map(str, lines), *accounting(result.requirements)}
    text = result.summary.removeprefix(f"{result.verdict.capitalize()}.")
    text = text.replace("\n".join(closing_words(result)), "")
    return "\n".join(line for line in text.split("\n") if line not in shown).strip()


def _pictures(folder: RunFolder, result: Result) -> dict[str, str]:
    """By each page's path, its picture as a data URL, so that the report can be sent on as one file."""
    pictures = {}
    for page in result.pages:
        file = folder.path / page.picture
        if file.resolve().is_relative_to(folder.path):
            with suppress(OSError, Refusal):
                pictures[page.path] = Image.of(page.path, file.read_bytes()).data_url
    return pictures


def _facts(root: SpanNode, result: Result | None) -> list[str]:
    choices = [event for event in root.own_events if isinstance(event, ModelsChosen)]
    models = {profile.name for choice in choices for profile in choice.profiles.values()}
    started = f"{datetime.fromtimestamp(root.start):%Y-%m-%d %H:%M}"
    return [started, f"{root.seconds:.0f} s", str(result.usage if result else root.usage), *sorted(models)]
