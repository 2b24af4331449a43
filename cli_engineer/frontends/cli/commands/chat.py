"""`chat`: line editing, history and slash commands around a Chat."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from cli_engineer import events as e
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.text import listed
from cli_engineer.errors import EngineerError, UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.commands import history
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.progress import watching
from cli_engineer.runs.chat import Chat
from cli_engineer.runs.views.narration import narrate
from cli_engineer.runs.views.overview import Overview
from cli_engineer.wiring import Hooks

_HELP = "/undo and /diff the latest run, /cost, /new, /exit. Ctrl-C stops a turn."


def converse(options: RunOptions, workspace: Path | None) -> None:
    configuration, echo = options.configuration(), _Echo()
    if options.json:
        raise UsageError("`chat` has no JSON form. In a script, use `run --continue`.")

    def launch(go: Callable[[Hooks], Result]) -> Result:
        with watching(options, configuration) as hooks:
            result = go(hooks)
        terminal.say(f"{result.verdict.capitalize()}: {result.run_dir}/report.html")
        if result.files and result.status is not Status.READY:
            terminal.say(f"It changed {listed(result.files)}; /undo puts that back.")
        return result

    with Chat(configuration, Hooks([echo.show]), workspace, launch) as chat:
        with suppress(UsageError):  # the first message reports it, where /new can mend it
            terminal.tell(chat.catch_up())
        for line in _lines(chat.folder.path / "input-history"):
            try:
                if line in ("/exit", "/quit"):
                    return
                if line.startswith("/") and " " not in line:
                    _obey(line, chat)
                elif line:
                    echo.finish(chat.say(line))
            except KeyboardInterrupt:
                terminal.say("\nStopped.")
            except EngineerError as error:
                terminal.tell(str(error))


def _lines(history_file: Path) -> Iterator[str]:
    if not terminal.is_interactive():
        yield from map(str.strip, sys.stdin)
        return
    from prompt_toolkit import PromptSession
    from prompt_toolkit.history import FileHistory

    session = PromptSession[str](history=FileHistory(history_file))
    terminal.say(_HELP)
    while True:
        try:
            yield session.prompt("\n> ").strip()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _obey(command: str, chat: Chat) -> None:
    match command, chat.latest_run:
        case "/cost", _:
            terminal.say(str(chat.usage))
        case "/new", _:
            chat.forget()
            terminal.say("Starting afresh.")
        case "/undo" | "/diff", None:
            terminal.say("This chat has not started a run yet.")
        case "/undo" | "/diff", run if run and Overview.of(run).status == "undone":
            terminal.say("The latest run has been undone.")
        case "/undo", run if run:
            history.undo_run(run)
            chat.remember("The user undid the latest run, so its changes are gone.")
        case "/diff", run if run:
            history.print_diff(run)
        case _:
            terminal.say(_HELP)


class _Echo:
    """Prints the model's words as they stream, and its deeds between them."""

    def __init__(self) -> None:
        self._streamed, self._mid_line = "", False

    def show(self, event: e.Event) -> None:
        if isinstance(event, e.ApiCallStarted):
            self._streamed = ""
        elif isinstance(event, e.TextStreamed) and not event.is_reasoning and "/summary" not in event.span:
            self._streamed, self._mid_line = self._streamed + event.text, not event.text.endswith("\n")
            terminal.say(event.text, end="")
        elif line := narrate(event):
            terminal.say("\n" * self._mid_line + line)
            self._mid_line = False

    def finish(self, answer: str) -> None:
        terminal.say(("\n" * self._mid_line) + ("" if answer in self._streamed else f"{answer}\n"), end="")
        self._streamed, self._mid_line = "", False
