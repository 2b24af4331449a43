"""An open connection to one model, and what has been learned about that model so far."""

import re
from dataclasses import dataclass, field

from cli_engineer.core.records.messages import Profile, Reply, Request
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import size, well_formed
from cli_engineer.models.adapters.protocol import Adapter, Listener
from cli_engineer.models.adapters.text_tools import TextTools
from cli_engineer.models.adapters.written_calls import written_calls
from cli_engineer.models.faults import Cause, Fault, reading_a_stream
from cli_engineer.models.pricing import Pricing
from cli_engineer.models.providers import Endpoint
from cli_engineer.models.tokens import TokenCounter

_SMALLEST_WINDOW = 2000
# A server is taken to have cut a prompt if it read fewer tokens than both of these imply.
_MOST_BYTES_PER_TOKEN = 6
_LEAST_PART_OF_OUR_COUNT = 0.6
_MAY_BE_ABOUT_IMAGES = (Cause.REJECTED, Cause.TRANSIENT)
_IMAGES = re.compile(r"image|vision|multi-?modal", re.IGNORECASE)


@dataclass
class Connection:
    """A model that is ready to be called. `profile` is replaced when a fault shows it to be wrong."""

    endpoint: Endpoint
    adapter: Adapter
    profile: Profile
    pricing: Pricing
    token_counter: TokenCounter = field(default_factory=TokenCounter)
    has_answered: bool = False

    def call(self, request: Request, listener: Listener) -> tuple[Reply, Usage]:
        """Make one call and price it. Raises Fault."""
        adapter = self.adapter if self.profile.native_tools else TextTools(self.adapter)
        if request.has_images and not self.profile.sees_images:
            request = request.without_images()
        try:
            with reading_a_stream():
                answer = adapter.answer(request, listener)
        except Fault as fault:
            if request.has_images and fault.cause in _MAY_BE_ABOUT_IMAGES and _IMAGES.search(str(fault)):
                raise Fault(Cause.NO_IMAGES, f"pictures are left out, as the model takes none ({fault})") from fault
            raise
        reply = answer.reply.but(text=well_formed(answer.reply.text), reasoning=well_formed(answer.reply.reasoning))
        if request.tools and not reply.calls and not reply.cut_short:
            reply = _with_its_written_calls(reply, request)
        usage = answer.usage or self._counted_usage(request, reply)
        if usage.cost is None:
            usage = usage.but(cost=self.pricing.cost(usage))
        return reply, usage.but(calls=1)

    def accept(self, request: Request, reply: Reply, usage: Usage) -> None:
        """Take note of a reply that came whole, or raise Fault if it cannot be used."""
        if self._was_truncated(request, usage.input_tokens):
            sent = self.token_counter.count(request.texts)
            message = f"the server read only {usage.input_tokens:,} of about {sent:,} prompt tokens"
            raise Fault(Cause.OVERFLOW, message, window=usage.input_tokens, usage=usage)
        if _is_empty(reply, request):
            raise Fault(Cause.EMPTY, "the reply was empty", usage=usage)
        self.token_counter.correct(request.texts, usage.input_tokens)
        self.has_answered = True

    def learn_from(self, fault: Fault, request: Request) -> None:
        if fault.cause is Cause.NO_TOOLS:
            self.profile = self.profile.but(native_tools=False)
        elif fault.cause is Cause.NO_IMAGES:
            self.profile = self.profile.but(sees_images=False)
        elif fault.cause is Cause.OVERFLOW:
            too_many = max(self.token_counter.count(request.texts), _SMALLEST_WINDOW)
            window = min(self.profile.window, fault.window or too_many, too_many)
            self.profile = self.profile.but(window=window)

    def _counted_usage(self, request: Request, reply: Reply) -> Usage:
        """For a service that reports none."""
        return Usage(
            input_tokens=self.token_counter.count(request.texts),
            output_tokens=self.token_counter.count([reply.text, *map(str, reply.calls)]),
            cost=None,
        )

    def _was_truncated(self, request: Request, tokens_read: int) -> bool:
        """Local servers, Ollama above all, drop what does not fit their window without a word."""
        if self.endpoint.provider.hosted or tokens_read < _SMALLEST_WINDOW:
            return False
        if tokens_read >= sum(map(size, request.texts)) / _MOST_BYTES_PER_TOKEN:
            return False
        return tokens_read < self.token_counter.count(request.texts) * _LEAST_PART_OF_OUR_COUNT


def _with_its_written_calls(reply: Reply, request: Request) -> Reply:
    """A server that fails to parse a model's call sends it as text, which must not pass for an answer."""
    calls, text = written_calls(reply.text, [tool.name for tool in request.tools], len(request.turns))
    return reply.but(calls=calls, text=text, echo={}) if calls else reply


def _is_empty(reply: Reply, request: Request) -> bool:
    """After a tool's output, saying nothing is a way of finishing."""
    follows_a_tool = bool(request.turns and request.turns[-1].results)
    return not (reply.text.strip() or reply.calls or reply.cut_short or follows_a_tool)
