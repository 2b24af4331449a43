"""An approval that can be "yes, for this chat"."""

from collections.abc import Callable
from enum import Enum, auto

from cli_engineer.workspace.approvals import Question


class Answer(Enum):
    """What a person can say to a question."""

    NO = auto()
    ONCE = auto()
    FOR_THIS_CHAT = auto()


class LastingApprovals:
    """An Approver that asks about a scope only until the user has allowed it for the chat. Nothing is stored."""

    def __init__(self, ask: Callable[[Question], Answer]) -> None:
        self._ask = ask
        self._allowed: set[str] = set()

    def __call__(self, question: Question) -> bool:
        if question.scope in self._allowed:
            return True
        answer = self._ask(question)
        if answer is Answer.FOR_THIS_CHAT:
            self._allowed.add(question.scope)
        return answer is not Answer.NO
