"""The live view of a run, in which the user can steer it: the steps, each job in flight, and the figures."""

import textwrap
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Self

from rich.text import Text

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.messages import Usage
from cli_engineer.core.records.plan import Step
from cli_engineer.core.text import counted, one_line, printable
from cli_engineer.frontends.chatting.display import Answer
from cli_engineer.frontends.cli.ui.inbox import Inbox
from cli_engineer.frontends.cli.ui.screen import LiveScreen, TypingLine
from cli_engineer.frontends.cli.ui.styling import narrated
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.views.narration import describe_call, purpose_of

_WAITING = "waiting"
_RUNNING = "running"
_CHARACTERS_KEPT = 2000

_MARKS = {_WAITING: ("·", "dim"), "done": ("✓", "green"), "failed": ("✗", "red"), "skipped": ("-", "yellow")}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 10
_STREAM_LINES = 3


class Dashboard:
    """Prints a line for each event that is worth one, above a panel. Use it in a `with` block."""

    def __init__(self, steering: Steering) -> None:
        self._activity = Activity()
        self._inbox = Inbox(steering)
        self._screen = LiveScreen(self._inbox, self.lines, TypingLine(self._inbox))
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(self._inbox.working())
        self._cleanup.enter_context(self._screen)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def show(self, event: BaseEvent) -> None:
        self._activity.update(event)
        if line := narrated(event):
            self._screen.print(line)
        inner = event.event if isinstance(event, events.AttemptProgressed) else event
        if isinstance(inner, events.ModelsChosen):  # not sooner, since a download draws its own progress bar
            self._screen.start()

    def agrees(self, question: str) -> bool:
        return self._screen.ask(Text(printable(question), "yellow"), "[y/n]") is not Answer.NO

    def paused(self) -> AbstractContextManager[None]:
        return self._screen.paused()

    def lines(self, width: int, height: int) -> list[Text]:
        activity = self._activity
        parts = [
            "Stopping" if self._inbox.is_stopping else activity.title,
            since(activity.began),
            f"{activity.usage.total_tokens:,} tokens",
            activity.usage.price if activity.usage.calls else "",
            "" if activity.context_used is None else f"context {activity.context_used:.0%}",
            counted(len(activity.files), "file"),
            "type to steer, Esc stops",
        ]
        return [*lines_about(activity, width, height - 1), figures(parts, width)]


@dataclass
class Job:
    """A model call, a tool call or a check that has not ended."""

    label: str
    began: float
    text: str = ""
    """The end of a reply that is arriving."""
    is_reasoning: bool = False
    window: int = 0

    def add(self, piece: events.TextStreamed) -> None:
        earlier = self.text if piece.is_reasoning == self.is_reasoning else ""
        self.text = (earlier + piece.text)[-_CHARACTERS_KEPT:]
        self.is_reasoning = piece.is_reasoning


@dataclass(frozen=True)
class StepProgress:
    """A step of the plan, and how far it is."""

    step: Step
    state: str = _WAITING
    """WAITING, RUNNING, or how it ended."""
    began: float = 0


@dataclass
class Activity:
    """The iteration, its steps, the jobs in flight, and what has been spent."""

    began: float = field(default_factory=time.time)
    last_event_at: float = field(default_factory=time.time)
    title: str = ""
    steps: dict[str, StepProgress] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    """By span."""
    files: set[str] = field(default_factory=set)
    usage: Usage = field(default_factory=Usage)
    context_used: float | None = None
    """The part of its window that the latest call filled."""
    messages_waiting: int = 0

    def update(self, event: BaseEvent) -> None:
        self.last_event_at = event.time
        if isinstance(event, events.AttemptProgressed):  # several may be under way, so their steps are left out
            self.title = "Attempts"
            self._follow_the_jobs(event.event, f"{event.span}/{event.event.span}", f"[{event.number}] ")
            self._follow_the_messages(event.event)
        else:
            self._follow_the_run(event)
            self._follow_the_jobs(event, event.span)
            self._follow_the_messages(event)

    def _follow_the_run(self, event: BaseEvent) -> None:
        match event:
            case events.IterationStarted():
                self.title = f"Iteration {event.number} of {event.limit}"
                self.steps = {}
            case events.TaskResumed():
                self.title = "Resumed"
            case events.TaskCompleted():
                self.title = ""
                self.steps = {}
                self.jobs = {}
            case events.PlanCreated():
                self.steps = {step.id: StepProgress(step) for step in event.plan.steps}
            case events.StepStarted():
                self.steps[event.step.id] = StepProgress(event.step, _RUNNING, event.time)
            case events.StepCompleted(result=result):
                self.steps[result.step.id] = StepProgress(result.step, result.state)
            case events.ArtifactEvent():
                self.files.add(event.path)

    def _follow_the_jobs(self, event: BaseEvent, span: str, prefix: str = "") -> None:
        match event:
            case events.ApiCallStarted():
                self.jobs[span] = Job(f"{prefix}{event.role}: {event.model}", event.time, window=event.window)
            case events.TextStreamed() if span in self.jobs:
                self.jobs[span].add(event)
            case events.ApiCallCompleted():
                self.usage += event.usage
                if (job := self.jobs.pop(span, None)) and job.window:
                    self.context_used = event.usage.total_tokens / job.window
            case events.ApiCallRetried():
                self.usage += event.usage
                self.jobs[span] = Job(f"{prefix}{event.role}: waiting {event.wait:.0f} s to try again", event.time)
            case events.ToolStarted() if event.call.name != "start_run":
                self.jobs[span] = Job(prefix + describe_call(event.call, 300), event.time)
            case events.CheckStarted() | events.MutantsTried():
                self.jobs[span] = Job(prefix + _work_on_the_proof(event), event.time)
            case events.ToolCompleted() | events.CheckCompleted():
                self.jobs.pop(span, None)
            case events.EvidenceWeighed() | events.AttemptCompleted():
                self._drop_jobs_given_up(event, span)

    def _drop_jobs_given_up(self, event: BaseEvent, full_span: str) -> None:
        """They have no event of their own. Evidence ends those of its attempt, or else of the whole run."""
        is_an_attempts_end = isinstance(event, events.AttemptCompleted)
        prefix = f"{full_span}/" if is_an_attempts_end else full_span.removesuffix(event.span)
        self.jobs = {span: job for span, job in self.jobs.items() if not span.startswith(prefix)}

    def _follow_the_messages(self, event: BaseEvent) -> None:
        if isinstance(event, events.RequestExtended):
            self.messages_waiting += 1
        elif isinstance(event, events.AdditionsHeard):
            self.messages_waiting = 0


