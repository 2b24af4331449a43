"""The one fitter: makes a prompt of titled sections, and cuts the least important ones until it fits its budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from cli_engineer.core.text import Share, clip, clip_together, joined, size, well_formed
from cli_engineer.workspace.context.excerpts import Excerpt

_ALL = Share(1, 1)
_WHILE_OTHERS_WAIT = Share(2, 3)  # of what is left, so that one long section does not crowd out all the later ones


class Priority(IntEnum):
    """The order in which sections get their space."""

    ESSENTIAL = auto()
    """The request, the plan, the open issues and what to do now. These are never cut."""
    RULES = auto()
    EVIDENCE = auto()
    """What checks and earlier steps have found."""
    FILES = auto()
    BACKGROUND = auto()


@dataclass(frozen=True)
class Section:
    """One part of a prompt. An empty one is left out."""

    title: str
    content: str | Callable[[int], Excerpt]
    """A text, whose middle is cut out if need be, or a function that makes the best of so many bytes."""
    priority: Priority = Priority.ESSENTIAL
    limit: Share = _ALL
    """The most that it may take of the whole budget."""
    once: bool = False
    """Whether a conversation that has had a section with this title is spared another."""

    @property
    def heading(self) -> str:
        return f"# {self.title}\n" if self.title else ""

    def within(self, budget: int) -> Excerpt:
        if callable(self.content):
            return self.content(budget)
        return Excerpt(self.content if self.priority is Priority.ESSENTIAL else clip(self.content, budget))


BREAKPOINT = Section("", "")
"""Stands between two sections where all that comes before is likely to be the same in other prompts."""


@dataclass(frozen=True)
class Prompt(Excerpt):
    """Sections that have been fitted."""

    breakpoints: tuple[int, ...] = ()
    """The length of the text before each BREAKPOINT."""


def passages(title: str, texts: Sequence[str], priority: Priority, limit: Share = _ALL) -> Section:
    """A section of several texts, of which the long ones are cut first."""

    def content(budget: int) -> Excerpt:
        return Excerpt("\n".join(clip_together(texts, budget)))

    return Section(title, content if texts else "", priority, limit)


def fit(sections: Sequence[Section], budget: int, said_before: str = "") -> Prompt:
    """The sections in the order given. `said_before` is what the model has been told in this conversation."""
    due = [section for section in sections if section.content and not (section.once and section.heading in said_before)]
    waiting = sorted(due, key=lambda section: section.priority)
    fitted = {}
    left = budget
    while waiting:
        section = waiting.pop(0)
        allowance = _WHILE_OTHERS_WAIT.of(left) if waiting else left
        fitted[section] = section.within(max(min(allowance, section.limit.of(budget)), 0))
        left -= size(section.heading + fitted[section].text)

    text = ""
    breakpoints = set()
    for section in sections:
        if section is BREAKPOINT and text:
            breakpoints.add(len(text))
        elif section in fitted and fitted[section].text:
            text = joined([text, section.heading + fitted[section].text], "\n\n")
    file_reads = tuple(file_read for section in due for file_read in fitted[section].file_reads)
    return Prompt(well_formed(text), file_reads, tuple(sorted(breakpoints)))
