"""Asks a small model for one draft of a file, in a reply that is started for it and stopped at the closing fence."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Protocol

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp, Transcript
from cli_engineer.agent.fitting import Priority, Section
from cli_engineer.agent.sections import opening
from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.task import Kind
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.kit import StageKit

CLOSING_FENCE = "\n```"
BYTES_PER_TOKEN = 2  # on the safe side

_RESAMPLING_TEMPERATURE = 0.8
_LONGEST_THOUGHT = 100  # tokens
_FENCED_CODE = re.compile(r"(?P<fence>`{3,})[^\n]*\n(?P<code>.*?)(?:\n(?P=fence)|\Z)", re.DOTALL)

Accept = Callable[[Span, str], str]
"""Is given a draft's text, and returns what is wrong with it, if anything."""

_MOST_LINES = 8
_LONGEST_LINE = 160
_UNDERLINES = re.compile(r"(?:[=_^~-] ?){4,}")


class Draft(Protocol):
    """One way to ask for a file."""

    @property
    def first_words(self) -> str:
        """If there are any, the model goes on from them in prose before it writes the code."""
        ...

    @property
    def options(self) -> Options: ...

    def prompt(self, budget: int, earlier: Transcript) -> ConversationOpened: ...

    def text(self, reply: Reply) -> str:
        """All of the file as this reply would have it. It is empty if the reply holds no usable code."""
        ...


@dataclass(frozen=True)
class Drafter:
    """Has the model write drafts, each in a conversation of one turn."""

    kit: StageKit
    subject: str
    seen: FilesSeen = field(default_factory=FilesSeen)

    def write(
        self, span: Span, draft: Draft, accept: Accept = lambda turn, text: "", is_first: bool = False
    ) -> str | GaveUp:
        """Returns the text that was accepted. Only the first draft is the model's likeliest, so the others differ."""

        def handle_reply(turn: Span, reply: Reply) -> Feedback:
            text = draft.text(reply)
            if text.strip():
                return Feedback(accept(turn, text))
            return Feedback(
                f"The reply {reply.how_it_was_cut}." if reply.cut_short else "The reply held no usable code."
            )

        options = draft.options if is_first else replace(draft.options, temperature=_RESAMPLING_TEMPERATURE)
        if thought := self._thought(span.child("thought"), draft):
            options = replace(options, start=f"{thought}\n\n{options.start}")
        outcome = self.kit.agent.run(span, replace(self._conversation(draft, options), handle_reply=handle_reply))
        return outcome if isinstance(outcome, GaveUp) else draft.text(outcome)

    def _thought(self, span: Span, draft: Draft) -> str:
        if not draft.first_words or not self.kit.agent.profile(Role.EXECUTOR).continues_replies:
            return ""
        options = Options(
            max_output=_LONGEST_THOUGHT,
            temperature=_RESAMPLING_TEMPERATURE,
            start=draft.first_words,
            stop=("```", "\n\n"),
        )
        outcome = self.kit.agent.run(span, self._conversation(draft, options))
        return "" if isinstance(outcome, GaveUp) else outcome.text.strip()

    def _conversation(self, draft: Draft, options: Options) -> Conversation:
        return Conversation(
            role=Role.EXECUTOR, subject=self.subject, opening=draft.prompt, options=options, patience=0, seen=self.seen
        )


def small_prompt(kit: StageKit, sections: Sequence[Section], closing: str, budget: int) -> ConversationOpened:
    """Every prompt starts alike, so that the server need not read the request again."""
    everything = [*kit.prompt_builder.brief_background(), *sections, Section("", closing)]
    return opening(prompts.render("small/system"), everything, budget)


def opening_fence(path: str) -> str:
    suffix = PurePosixPath(path).suffix.lstrip(".")
    language = "python" if suffix == "py" else suffix
    return f"{closing_fence(path).strip()}{language}\n"


def closing_fence(path: str) -> str:
    """Markdown has code blocks of its own, so it needs a longer one."""
    return f"{CLOSING_FENCE}`" if path.endswith(".md") else CLOSING_FENCE


def code_in(reply: Reply) -> str:
    fenced = _FENCED_CODE.search(reply.text)
    return (fenced["code"] if fenced else reply.text).rstrip() + "\n"


def outputs_to_fix(context: IterationContext) -> list[str]:
    """Before the first iteration, a failure has to do with the task only if that is a fix."""
    if context.previous:
        return [result.output.strip() for result in context.previous.evidence.failing]
    if context.task.kind is Kind.FIX:
        return [result.output.strip() for result in context.baseline if result.blocks]
    return []


def failure_section(context: IterationContext, known_lines: Collection[str] = ()) -> Section:
    """The start of the output, which is about the first failure. No line is told twice, since each costs seconds."""
    known = {line.strip() for line in known_lines}
    output = _UNDERLINES.sub("", "\n".join(outputs_to_fix(context)))
    lines = dict.fromkeys(line.strip()[:_LONGEST_LINE] for line in output.split("\n"))
    telling = [line for line in lines if len(line.split()) > 1 and line.lstrip("> ") not in known]
    return Section("Failing output", "\n".join(telling[:_MOST_LINES]), Priority.EVIDENCE)