def lines_about(activity: Activity, width: int, height: int, arriving: str | None = None) -> list[Text]:
    """What is in flight gets its room first. `arriving` is shown in place of the end of the first reply."""
    jobs = list(activity.jobs.values()) or [Job("working", activity.last_event_at)]
    steps = list(activity.steps.values())
    job_lines = _as_many_as_fit([_running(job.label, job.began, width) for job in jobs], max(height // 2, 1))
    notes = []
    if activity.messages_waiting:
        notes.append(Text(f"  {counted(activity.messages_waiting, 'message')} to go with the next turn", "yellow"))

    room = height - len(job_lines) - len(notes)
    stream_lines = _stream_lines(jobs, arriving, width, min(_STREAM_LINES, room // 2))
    step_lines = _step_lines(steps, width, room - len(stream_lines))
    return [*step_lines, *job_lines, *stream_lines, *notes][:height]


def figures(parts: Sequence[str], width: int) -> Text:
    """Whole parts are left off the end of a line that is too long."""
    shown = [one_line(printable(part)) for part in parts if part]
    while len(shown) > 1 and len(" · ".join(shown)) + 2 > width:
        shown.pop()
    return Text("  " + " · ".join(shown), "dim")


def since(began: float) -> str:
    minutes, seconds = divmod(max(int(time.time() - began), 0), 60)
    return f"{minutes}:{seconds:02}"


def _running(label: str, began: float, width: int) -> Text:
    """The time comes first, so that no width cuts it off."""
    frame = _SPINNER[int(time.time() * _FRAMES_A_SECOND) % len(_SPINNER)]
    return Text.assemble((f"{frame} {since(began)} ", "cyan"), one_line(printable(label), max(width, 2)))


def _as_many_as_fit(lines: list[Text], height: int) -> list[Text]:
    if len(lines) <= height or height < 2:
        return lines[:height]
    return [*lines[: height - 1], Text(f"  and {len(lines) - height + 1} more", "dim")]


def _step_lines(steps: Sequence[StepProgress], width: int, height: int) -> list[Text]:
    """In the plan's order. Running steps are the last to be left out, and finished ones the first."""
    is_too_long = len(steps) > height
    urgency = {_RUNNING: 0, _WAITING: 1}
    room = height - 1 if is_too_long and height > 1 else height
    chosen = sorted(steps, key=lambda progress: urgency.get(progress.state, 2))[: max(room, 0)]
    lines = [_step_line(progress, width) for progress in steps if progress in chosen]
    if room < height:
        lines.append(Text(f"  and {counted(len(steps) - room, 'more step')}", "dim"))
    return lines


def _step_line(progress: StepProgress, width: int) -> Text:
    label = f"step {progress.step.id}: {progress.step.description}"
    if progress.state == _RUNNING:
        return _running(label, progress.began, width)
    return Text.assemble(_MARKS[progress.state], " ", (one_line(printable(label), max(width, 2)), "dim"))


def _stream_lines(jobs: Sequence[Job], arriving: str | None, width: int, height: int) -> list[Text]:
    job = next((job for job in jobs if job.text), None)
    if job is None or height < 1:
        return []
    text = printable(arriving or job.text)
    wrapped = [part for line in text.split("\n")[-height - 2 :] for part in textwrap.wrap(line, max(width - 2, 1))]
    return [Text(f"  {line}", "dim italic" if job.is_reasoning else "dim") for line in wrapped[-height:]]


def _work_on_the_proof(event: events.CheckStarted | events.MutantsTried) -> str:
    if isinstance(event, events.MutantsTried):
        return f"mutants: {event.done:,} of {event.planned:,} tried"
    return f"{purpose_of(event.phase)}: {event.check}"
