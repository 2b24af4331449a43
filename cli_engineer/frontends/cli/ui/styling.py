"""Events, diffs and patches as coloured text, with how much each file changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from cli_engineer import events
from cli_engineer.artifacts.diffs import with_new_numbers
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.checks import Outcome, Phase
from cli_engineer.core.records.lines import ChangedLine
from cli_engineer.core.text import counted, printable
from cli_engineer.runs.views.narration import narrate

_LONGEST_BAR = 30
_STYLES_IN_A_HUNK = {"+": "green", "-": "red", "@": "cyan"}


def narrated(event: BaseEvent) -> Text:
    """Empty for an event that is not worth a line, and for the user's own words, which are on the screen already."""
    if isinstance(event, events.RequestExtended):
        return Text()
    return sentences(narrate(event), _style(event.event if isinstance(event, events.AttemptProgressed) else event))


def sentences(text: str, style: str = "") -> Text:
    """Text that may be wrapped between its words."""
    return Text(printable(text), style, overflow="fold")


def diff_line(line: str, indent: str = "") -> Text:
    return Text(indent + printable(line), _STYLES_IN_A_HUNK.get(line[:1], ""))


def _style(event: BaseEvent) -> str:
    match event:
        case events.IterationStarted():
            return "bold"
        case events.CheckCompleted(phase=Phase.CHECK | Phase.RERUN):
            return "green" if event.result.outcome is Outcome.PASSED else "red"
        case events.ReviewCompleted():
            return "green" if event.review.approves else "red"
        case events.Notice() | events.ApiCallRetried() | events.StepCompleted():
            return "yellow"
        case events.BlocksChecked() if event.rejections:
            return "yellow"
        case events.PlanCreated() if event.plan.questions:
            return "yellow"
    return ""


class FilePatch(NamedTuple):
    """One file's part of a patch."""

    path: str
    patch: str

    @property
    def is_binary(self) -> bool:
        return "\nGIT binary patch\n" in self.patch

    def count(self, sign: str) -> int:
        return sum(is_in_a_hunk and line.startswith(sign) for line, is_in_a_hunk in self.lines())

    def lines(self) -> Iterator[tuple[str, bool]]:
        """Each with whether it is in a hunk, where `---` is a removed line and no heading."""
        is_in_a_hunk = False
        for line in self.patch.partition("GIT binary patch\n")[0].split("\n")[:-1]:
            is_in_a_hunk = line.startswith("@@") or (is_in_a_hunk and not line.startswith("diff --git "))
            yield line, is_in_a_hunk


def coloured(file: FilePatch, judged: Sequence[ChangedLine] = ()) -> Text:
    """Under each line that is to be read stands the reason."""
    to_read = {line.line: line for line in judged if line.path == file.path and line.why}
    lines = list(file.lines())
    text = Text()
    for (line, is_in_a_hunk), (_, number) in zip(lines, with_new_numbers(line for line, _ in lines), strict=True):
        text.append(printable(f"{line}\n"), _STYLES_IN_A_HUNK.get(line[:1], "") if is_in_a_hunk else "bold")
        if number in to_read:
            indentation = line[1:].removesuffix(line[1:].lstrip())
            marked = to_read[number]
            text.append(printable(f"!{indentation}^ {marked.status}: {marked.why}\n"), "bold yellow")
    return text.append("(binary)\n") if file.is_binary else text


def statistics(files: Sequence[FilePatch]) -> Text:
    """As `git diff --stat` has them."""
    counts = [(printable(file.path), file.count("+"), file.count("-")) for file in files]
    width = max((len(path) for path, _, _ in counts), default=0)
    most = max((added + removed for _, added, removed in counts), default=0)
    text = Text()
    for file, (path, added, removed) in zip(files, counts, strict=True):
        text.append(f" {path:<{width}} | {'bin' if file.is_binary else added + removed:>4} ")
        text.append("+" * _bar(added, most), "green")
        text.append("-" * _bar(removed, most), "red")
        text.append("\n")
    all_added = counted(sum(added for _, added, _ in counts), "line")
    all_removed = sum(removed for _, _, removed in counts)
    return text.append(f" {counted(len(files), 'file')} changed, {all_added} added, {all_removed:,} removed\n")


def _bar(lines: int, most: int) -> int:
    if most <= _LONGEST_BAR or not lines:
        return lines
    return max(1, lines * _LONGEST_BAR // most)
