"""Has the summary model condense the earlier part of a conversation."""

from collections.abc import Sequence

from cli_engineer.agent import prompts
from cli_engineer.agent.windows import input_limit, shrink_to_fit
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Request, Role
from cli_engineer.core.text import clip, clip_together, without_thinking
from cli_engineer.models.gateway import Models, Overflow

_BYTES_PER_WORD = 8
_BYTES_PER_TOKEN = 3
_FEWEST_WORDS = 50
_LEAST_BYTES_OF_A_PASSAGE = 200
_MOST_OVERFLOWS = 5


def summarise(span: Span, models: Models, subject: str, passages: Sequence[str], budget: int) -> str:
    """A summary of at most `budget` bytes. `subject` says what the conversation was for."""
    system = prompts.render("summary", words=max(budget // _BYTES_PER_WORD, _FEWEST_WORDS))

    def build(request_budget: int) -> Request:
        passages_budget = max(request_budget, _LEAST_BYTES_OF_A_PASSAGE * len(passages))
        conversation = clip("\n\n".join(clip_together(passages, passages_budget)), request_budget)
        return Request(system, f"# The work\n{clip(subject, request_budget)}\n\n# The conversation\n{conversation}")

    for _ in range(_MOST_OVERFLOWS):
        limit = input_limit(models.profile(Role.SUMMARY).window)
        request = shrink_to_fit(build, _BYTES_PER_TOKEN * limit, limit, models.token_counter(Role.SUMMARY))
        try:
            reply = models.ask(span, Role.SUMMARY, request)
        except Overflow:
            continue  # the profile now has a smaller window
        return clip(without_thinking(reply.text), budget)
    return clip("\n\n".join(passages), budget)
