"""What a chat shows and asks, wherever that is: the model's prose, accounts of its own work, and approvals."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.messages import Role, ToolCall
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.text import joined, listed
from cli_engineer.events import ApiCallCompleted, ApiCallRetried, ApiCallStarted, TextStreamed
from cli_engineer.workspace.commands.approvals import Question, remember_leave, remembered_leave

SHOWN_BY_THEIR_EFFECT = ("edit_file", "write_file")
"""The tools whose calls are not shown, since their diffs are."""

_HIDDEN_TAGS = ("artifact", "think", "tool_call")
_OPENING = re.compile(r"(?<!`)<(artifact(?=\s)|think(?=>)|tool_call(?=>))[^>]*>")
_LONGEST_TAG = 400


def about_an_edit(result: Result) -> str:
    changed = f"Changed {listed(result.files)}. Not verified: /verify proves it, and /undo takes it back."
    return joined([changed if result.files else "", *result.notes])


def about_a_run(result: Result) -> str:
    summary = result.summary
    if result.status is Status.INTERRUPTED:
        summary = "The run is stopped. Ask for it to go on, with or without a change of course."
    is_unfinished = result.files and result.status is not Status.READY
    left = f"It changed {listed(result.files)}; /undo puts that back." if is_unfinished else ""
    return joined([summary, left, f"Report: {result.run_dir}/report.html"])


def argument_of(call: ToolCall, name: str) -> str:
    """Empty if the model gave none, or no valid JSON."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return str(json.loads(call.arguments)[name])
    return ""


def command_in(call: ToolCall) -> str:
    return argument_of(call, "command") if call.name == "run_command" else ""


class ProseFilter:
    """Leaves out blocks, whose diffs are shown instead, and thoughts and calls that arrive as text."""

    def __init__(self) -> None:
        self._pending = ""
        self._before = ""
        """The character before the pending text."""
        self._awaited = ""
        """The closing tag of what is being left out."""

    def feed(self, piece: str) -> str:
        """Returns what has become certain to be prose."""
        self._pending += piece
        prose = ""
        while not self._awaited or self._skip_to_the_closing_tag():
            opening = _OPENING.search(self._before + self._pending, len(self._before))
            if opening is None:
                return prose + self._take(self._length_that_is_no_tag())
            prose += self._take(opening.start() - len(self._before))
            self._take(len(opening[0]))
            self._awaited = "" if opening[0].endswith("/>") else f"</{opening[1]}>"
        return prose

    def finish(self) -> str:
        return "" if self._awaited else self._take(len(self._pending))

    def _skip_to_the_closing_tag(self) -> bool:
        _, found, rest = self._pending.partition(self._awaited)
        self._pending = rest if found else self._pending[-len(self._awaited) :]
        if found:
            self._awaited = ""
        return bool(found)

    def _length_that_is_no_tag(self) -> int:
        start = self._pending.rfind("<")
        name = self._pending[start + 1 :]
        may_be_one = any(tag.startswith(name) or name.startswith(f"{tag} ") for tag in _HIDDEN_TAGS)
        is_open = start >= 0 and ">" not in name and len(name) < _LONGEST_TAG
        return start if is_open and may_be_one else len(self._pending)

    def _take(self, length: int) -> str:
        taken = self._pending[:length]
        self._pending = self._pending[length:]
        self._before = taken[-1:] or self._before
        return taken


class Speech:
    """Follows a chat's events, and gives the words of its own model as they arrive."""

    def __init__(self) -> None:
        self._filter = ProseFilter()
        self._has_streamed = False

    def words_in(self, event: BaseEvent) -> str:
        if not is_the_chats_own(event):
            return ""
        match event:
            case ApiCallStarted():
                self._filter = ProseFilter()
                self._has_streamed = False
            case TextStreamed(role=Role.EXECUTOR, is_reasoning=False):
                self._has_streamed = True
                return self._filter.feed(event.text)
            case ApiCallCompleted(role=Role.EXECUTOR):
                return self._filter.feed("" if self._has_streamed else event.reply.text) + self._filter.finish()
        return ""


def is_the_chats_own(event: BaseEvent) -> bool:
    """As opposed to an event of a run that the chat has started."""
    return event.span.startswith("chat")


def ends_a_reply(event: BaseEvent) -> bool:
    return is_the_chats_own(event) and isinstance(event, ApiCallCompleted | ApiCallRetried)


class Answer(Enum):
    """What a person can say to a question."""

    NO = auto()
    ONCE = auto()
    ALWAYS = auto()


def what_always_allows(question: Question) -> str:
    return f"{question.scope} for this {'project' if question.project else 'chat'}"


class LastingApprovals:
    """An Approver that asks about a scope only until the user has allowed it for good.

    Leave to install is remembered for the project, as it is outside a chat. Any other lasts as long as the chat.
    """

    def __init__(self, ask: Callable[[Question], Answer]) -> None:
        self._ask = ask
        self._allowed: set[str] = set()

    def __call__(self, question: Question) -> bool:
        if question.scope in self._allowed or (question.project and remembered_leave(question.project)):
            return True
        answer = self._ask(question)
        if answer is Answer.ALWAYS and question.project:
            remember_leave(question.project)
        elif answer is Answer.ALWAYS:
            self._allowed.add(question.scope)
        return answer is not Answer.NO
