"""The live view of a run, in which the user can steer it."""

from contextlib import AbstractContextManager, ExitStack
from typing import Self

from rich.text import Text

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.text import counted, printable
from cli_engineer.frontends.chatting.approving import Answer
from cli_engineer.frontends.cli import panel
from cli_engineer.frontends.cli.activity import Activity
from cli_engineer.frontends.cli.screen.inbox import Inbox
from cli_engineer.frontends.cli.screen.live import LiveScreen
from cli_engineer.frontends.cli.screen.typing_line import TypingLine
from cli_engineer.frontends.cli.styling import narrated
from cli_engineer.runs.steering import Steering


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
            panel.since(activity.began),
            f"{activity.usage.total_tokens:,} tokens",
            activity.usage.price if activity.usage.calls else "",
            "" if activity.context_used is None else f"context {activity.context_used:.0%}",
            counted(len(activity.files), "file"),
            "type to steer, Esc stops",
        ]
        return [*panel.lines_about(activity, width, height - 1), panel.figures(parts, width)]
