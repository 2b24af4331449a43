"""The live view. What is finished scrolls up as plain lines; only what is in progress is redrawn, below them."""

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

from cli_engineer import events as e
from cli_engineer.core.records.checks import Outcome
from cli_engineer.core.records.plan import Step
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import counted, one_line, printable
from cli_engineer.runs.views.narration import narrate

_MARKS = {"waiting": ("·", "dim"), "done": ("✓", "green"), "failed": ("✗", "red"), "skipped": ("-", "yellow")}
_STREAM_LINES, _STREAM_KEPT = 6, 2000
_WIDEST = 80  # a terminal that is made narrower than the panel rewraps it, which leaves a trail


class Dashboard:
    def __init__(self, console: Console | None = None) -> None:
        self._console, self._began = console or Console(), time.monotonic()
        self._title, self._activity, self._context = "Starting", "", ""
        self._steps: dict[str, tuple[Step, str]] = {}
        self._streams: dict[str, tuple[str, bool]] = {}
        self._windows: dict[str, int] = {}
        self._files: set[str] = set()
        self._usage, self._spinner = Usage(), Spinner("dots", style="cyan")
        self._held: list[Text] | None = None
        self._asking = threading.Lock()
        self._live = Live(console=self._console, get_renderable=self.render, refresh_per_second=8, transient=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Clears the live part and holds back new lines, so that a question can be asked."""
        with self._asking:
            self._held = []
            self._live.stop()
            try:
                yield
            finally:
                held, self._held = self._held, None
                for line in held:
                    self._console.print(line)
                self._live.start()

    def show(self, event: e.Event) -> None:
        self._follow_work(event)
        self._follow_calls(event)
        if words := narrate(event):
            line = Text(words, _style(event))
            self._console.print(line, soft_wrap=True) if self._held is None else self._held.append(line)
        if isinstance(event, e.ModelsChosen):  # not sooner, as a download draws its own progress bar
            self._live.start()

    def _follow_work(self, event: e.Event) -> None:
        match event:
            case e.IterationStarted():
                self._title, self._steps = f"Iteration {event.number} of {event.limit}", {}
            case e.TaskResumed():
                self._title = "Resumed"
            case e.PlanCreated():
                self._steps = {step.id: (step, "waiting") for step in event.plan.steps}
            case e.StepStarted():
                self._steps[event.step.id] = event.step, "running"
            case e.StepCompleted(result=result):
                self._steps[result.step.id] = result.step, result.state
            case e.ArtifactEvent():
                self._files.add(event.path)
            case e.CheckStarted():
                self._activity = f"checking: {event.check}"
            case e.ToolStarted():
                self._activity = (narrate(event) or "").strip()

    def _follow_calls(self, event: e.Event) -> None:
        match event:
            case e.ApiCallStarted():
                self._activity, self._windows[event.span] = f"{event.role} is writing", event.window
                self._streams[event.span] = "", False
            case e.TextStreamed():
                text, was_reasoning = self._streams.get(event.span, ("", False))
                text = text if was_reasoning == event.is_reasoning else ""
                self._streams[event.span] = (text + event.text)[-_STREAM_KEPT:], event.is_reasoning
            case e.ApiCallCompleted() | e.ApiCallRetried():
                self._usage += event.usage
                self._streams.pop(event.span, None)
                if window := self._windows.pop(event.span, None):
                    self._context = f"context {event.usage.total_tokens / window:.0%}"

    def render(self) -> RenderableType:
        """No line wraps, and the whole stays under the screen's height, or redrawing would leave trails."""
        room, width = max(self._console.height - 7, 2), min(self._console.width, _WIDEST)
        rows = Table.grid(padding=(0, 1), expand=True)
        rows.add_column(width=1)
        rows.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
        steps = list(self._steps.values())
        most = max(room - _STREAM_LINES - 1, room // 2)
        urgent = sorted(steps, key=lambda pair: (pair[1] != "running", pair[1] != "waiting"))[:most]
        for step, state in (pair for pair in steps if pair in urgent):
            mark = Text(*_MARKS[state]) if state in _MARKS else self._spinner
            rows.add_row(mark, _line(f"{step.id}: {step.description}", "dim" if state == "waiting" else ""))
        more = f"  (+{len(steps) - most} steps)" if len(steps) > most else ""
        rows.add_row(self._spinner, _line(self._activity + more, "cyan"))
        text, is_reasoning = next((stream for stream in list(self._streams.values()) if stream[0]), ("", False))
        height = min(_STREAM_LINES, room - len(urgent))
        tail = Text(printable(text)).wrap(self._console, max(width - 6, 10))[-height:] if height > 0 else []
        for line in [*tail, *[Text()] * (height - len(tail))]:
            rows.add_row("", Text(line.plain, "dim italic" if is_reasoning else "dim"))
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        figures = [f"{minutes}:{seconds:02}", counted(len(self._files), "file"), f"{self._usage.total_tokens:,} tokens"]
        footer = _line(
            " · ".join(filter(None, [*figures, self._usage.price if self._usage.calls else "", self._context]))
        )
        panel = Panel(rows, title=self._title, subtitle=footer, width=width, border_style="blue")
        panel.title_align = panel.subtitle_align = "left"
        return Group(panel, Text())  # the cursor rests on a line of its own, where an echoed ^C cannot wrap


def _line(text: str, style: str = "") -> Text:
    return Text(one_line(printable(text), 300), style, no_wrap=True, overflow="ellipsis")


def _style(event: e.Event) -> str:
    match event:
        case e.IterationStarted():
            return "bold"
        case e.CheckCompleted(result=result) if "/check" in event.span or "/rerun" in event.span:
            return "green" if result.outcome is Outcome.PASSED else "red"
        case e.ReviewCompleted():
            return "green" if event.review.approves else "red"
        case e.Notice() | e.ApiCallRetried() | e.BlocksChecked() | e.StepCompleted():
            return "yellow"
    return ""
