"""The adapter for Chat Completions, which most services and every local server speak."""

import json
import re
import uuid
from dataclasses import asdict, dataclass, field

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Effort, Image, Options, Reply, Request, ToolCall, Turn, Usage
from cli_engineer.core.storage import digest
from cli_engineer.models.adapters.clients import END_MARK
from cli_engineer.models.adapters.protocol import Answer, Breakpoints, Listener, OptionalParts, Refusals, as_content
from cli_engineer.models.adapters.text_tools import UNREADABLE, reason_to_stop
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.errors import declined, unfinished_stream
from cli_engineer.models.providers import USER_AFTER_TOOL, Endpoint, Traits

_BETWEEN_TOOL_AND_USER = Reply(text="I have the results.")
_LENGTH_OF_AN_ID = 9  # which every provider takes

_SIGNED_THOUGHTS = ("reasoning_details", "thinking_blocks")
"""The fields in which OpenRouter and LiteLLM pass on a model's signed thinking, and want it back."""

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_TEXT_FIELD_OF_DETAIL = {"reasoning.text": "text", "reasoning.summary": "summary", "thinking": "thinking"}
_BROKEN_OFF = ("error", "insufficient_system_resource")
_FILTERED = ("content_filter", "refusal", "safety")


class ChatCompletionsAdapter:
    """Builds the requests. `StreamedReply` reads the replies."""

    def __init__(self, endpoint: Endpoint, transport: Transport, traits: Traits) -> None:
        self._endpoint = endpoint
        self._provider = endpoint.provider
        self._transport = transport
        self._traits = traits
        self._refusals = Refusals([*endpoint.provider.refuses, *traits.refuses])

    def answer(self, request: Request, listener: Listener) -> Answer:
        reply = StreamedReply(listener)
        tool_names = [tool.name for tool in request.tools]
        with self._refusals.attempt() as optional:
            for chunk in self._transport.stream("/chat/completions", self._body(request, optional), listener):
                reply.add(chunk)
                if self._traits.small and (reason := reason_to_stop(reply.text, tool_names)):
                    reply.end_early(reason)
                    break
        return reply.finish(origin=str(self._endpoint), start=request.options.start)

    def _body(self, request: Request, optional: OptionalParts) -> Json:
        breakpoints = Breakpoints(request, self._traits.cache, optional)
        prompt = [*map(_image, request.images), *breakpoints.prompt_parts("text")]
        messages: list[Json] = [
            {"role": "system", "content": request.system},
            {"role": "user", "content": as_content(prompt)},
        ]
        ids_used: set[str] = set()
        for turn in request.turns:
            messages += self._messages(turn, ids_used, optional)
        body: Json = {"model": self._endpoint.model, "messages": messages}
        breakpoints.mark_the_end(body, messages)
        if request.options.start:
            messages.append({"role": "assistant", "content": request.options.start})
        if request.tools:
            body["tools"] = [{"type": "function", "function": asdict(spec)} for spec in request.tools]
        self._add_options(body, request.options, optional)
        return body

    def _add_options(self, body: Json, options: Options, optional: OptionalParts) -> None:
        # Ollama ignores the newer name for the output limit, so the older one is tried first.
        limit_name = "max_completion_tokens" if optional.was_refused("max_tokens") else "max_tokens"
        optional.add(body, limit_name, options.max_output)
        optional.add(body, "temperature", options.temperature)
        optional.add(body, "stop", list(options.stop) or None)
        optional.add(body, "stream_options", {"include_usage": True})
        if self._traits.has_a_thinking_switch:
            optional.add(body, "chat_template_kwargs.enable_thinking", options.effort is not Effort.NONE)
        else:
            optional.add(body, self._provider.effort_parameter, options.effort, sign="think")
        if options.schema:
            schema = {"name": "reply", "strict": True, "schema": options.schema}
            optional.add_schema(body, "response_format", {"type": "json_schema", "json_schema": schema})

    def _messages(self, turn: Turn, ids_used: set[str], optional: OptionalParts) -> list[Json]:
        ids = [self._usable_id(call, ids_used) for call in turn.reply.calls]
        messages = [self._assistant_message(turn.reply, ids)]
        for call_id, output in zip(ids, turn.results, strict=True):
            messages.append({"role": "tool", "tool_call_id": call_id, "content": output})
        if not (turn.feedback or turn.images):
            return messages
        if ids and not optional.use(USER_AFTER_TOOL, sign="role"):
            messages.append(self._assistant_message(_BETWEEN_TOOL_AND_USER, []))
        text = [{"type": "text", "text": turn.feedback}] if turn.feedback else []
        return [*messages, {"role": "user", "content": as_content([*map(_image, turn.images), *text])}]

    def _usable_id(self, call: ToolCall, ids_used: set[str]) -> str:
        """Servers refuse an id that repeats, even if they gave it, and some refuse another provider's."""
        call_id = call.id
        while call_id in ids_used or not re.fullmatch(self._provider.call_ids, call_id):
            call_id = digest(call_id.encode(errors="replace"))[:_LENGTH_OF_AN_ID]
        ids_used.add(call_id)
        return call_id

    def _assistant_message(self, reply: Reply, ids: list[str]) -> Json:
        echo = reply.echo if reply.origin == str(self._endpoint) else {}
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "(nothing)")}
        if echo.get("reasoning_field") == "reasoning_content" or self._provider.wants_reasoning_back:
            message["reasoning_content"] = reply.reasoning
        if echo.get("reasoning_field") == "content":
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": reply.reasoning}]}
            message["content"] = [thought, {"type": "text", "text": reply.text}] if reply.text else [thought]
        message |= {name: echo[name] for name in _SIGNED_THOUGHTS if echo.get(name)}
        if reply.calls:
            signatures = echo.get("extra_content", {})
            calls = zip(reply.calls, ids, strict=True)
            message["tool_calls"] = [self._tool_call(call, call_id, signatures) for call, call_id in calls]
        return message

    def _tool_call(self, call: ToolCall, call_id: str, signatures: Json) -> Json:
        function = {"name": call.name, "arguments": _valid_json(call.arguments)}
        sent: Json = {"id": call_id, "type": "function", "function": function}
        if call.id in signatures:
            sent["extra_content"] = signatures[call.id]
        elif self._provider.stand_in_signature and not signatures:
            sent["extra_content"] = {"google": {"thought_signature": self._provider.stand_in_signature}}
        return sent


