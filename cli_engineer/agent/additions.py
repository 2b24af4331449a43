"""What the user adds to a request during the work, and how each conversation comes to hear it exactly once."""

from collections.abc import Sequence

from cli_engineer.core.bus import Span
from cli_engineer.core.records.task import about_additions
from cli_engineer.events import AdditionsHeard, ApiCallCompleted, RequestExtended, ReviewCompleted


class Hearing:
    """One conversation's place among the additions."""

    def __init__(self, span: Span, heard: int) -> None:
        """`heard` is what the conversation that this one carries on had heard."""
        self._span = span
        self._heard = heard

    def has_news_for(self, turn: Span) -> bool:
        """Whether there is reason to hold this turn, even if the model meant to stop."""
        return bool(turn.latest(AdditionsHeard) or _additions(self._span, after=self._heard))

    def before(self, turn: Span) -> str:
        """What the model is told as this turn begins. A turn that is paid for hears only what it heard then."""
        news = _additions(self._span, after=self._heard)
        if news and not turn.child("call").recorded(ApiCallCompleted):
            count = len(turn.bus.all(RequestExtended))
            turn.emit(AdditionsHeard(text=_in_words(_additions(self._span, self._heard, count)), count=count))
        heard = turn.latest(AdditionsHeard)
        if heard is None:
            return ""
        self._heard = heard.count
        return heard.text

    def so_far(self) -> str:
        """For a prompt that starts afresh."""
        return _in_words(_additions(self._span, after=0, up_to=self._heard))


def additions_to(span: Span) -> list[str]:
    """All that has been added to the request that this span serves."""
    return [addition.text for addition in _additions(span, after=0)]


def unheard(span: Span) -> list[str]:
    """The additions that no model has answered, and that no reviewer has had before it."""
    bus = span.bus
    answered = [
        heard.count for heard in bus.all(AdditionsHeard) if bus.span(heard.span).child("call").latest(ApiCallCompleted)
    ]
    reviewed_at = max((review.time for review in bus.all(ReviewCompleted)), default=0)
    return [late.text for late in _additions(span, after=max(answered, default=0)) if late.time > reviewed_at]


def _additions(span: Span, after: int, up_to: int | None = None) -> list[RequestExtended]:
    """They are counted over the whole bus, which in a chat holds those to many requests."""
    return [addition for addition in span.bus.all(RequestExtended)[after:up_to] if span.shares_a_root_with(addition)]


def _in_words(additions: Sequence[RequestExtended]) -> str:
    return about_additions([addition.text for addition in additions])
