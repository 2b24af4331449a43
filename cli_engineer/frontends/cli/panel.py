"""The few lines that show what is going on: the steps, each job in flight with its time, and the figures."""

import textwrap
import time
from collections.abc import Sequence

from rich.text import Text

from cli_engineer.core.text import counted, one_line, printable
from cli_engineer.frontends.cli.activity import RUNNING, WAITING, Activity, Job, StepProgress

_MARKS = {WAITING: ("·", "dim"), "done": ("✓", "green"), "failed": ("✗", "red"), "skipped": ("-", "yellow")}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 10
_STREAM_LINES = 3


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
    urgency = {RUNNING: 0, WAITING: 1}
    room = height - 1 if is_too_long and height > 1 else height
    chosen = sorted(steps, key=lambda progress: urgency.get(progress.state, 2))[: max(room, 0)]
    lines = [_step_line(progress, width) for progress in steps if progress in chosen]
    if room < height:
        lines.append(Text(f"  and {counted(len(steps) - room, 'more step')}", "dim"))
    return lines


def _step_line(progress: StepProgress, width: int) -> Text:
    label = f"step {progress.step.id}: {progress.step.description}"
    if progress.state == RUNNING:
        return _running(label, progress.began, width)
    return Text.assemble(_MARKS[progress.state], " ", (one_line(printable(label), max(width, 2)), "dim"))


def _stream_lines(jobs: Sequence[Job], arriving: str | None, width: int, height: int) -> list[Text]:
    job = next((job for job in jobs if job.text), None)
    if job is None or height < 1:
        return []
    text = printable(arriving or job.text)
    wrapped = [part for line in text.split("\n")[-height - 2 :] for part in textwrap.wrap(line, max(width - 2, 1))]
    return [Text(f"  {line}", "dim italic" if job.is_reasoning else "dim") for line in wrapped[-height:]]