def _image(image: Image) -> Json:
    return {"type": "image_url", "image_url": {"url": image.data_url}}


def _valid_json(arguments: str) -> str:
    """Servers reject a history that holds the broken arguments which their own model wrote."""
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return "{}"
    return arguments


@dataclass
class _PartialCall:
    """A tool call whose pieces are still arriving."""

    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    signature: Json | None = None

    @property
    def is_whole(self) -> bool:
        try:
            json.loads("".join(self.arguments))
        except (ValueError, RecursionError):
            return False
        return True


class StreamedReply:
    """Gathers a stream's chunks into a reply."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._calls: list[_PartialCall] = []
        self._to_send_back: Json = {}
        self._finish_reason = ""
        self._usage: Usage | None = None

    def add(self, chunk: Json) -> None:
        if chunk is END_MARK and self._usage:  # a proxy may end a stream that was cut, but then knows no usage
            self._finish_reason = self._finish_reason or "stop"
        if chunk.get("usage"):
            self._usage = _usage(chunk["usage"])
        if not chunk.get("choices"):
            return
        self._listener.begun()
        choice = chunk["choices"][0]
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        if "malformed" in str(choice.get("native_finish_reason")).lower():  # OpenRouter calls that an error
            self._finish_reason = choice["native_finish_reason"]
        delta = choice.get("delta") or choice.get("message") or {}  # a server that does not stream sends a message
        self._refusal.append(delta.get("refusal") or "")
        self._add_text(delta)
        self._add_reasoning(delta)
        for piece in delta.get("tool_calls") or []:
            self._add_call_piece(piece)

    @property
    def text(self) -> str:
        return "".join(self._text)

    def end_early(self, finish_reason: str) -> None:
        self._finish_reason = finish_reason

    def finish(self, origin: str, start: str) -> Answer:
        """`start` is the text that the reply was started with. Some servers repeat it, and some do not."""
        reason = self._finish_reason.lower()
        if not reason or reason in _BROKEN_OFF:
            raise unfinished_stream()
        if reason.startswith(_FILTERED) or any(self._refusal):
            raise declined("".join(self._refusal) or self._finish_reason, self._usage)
        if "malformed" in reason and not self._calls:  # Gemini drops a call that its model has botched
            self._calls.append(_PartialCall(id=_new_id(), index=None, name=UNREADABLE))
        if signatures := {call.id: call.signature for call in self._calls if call.signature}:
            self._to_send_back["extra_content"] = signatures
        calls = [ToolCall(id=call.id, name=call.name, arguments="".join(call.arguments)) for call in self._calls]
        reply = Reply(
            text=start + self.text.removeprefix(start),
            reasoning="".join(self._reasoning),
            calls=tuple(calls),
            cut_short=reason in ("length", "model_length"),
            origin=origin,
            echo=self._to_send_back,
        )
        return Answer(reply, self._usage)

    def _add_text(self, delta: Json) -> None:
        content = delta.get("content") or []
        parts: list[Json] = [{"text": content}] if isinstance(content, str) else content
        for part in parts:
            if part.get("text"):
                self._text.append(part["text"])
                self._listener.text(part["text"])
            for thought in part.get("thinking") or []:  # Mistral's
                self._add_thought("content", thought.get("text", ""))

    def _add_thought(self, field_name: str, piece: str) -> None:
        self._to_send_back["reasoning_field"] = field_name
        self._reasoning.append(piece)
        self._listener.reasoning(piece)

    def _add_reasoning(self, delta: Json) -> None:
        for name in _REASONING_FIELDS:
            if delta.get(name):
                self._add_thought(name, delta[name])
                break
        for name in _SIGNED_THOUGHTS:
            for piece in delta.get(name) or []:
                _add_detail(self._to_send_back.setdefault(name, []), piece)

    def _add_call_piece(self, piece: Json) -> None:
        call = self._call_continued_by(piece)
        if call is None:
            call = _PartialCall(id=piece.get("id") or _new_id(), index=piece.get("index"))
            self._calls.append(call)
        function = piece.get("function") or {}
        arguments = function.get("arguments") or ""
        call.name = call.name or function.get("name") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.signature = piece.get("extra_content") or call.signature

    def _call_continued_by(self, piece: Json) -> _PartialCall | None:
        """The latest call that the piece's id and index fit. Gemini may leave out the index, or never change it."""
        call_id = piece.get("id")
        index = piece.get("index")
        function = piece.get("function") or {}
        names_a_function = function.get("name")
        if names_a_function and not call_id and index is None:
            return None
        for call in reversed(self._calls):
            id_fits = not call_id or call_id == call.id
            index_fits = index is None or index == call.index
            if id_fits and index_fits:
                is_another = names_a_function and function.get("arguments") and call.is_whole
                return None if is_another else call
        return None


