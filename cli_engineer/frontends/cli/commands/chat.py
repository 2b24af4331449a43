"""`chat`: line editing, history and slash commands around a Chat."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.text import listed
from cli_engineer.errors import EngineerError, UsageError
from cli_engineer.events import ApiCallStarted, TextStreamed
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.commands.changes import print_diff, undo_run
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.progress import terminal_hooks
from cli_engineer.runs.chat.chat import Chat, StartRun
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.views.narration import narrate
from cli_engineer.runs.views.overview import Overview, RunState

_HELP = "/undo and /diff the latest run, /cost, /new, /exit. Ctrl-C stops a turn."


class _StreamPrinter:
    """Prints the model's words as they arrive, and what it does between them."""

    def __init__(self) -> None:
        self._streamed = ""
        self._is_mid_line = False

    def show(self, event: BaseEvent) -> None:
        if isinstance(event, ApiCallStarted):
            self._streamed = ""
        elif isinstance(event, TextStreamed) and event.role is Role.EXECUTOR and not event.is_reasoning:
            self._streamed += event.text
            self._is_mid_line = not event.text.endswith("\n")
            terminal.say(event.text, end="")
        elif line := narrate(event):
            self._end_line()
            terminal.say(line)

    def finish(self, answer: str) -> None:
        """Print the answer, unless it has been streamed already."""
        self._end_line()
        if answer not in self._streamed:
            terminal.say(answer)
        self._streamed = ""

    def _end_line(self) -> None:
        if self._is_mid_line:
            terminal.say("")
            self._is_mid_line = False


def converse(options: RunOptions, workspace: Path | None) -> None:
    configuration = options.configuration()
    if options.json:
        raise UsageError("`chat` has no JSON form. In a script, use `run --continue`.")

    def launch(start_run: StartRun) -> Result:
        with terminal_hooks(options, configuration.settings) as hooks:
            result = start_run(hooks)
        terminal.say(f"{result.verdict.capitalize()}: {result.run_dir}/report.html")
        if result.files and result.status is not Status.READY:
            terminal.say(f"It changed {listed(result.files)}; /undo puts that back.")
        return result

    printer = _StreamPrinter()
    with Chat(configuration, Hooks(subscribers=[printer.show]), workspace, launch) as chat:
        _say_where_things_stand(chat)
        for line in _input_lines(chat.folder.path / "input-history"):
            if line in ("/exit", "/quit"):
                return
            _respond(line, chat, printer)


def _say_where_things_stand(chat: Chat) -> None:
    chat.catch_up()
    with suppress(UsageError):  # the first message will report it, and /new can then fix it
        terminal.tell(f"Project: {chat.project}")
        if chat.memory.entries:
            terminal.tell("Carrying on from before; /new starts afresh.")


def _input_lines(history_file: Path) -> Iterator[str]:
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


def _respond(line: str, chat: Chat, printer: _StreamPrinter) -> None:
    """Whatever goes wrong ends the turn, and not the chat."""
    try:
        if line.startswith("/") and " " not in line:
            _run_slash_command(line, chat)
        elif line:
            printer.finish(chat.say(line))
    except KeyboardInterrupt:
        terminal.say("\nStopped.")
    except EngineerError as error:
        terminal.tell(str(error))


def _run_slash_command(command: str, chat: Chat) -> None:
    match command:
        case "/cost":
            terminal.say(str(chat.usage))
        case "/new":
            chat.memory.clear()
            terminal.say("Starting afresh.")
        case "/undo" | "/diff":
            _act_on_the_latest_run(command, chat)
        case _:
            terminal.say(_HELP)


def _act_on_the_latest_run(command: str, chat: Chat) -> None:
    run = chat.latest_run
    if run is None:
        terminal.say("This chat has not started a run yet.")
    elif Overview.of(run).status is RunState.UNDONE:
        terminal.say("The latest run has been undone.")
    elif command == "/undo":
        undo_run(run)
        chat.memory.add("The user undid the latest run, so its changes are gone.")
    else:
        print_diff(run)
