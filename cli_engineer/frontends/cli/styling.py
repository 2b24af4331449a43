"""Events and diffs as coloured text."""

from rich.text import Text

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.checks import Outcome, Phase
from cli_engineer.core.text import printable
from cli_engineer.frontends.cli.patch_view import STYLES_IN_A_HUNK
from cli_engineer.runs.views.narration import narrate


def narrated(event: BaseEvent) -> Text:
    """Empty for an event that is not worth a line, and for the user's own words, which are on the screen already."""
    if isinstance(event, events.RequestExtended):
        return Text()
    return sentences(narrate(event), _style(event.event if isinstance(event, events.AttemptProgressed) else event))


def sentences(text: str, style: str = "") -> Text:
    """Text that may be wrapped between its words."""
    return Text(printable(text), style, overflow="fold")


def diff_line(line: str, indent: str = "") -> Text:
    return Text(indent + printable(line), STYLES_IN_A_HUNK.get(line[:1], ""))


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
