"""Notices a conversation that is going nowhere."""

from collections import Counter
from collections.abc import Sequence

from cli_engineer.agent.conversation import Feedback
from cli_engineer.core.records.messages import Reply
from cli_engineer.core.text import fingerprint

_REPEATS_BEFORE_WARNING = 3
_REPEATS_BEFORE_STOPPING = 5


class StallDetector:
    """Counts rejected replies and identical turns. Running the tests again after a real change is no repeat."""

    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._rejections_in_a_row = 0
        self._state_of_the_files = ""
        self._turns = Counter[str]()
        self._latest_turn = ""

    def observe(self, reply: Reply, results: Sequence[str], feedback: Feedback) -> None:
        if feedback.progress:
            self._state_of_the_files = feedback.progress
            self._rejections_in_a_row = 0
        elif feedback.text:
            self._rejections_in_a_row += 1
        calls = [(call.name, call.arguments) for call in reply.calls]
        self._latest_turn = fingerprint(calls, results, feedback.text, self._state_of_the_files)
        self._turns[self._latest_turn] += 1

    @property
    def is_repeating(self) -> bool:
        """Whether the model should be warned."""
        return self._turns[self._latest_turn] >= _REPEATS_BEFORE_WARNING

    @property
    def is_stalled(self) -> bool:
        """Whether the conversation should be given up."""
        is_out_of_patience = self._rejections_in_a_row > self._patience
        return is_out_of_patience or self._turns[self._latest_turn] >= _REPEATS_BEFORE_STOPPING
