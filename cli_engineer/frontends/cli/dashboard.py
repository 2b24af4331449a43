"""The live view of a run. What is finished scrolls up as plain lines, and only a panel below them is redrawn."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.checks import Outcome, Phase
from cli_engineer.core.records.plan import Step
from cli_engineer.core.text import counted, one_line, printable
from cli_engineer.frontends.cli.dashboard_state import RUNNING, WAITING, DashboardState
from cli_engineer.runs.views.narration import narrate

_MARKS = {
    WAITING: Text("·", "dim"),
    "done": Text("✓", "green"),
    "failed": Text("✗", "red"),
    "skipped": Text("-", "yellow"),
}
_STREAM_LINES = 6
_LINES_AROUND_THE_ROWS = 7
_COLUMNS_AROUND_THE_TEXT = 6
_WIDEST = 80  # a terminal that is made narrower than the panel rewraps it, which leaves a trail


class Dashboard:
    """Shows events in a terminal that can be redrawn. Use it in a `with` block."""

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console()
        self._began = time.monotonic()
        self._state = DashboardState()
        self._spinner = Spinner("dots", style="cyan")
        self._held_lines: list[Text] | None = None
        self._one_question_at_a_time = threading.Lock()
        self._live = Live(console=self._console, get_renderable=self.render, refresh_per_second=8, transient=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, event: BaseEvent) -> None:
        self._state.update(event)
        inner = event.event if isinstance(event, events.AttemptProgressed) else event
        if words := narrate(event):
            self._print(Text(words, _style(inner)))
        if isinstance(inner, events.ModelsChosen):  # not sooner, since a download draws its own progress bar
            self._live.start()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Clear the panel and hold back new lines, so that a question can be asked."""
        with self._one_question_at_a_time:
            held: list[Text] = []
            self._held_lines = held
            self._live.stop()
            try:
                yield
            finally:
                self._held_lines = None
                for line in held:
                    self._print(line)
                self._live.start()

    def render(self) -> RenderableType:
        """No line wraps and the panel stays lower than the screen, or redrawing would leave trails."""
        height = max(self._console.height - _LINES_AROUND_THE_ROWS, 2)
        width = min(self._console.width, _WIDEST)
        rows = Table.grid(padding=(0, 1), expand=True)
        rows.add_column(width=1)
        rows.add_column(ratio=1, no_wrap=True, overflow="ellipsis")

        steps = self._steps_that_fit(max(height - _STREAM_LINES - 1, height // 2))
        for step, state in steps:
            style = "dim" if state == WAITING else ""
            rows.add_row(_MARKS.get(state, self._spinner), _line(f"{step.id}: {step.description}", style))
        activity = self._state.activity
        if hidden := len(self._state.steps) - len(steps):
            activity += f"  (+{hidden} steps)"
        rows.add_row(self._spinner, _line(activity, "cyan"))
        for line in self._stream_lines(min(_STREAM_LINES, height - len(steps)), width):
            rows.add_row("", line)

        panel = Panel(
            rows,
            title=self._state.title,
            title_align="left",
            subtitle=self._figures(),
            subtitle_align="left",
            width=width,
            border_style="blue",
        )
        return Group(panel, Text())  # the cursor rests on a line of its own, where an echoed ^C cannot wrap

    def _print(self, line: Text) -> None:
        if self._held_lines is None:
            self._console.print(line, soft_wrap=True)
        else:
            self._held_lines.append(line)

    def _steps_that_fit(self, most: int) -> list[tuple[Step, str]]:
        """In the plan's order. Running steps are the last to be left out, and finished ones the first."""
        steps = list(self._state.steps.values())
        urgency = {RUNNING: 0, WAITING: 1}
        chosen = sorted(steps, key=lambda entry: urgency.get(entry[1], 2))[:most]
        return [entry for entry in steps if entry in chosen]

    def _stream_lines(self, count: int, width: int) -> list[Text]:
        """The end of a reply that is arriving, padded to `count` lines so that the panel does not jump."""
        lines = []
        arriving = [call for call in list(self._state.calls.values()) if call.text]
        if arriving and count > 0:
            call = arriving[0]
            wrapped = Text(printable(call.text)).wrap(self._console, max(width - _COLUMNS_AROUND_THE_TEXT, 10))
            style = "dim italic" if call.is_reasoning else "dim"
            lines = [Text(line.plain, style) for line in wrapped[-count:]]
        return lines + [Text() for _ in range(count - len(lines))]

    def _figures(self) -> Text:
        state = self._state
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        figures = [f"{minutes}:{seconds:02}", counted(len(state.files), "file"), f"{state.usage.total_tokens:,} tokens"]
        if state.usage.calls:
            figures.append(state.usage.price)
        if state.context_used is not None:
            figures.append(f"context {state.context_used:.0%}")
        return _line(" · ".join(figures))


def _line(text: str, style: str = "") -> Text:
    return Text(one_line(printable(text), 300), style, no_wrap=True, overflow="ellipsis")


def _style(event: BaseEvent) -> str:
    match event:
        case events.IterationStarted():
            return "bold"
        case events.CheckCompleted(phase=Phase.CHECK | Phase.RERUN):
            return "green" if event.result.outcome is Outcome.PASSED else "red"
        case events.ReviewCompleted():
            return "green" if event.review.approves else "red"
        case events.Notice() | events.ApiCallRetried() | events.BlocksChecked() | events.StepCompleted():
            return "yellow"
    return ""
