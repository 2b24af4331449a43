"""An open connection to one model, and what has been learned about that model so far."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum

from cli_engineer.config.settings import Api
from cli_engineer.core.records.messages import NO_USAGE, Profile, Reply, Request, Usage
from cli_engineer.core.text import fingerprint, size, well_formed
from cli_engineer.models.adapters.anthropic_messages import AnthropicAdapter
from cli_engineer.models.adapters.chat_completions import ChatCompletionsAdapter
from cli_engineer.models.adapters.protocol import Adapter, Answer, Listener
from cli_engineer.models.adapters.responses import ResponsesAdapter
from cli_engineer.models.adapters.text_tools import TextTools, written_calls
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.budget import Pricing
from cli_engineer.models.errors import Cause, ModelError, reading_a_stream
from cli_engineer.models.providers import Endpoint, Traits
from cli_engineer.models.tokens import TokenCounter

_ADAPTERS: dict[Api, Callable[[Endpoint, Transport, Traits], Adapter]] = {
    Api.CHAT: ChatCompletionsAdapter,
    Api.RESPONSES: ResponsesAdapter,
    Api.ANTHROPIC: AnthropicAdapter,
}
_SMALLEST_WINDOW = 2000
# A server is taken to have cut a prompt if it read fewer tokens than both of these imply.
_MOST_BYTES_PER_TOKEN = 6
_LEAST_PART_OF_OUR_COUNT = 0.6
_MAY_BE_ABOUT_IMAGES = (Cause.REJECTED, Cause.TRANSIENT, Cause.WRONG_MODEL, Cause.WRONG_ADDRESS)
_IMAGES = re.compile(r"image|vision|multi-?modal", re.IGNORECASE)

_POLL_SECONDS = 0.05
_LONGEST_WAIT_FOR_A_CACHE = 10


class WindowSource(StrEnum):
    """How the size of a model's window is known."""

    SETTINGS = "by your settings"
    SERVER = "by its server"
    PRICE_LIST = "by the price list"
    ASSUMED = "assumed"


@dataclass
class Connection:
    """A model that is ready to be called. `traits` and `profile` are replaced when an error shows them to be wrong."""

    endpoint: Endpoint
    transport: Transport
    traits: Traits
    profile: Profile
    pricing: Pricing
    window_source: WindowSource
    served: tuple[str, ...]
    """The names of its server's models, if that lists them."""
    token_counter: TokenCounter = field(default_factory=TokenCounter)
    has_answered: bool = False

    def __post_init__(self) -> None:
        self._use(self.endpoint.provider.api)
        self._queues: list[SharedHeads | Slots] = [SharedHeads()] if self.traits.cache else []
        if self.traits.slots:
            self._queues.append(Slots(self.traits.slots))

    def call(self, request: Request, listener: Listener) -> tuple[Reply, Usage]:
        """Make one call and price it. Raises ModelError, with the price of anything that was used."""
        if request.has_images and not self.profile.sees_images:
            request = request.without_images()
        try:
            answer = self._answer(request, listener)
        except ModelError as error:
            if error.usage is not NO_USAGE:
                error.usage = self._priced(error.usage)
            if request.has_images and error.cause in _MAY_BE_ABOUT_IMAGES and _IMAGES.search(str(error)):
                raise ModelError(
                    Cause.NO_IMAGES, f"pictures are left out, as the model did not take them ({error})"
                ) from error
            raise
        reply = answer.reply.but(text=well_formed(answer.reply.text), reasoning=well_formed(answer.reply.reasoning))
        if request.tools and not reply.calls and not reply.cut_short:
            reply = _with_its_written_calls(reply, request)
        usage = self._priced(answer.usage or self._counted_usage(request, reply))
        self._accept(request, reply, usage)
        return reply, usage

    def learn_from(self, error: ModelError, request: Request) -> None:
        match error.cause:
            case Cause.NO_TOOLS:
                self.profile = self.profile.but(native_tools=False)
                self.traits = replace(self.traits, template_shows_tools=False)
            case Cause.NO_IMAGES:
                self.profile = self.profile.but(sees_images=False)
            case Cause.NEEDS_RESPONSES if self.api is Api.CHAT:
                self._use(Api.RESPONSES)
            case Cause.OUTPUT_LIMIT:
                self.traits = replace(self.traits, longest_reply=error.tokens, output_limit=error.tokens)
            case Cause.OVERFLOW if error.tokens and error.tokens < self.profile.window:
                self.profile = self.profile.but(window=error.tokens)
                self.traits = replace(self.traits, window=error.tokens)
            case Cause.OVERFLOW:
                too_many = max(self.token_counter.count(request.texts), _SMALLEST_WINDOW)
                self.profile = self.profile.but(window=min(self.profile.window, too_many))

    def _use(self, api: Api) -> None:
        self.api = api
        self._adapter = _ADAPTERS[api](self.endpoint, self.transport, self.traits)

    def _answer(self, request: Request, listener: Listener) -> Answer:
        adapter = self._adapter
        if not self.profile.native_tools:
            adapter = TextTools(adapter, self.traits.template_shows_tools)
        with ExitStack() as turns:
            for queue in self._queues:
                listener = turns.enter_context(queue.turn(request, listener))
            with reading_a_stream():
                return adapter.answer(request, listener)

    def _accept(self, request: Request, reply: Reply, usage: Usage) -> None:
        """Take note of a reply that came whole, or raise ModelError if it cannot be used."""
        if self._was_truncated(request, usage.input_tokens):
            sent = self.token_counter.count(request.texts)
            message = f"the server read only {usage.input_tokens:,} of about {sent:,} prompt tokens"
            raise ModelError(Cause.OVERFLOW, message, tokens=usage.input_tokens, usage=usage)
        if _is_empty(reply, request):
            raise ModelError(Cause.EMPTY, "the reply was empty", usage=usage)
        self.token_counter.correct(request.texts, usage.input_tokens)
        self.has_answered = True

    def _priced(self, usage: Usage) -> Usage:
        return usage.but(calls=1, cost=self.pricing.cost(usage) if usage.cost is None else usage.cost)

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


class Slots:
    """Keeps calls here while the server is busy, where their time limit is not yet running."""

    def __init__(self, slots: int) -> None:
        self._free = threading.Semaphore(slots)

    @contextmanager
    def turn(self, request: Request, listener: Listener) -> Iterator[Listener]:
        while not self._free.acquire(timeout=_POLL_SECONDS):
            listener.waiting()
        try:
            yield listener
        finally:
            self._free.release()


class SharedHeads:
    """Of the calls whose prompts begin alike, lets one go first.

    What a call writes to a cache can be read only once its reply has begun. Sent together, each would pay for writing.
    """

    def __init__(self) -> None:
        self._is_cached: dict[str, threading.Event] = {}

    @contextmanager
    def turn(self, request: Request, listener: Listener) -> Iterator[Listener]:
        if not request.breakpoints or request.turns:
            yield listener
            return
        head = fingerprint(request.system, request.tools, request.prompt[: request.breakpoints[-1]])
        own = threading.Event()
        is_cached = self._is_cached.setdefault(head, own)
        deadline = time.monotonic() + _LONGEST_WAIT_FOR_A_CACHE
        while is_cached is not own and time.monotonic() < deadline and not is_cached.wait(_POLL_SECONDS):
            listener.waiting()
        try:
            yield replace(listener, begun=is_cached.set)
        finally:
            is_cached.set()
