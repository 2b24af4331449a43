"""What a chat shows of its events: the model's words, each command with its output, and each edit with its diff."""

from collections.abc import Iterator

from rich.text import Text

from cli_engineer import events
from cli_engineer.artifacts.diffs import readable_diff
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.files import Origin
from cli_engineer.core.text import counted, printable
from cli_engineer.frontends.chatting.accounts import SHOWN_BY_THEIR_EFFECT, about_a_run, about_an_edit, command_in
from cli_engineer.frontends.chatting.prose import is_the_chats_own
from cli_engineer.frontends.cli.styling import diff_line, narrated, sentences
from cli_engineer.runs.views.narration import describe_call

_LINES_OF_OUTPUT = 6
_LINES_OF_A_DIFF = 30
_DIFFS_AT_ONCE = 8
_LONGEST_LINE = 200


class ChatView:
    """Turns the events of a chat and of its runs into lines."""

    def __init__(self) -> None:
        self._commands: set[str] = set()
        """The spans of those that are running."""
        self._diffs_in_a_row = 0

    def lines_for(self, event: BaseEvent, store: VersionStore) -> Iterator[Text]:
        """`store` holds the versions of any file that the event is about."""
        indent = "  " if is_the_chats_own(event) else "    "
        self._diffs_in_a_row = self._diffs_in_a_row + 1 if isinstance(event, events.ArtifactEvent) else 0
        match event:
            case events.ToolStarted():
                yield from self._about_a_call(event, indent)
            case events.ToolCompleted():
                yield from self._about_its_output(event, indent)
            case events.ApprovalAnswered(granted=False):  # a notice says that it was not run
                self._commands.discard(event.span)
            case events.ArtifactEvent():
                yield Text(printable(f"{indent}{event.type.removeprefix('artifact_')} {event.path}"), "bold")
                if event.origin is Origin.STEP and event.after and self._diffs_in_a_row <= _DIFFS_AT_ONCE:
                    yield from _hunks(readable_diff(event, store), indent)
            case events.ChatEdited():
                yield sentences(about_an_edit(event.result), "yellow")
            case events.TaskCompleted(result=result):
                yield sentences(f"\n{about_a_run(result)}\n")
            case _:
                if line := narrated(event):
                    yield line

    def _about_a_call(self, started: events.ToolStarted, indent: str) -> Iterator[Text]:
        if command := command_in(started.call):
            self._commands.add(started.span)
            yield Text(printable(f"{indent}$ {command}".replace("\n", f"\n{indent}  ")), "cyan")
        elif started.call.name not in SHOWN_BY_THEIR_EFFECT:
            yield sentences(indent + describe_call(started.call, _LONGEST_LINE), "dim")

    def _about_its_output(self, completed: events.ToolCompleted, indent: str) -> Iterator[Text]:
        if completed.span not in self._commands:
            return
        self._commands.discard(completed.span)
        lines = printable(completed.output).split("\n")
        if len(lines) > _LINES_OF_OUTPUT + 1:
            lines = [f"… {counted(len(lines) - _LINES_OF_OUTPUT, 'line')} before", *lines[-_LINES_OF_OUTPUT:]]
        yield from (Text(f"{indent}  {line[:_LONGEST_LINE]}", "dim", overflow="ellipsis") for line in lines)


def _hunks(diff: str, indent: str) -> Iterator[Text]:
    _old_name, _new_name, *lines = diff.split("\n")
    yield from (diff_line(line[:_LONGEST_LINE], indent) for line in lines[:_LINES_OF_A_DIFF])
    if len(lines) > _LINES_OF_A_DIFF:
        yield Text(f"{indent}… {counted(len(lines) - _LINES_OF_A_DIFF, 'more line')}, which /diff shows", "dim")
