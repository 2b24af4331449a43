"""The ways in which work ends. Both unions are closed, so a `match` that leaves one out fails type checking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class _Ending:
    """What every ending has."""

    reason: str = ""
    """Why the work ended before it was ready, in words for the user."""

    @property
    def ready(self) -> bool:
        return isinstance(self, Ready)


class Ready(_Ending):
    """Every step is done, no check fails, and the reviewer approves."""


class NotReady(_Ending):
    """Issues remain after the last iteration that was allowed."""


class Stalled(_Ending):
    """The same files and failures keep coming back."""


class OutOfBudget(_Ending):
    """The next model call would pass the limit on tokens or money."""


class Halted(_Ending):
    """A stage could not go on: there was no usable plan, for example, or the user refused it."""


class Blocked(_Ending):
    """The model says that it cannot go on without the user. `reason` is in its own words."""


class Planned(_Ending):
    """Only a plan was asked for, and it was made."""


class Edited(_Ending):
    """A chat has made a change by itself, with no plan, proof or review."""


class Interrupted(_Ending):
    """The user pressed Ctrl-C."""


class Failed(_Ending):
    """The model's service or the disk failed."""


Ending = Ready | NotReady | Stalled | OutOfBudget | Halted | Blocked | Planned
"""How the loop ends."""

RunEnding = Ending | Edited | Interrupted | Failed
"""How a run ends, which can also be in the middle of the loop."""