def _new_id() -> str:
    return f"call_{uuid.uuid4().hex[:12]}"


def _add_detail(details: list[Json], piece: Json) -> None:
    """A thought is streamed in pieces, but its signature holds only for the whole."""
    text_field = _TEXT_FIELD_OF_DETAIL.get(piece.get("type", ""))
    last = details[-1] if details else {}
    is_same_thought = all(last.get(key) == piece.get(key) for key in ("type", "index")) and not last.get("signature")
    if text_field is None or not is_same_thought:
        details.append(dict(piece))
        return
    text = (last.get(text_field) or "") + (piece.get(text_field) or "")
    last.update({name: value for name, value in piece.items() if value})
    last[text_field] = text


def _usage(reported: Json) -> Usage:
    details = reported.get("prompt_tokens_details") or {}
    prompt = reported.get("prompt_tokens") or 0
    completion = reported.get("completion_tokens") or 0
    total = reported.get("total_tokens") or 0
    cost = reported.get("cost")
    return Usage(
        input_tokens=prompt,
        cached_tokens=details.get("cached_tokens") or reported.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or reported.get("cache_creation_input_tokens") or 0,
        output_tokens=max(completion, total - prompt),  # Gemini counts thinking only in the total
        cost=cost if isinstance(cost, int | float) else None,
    )
