"""The turn loop: ask the model, act on its reply, run its tools, and repeat until it asks for nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cli_engineer.agent.additions import Hearing
from cli_engineer.agent.context import ContextManager, prompt_budget, summarise, tool_output_budget
from cli_engineer.agent.conversation import (
    MOST_COMPRESSIONS_IN_A_TURN,
    Conversation,
    Feedback,
    GaveUp,
    Limit,
    Transcript,
    before_the_first_reply,
    replies_in,
    transcript_of,
)
from cli_engineer.agent.tools.tool import run_tool_calls
from cli_engineer.core.bus import Span
from cli_engineer.core.records.keys import ThreadKey
from cli_engineer.core.records.messages import Profile, Reply, Request, Role, Turn
from cli_engineer.core.text import fingerprint, joined
from cli_engineer.errors import ServiceError
from cli_engineer.events import ApiCallCompleted, ContextCompressed, ConversationOpened, FeedbackGiven, ToolCompleted
from cli_engineer.models.gateway import Models, Overflow

_REPEATING = "You have done exactly this before, with the same result. Do something else, or finish."
_NO_PROGRESS = "No progress: the same tool calls kept giving the same results."

# A model that gets to these has begun to make up our side of the conversation, so its reply is stopped there.
_OUR_OWN_WORDS = (
    "\n# Your step:",
    "\n# Plan of iteration",
    "\n# The project's checks",
    "\nChanged so far:",
    "\n<result of=",
)

_REPEATS_BEFORE_WARNING = 3
_REPEATS_BEFORE_STOPPING = 5


class Agent:
    """Holds conversations with the models. Every step of one is journalled, so a resumed run repeats none of them."""

    def __init__(self, models: Models, max_turns: int) -> None:
        self._models = models
        self._max_turns = max_turns

    def profile(self, role: Role) -> Profile:
        """What is known by now about the role's model."""
        return self._models.profile(role)

    def window(self, role: Role) -> int:
        return self.profile(role).window

    def echoes(self, role: Role) -> bool:
        """Whether the role's model tends to repeat what it has been shown."""
        return self.profile(role).echoes

    def run(self, span: Span, conversation: Conversation) -> Reply | GaveUp:
        """Returns the closing reply, or why there was none."""
        context, hearing = self._open(span, conversation)
        stalls = StallDetector(conversation.patience)
        for number in range(1, self._max_turns + 1):
            turn = span.child("turn", number)
            if news := hearing.before(turn):
                context.tell(news)
            reply = self._ask(turn, conversation, context)
            feedback = conversation.handle_reply(turn, reply)
            if feedback.ends:
                return reply
            completed = self._run_tools(turn, conversation, reply)
            results = tuple(event.output for event in completed)
            if not results and not feedback.text:
                if number == self._max_turns or not hearing.has_news_for(span.child("turn", number + 1)):
                    return reply
                context.add_turn(Turn(reply))
                continue

            stalls.observe(reply, results, feedback)
            if stalls.is_stalled and reply.cut_short:
                return GaveUp(f"Each reply {reply.how_it_was_cut}. Ask for less at a time.", Limit.OUTPUT)
            if stalls.is_stalled:
                return GaveUp(feedback.text or _NO_PROGRESS)
            message = joined([feedback.text, _REPEATING]) if stalls.is_repeating else feedback.text
            if message:
                message = turn.emit_once(FeedbackGiven(text=message)).text
            images = tuple(image for event in completed for image in event.images)
            context.add_turn(Turn(reply, results, message, images))
        return GaveUp(f"It was not finished after {self._max_turns} turns (see `max_turns`).", Limit.TURNS)

    def _open(self, span: Span, conversation: Conversation) -> tuple[ContextManager, Hearing]:
        opened = span.once(ConversationOpened, lambda: self._opening(span, conversation))
        transcript = before_the_first_reply(span.bus, opened)
        conversation.seen.add(transcript.file_reads)
        options = conversation.options
        if self.echoes(conversation.role) and not options.stop:
            options = replace(options, stop=_OUR_OWN_WORDS)
        request = Request(
            opened.system,
            transcript.prompt,
            transcript.turns,
            tools=tuple(sorted((tool.spec for tool in conversation.tools), key=lambda spec: spec.name)),
            options=options,
            images=conversation.images,
            breakpoints=transcript.breakpoints,
        )
        hearing = Hearing(span, transcript.additions_heard)

        def reopen(budget: int) -> ConversationOpened:
            afresh = conversation.opening(budget, Transcript())
            return afresh.but(prompt=joined([afresh.prompt, hearing.so_far()], "\n\n"))

        window = self.window(conversation.role)
        return ContextManager(request, window, reopen=reopen, summary=transcript.summary), hearing

    def _opening(self, span: Span, conversation: Conversation) -> ConversationOpened:
        """A provider's cache, and the signature on a model's thinking, hold only while the model and its tools do."""
        profile = self._models.profile(conversation.role)
        thread = ""
        previous = None
        if conversation.thread and not profile.echoes:
            tools = tuple(sorted(tool.spec.name for tool in conversation.tools))
            thread = span.bus.hash_of(ThreadKey(thread=conversation.thread, model=profile.name, tools=tools))
            earlier = [opened for opened in span.bus.all(ConversationOpened) if opened.thread == thread]
            previous = next((opened for opened in reversed(earlier) if replies_in(span.bus, opened)), None)
        in_view = transcript_of(span.bus, previous) if previous else Transcript()
        opened = conversation.opening(prompt_budget(profile.window), in_view)
        return opened.but(role=conversation.role, thread=thread, continues=previous.span if previous else "")

    def _ask(self, turn: Span, conversation: Conversation, context: ContextManager) -> Reply:
        """Compress the context first if it is full, and again whenever the service says that it overflows."""
        call = turn.child("call")
        overflow: Overflow | None = None
        for attempt in range(MOST_COMPRESSIONS_IN_A_TURN):
            context.window = self.window(conversation.role)
            context.counter = self._models.token_counter(conversation.role)
            # A resumed run compresses exactly where the earlier process did, whatever the window is now.
            compression = turn.child("compression", attempt)
            is_needed = not call.recorded(ApiCallCompleted) and (overflow is not None or context.is_full)
            if is_needed or compression.recorded(ContextCompressed):
                self._compress(compression, conversation, context)
            if turn.child("compression", attempt + 1).recorded(ContextCompressed):
                continue
            try:
                return self._models.ask(call, conversation.role, context.request)
            except Overflow as error:
                overflow = error
        advice = "Give the real --context-window."
        raise ServiceError(f"Even a compressed request is too long ({overflow}). {advice}")

    def _compress(self, span: Span, conversation: Conversation, context: ContextManager) -> None:
        summariser = partial(summarise, span.child("call"), self._models, conversation.subject)
        compressed = span.once(ContextCompressed, lambda: context.compress(summariser))
        context.restart_from(compressed)
        conversation.seen.forget()
        conversation.seen.add(compressed.sights)

    def _run_tools(self, turn: Span, conversation: Conversation, reply: Reply) -> list[ToolCompleted]:
        budget = tool_output_budget(self.window(conversation.role))
        return run_tool_calls(turn, reply, conversation.tools, budget, conversation.seen)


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
