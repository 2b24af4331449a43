"""The adapter for Anthropic's Messages API."""

import json
import re
from collections import defaultdict

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Effort, Image, Options, Reply, Request, ToolCall, ToolSpec, Turn, Usage
from cli_engineer.core.text import joined
from cli_engineer.models.adapters.protocol import Answer, Breakpoints, Listener, OptionalParts, Refusals
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.errors import Cause, ModelError, declined, unfinished_stream
from cli_engineer.models.providers import Cache, Endpoint, Traits

_STREAMED_FIELDS = ("text", "thinking", "signature", "partial_json")


class AnthropicAdapter:
    """A thinking block is signed together with all that precedes it, so earlier turns go back exactly as they came."""

    def __init__(self, endpoint: Endpoint, transport: Transport, traits: Traits) -> None:
        self._endpoint = endpoint
        self._transport = transport
        self._refusals = Refusals([*endpoint.provider.refuses, *traits.refuses])

    def answer(self, request: Request, listener: Listener) -> Answer:
        message = _StreamedMessage(listener)
        with self._refusals.attempt() as optional:
            for event in self._transport.stream("/v1/messages", self._body(request, optional), listener):
                message.add(event)
        if not message.has_ended:
            raise unfinished_stream()
        usage = _usage(message.usage)
        _raise_if_unusable(message, usage)
        return Answer(self._reply(message.blocks(), message.stop_reason), usage)

    def _body(self, request: Request, optional: OptionalParts) -> Json:
        breakpoints = Breakpoints(request, Cache.ANTHROPIC, optional)
        prompt = [*map(_image, request.images), *breakpoints.prompt_parts("text")]
        messages: list[Json] = [{"role": "user", "content": prompt}]
        for turn in request.turns:
            messages.append({"role": "assistant", "content": self._assistant_blocks(turn.reply)})
            messages.append({"role": "user", "content": _user_blocks(turn)})
        body: Json = {
            "model": self._endpoint.model,
            "system": request.system,
            "messages": messages,
            "max_tokens": request.options.max_output,
        }
        breakpoints.mark_the_end(body, messages)
        if request.tools:
            body["tools"] = [_tool(spec) for spec in request.tools]
        _add_options(body, request.options, optional)
        return body

    def _assistant_blocks(self, reply: Reply) -> list[Json]:
        if reply.origin == str(self._endpoint) and reply.echo.get("blocks"):
            return list(reply.echo["blocks"])
        blocks: list[Json] = [{"type": "text", "text": reply.text.strip() or "(no words)"}]
        for call in reply.calls:
            arguments = _json_object(call.arguments)
            blocks.append({"type": "tool_use", "id": _safe_id(call), "name": call.name, "input": arguments})
        return blocks

    def _reply(self, blocks: list[Json], stop_reason: str | None) -> Reply:
        calls = [
            ToolCall(id=block["id"], name=block["name"], arguments=json.dumps(block["input"]))
            for block in blocks
            if block["type"] == "tool_use"
        ]
        to_send_back = list(blocks)
        while to_send_back and "thinking" in to_send_back[-1]["type"]:  # the API refuses a message that ends so
            to_send_back.pop()
        return Reply(
            text="".join(block.get("text", "") for block in blocks),
            reasoning="".join(block.get("thinking", "") for block in blocks),
            calls=tuple(calls),
            cut_short=stop_reason in ("max_tokens", "pause_turn"),
            cut_by="pause_turn" if stop_reason == "pause_turn" else "",
            origin=str(self._endpoint),
            echo={"blocks": to_send_back},
        )


class _StreamedMessage:
    """Gathers a stream's events into content blocks."""

    def __init__(self, listener: Listener) -> None:
        self.usage: Json = {}
        self.stop_reason: str | None = None
        self.stop_details: Json = {}
        self.has_ended = False
        self._listener = listener
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        """By a block's index and the name of one of its fields."""

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._listener.begun()
                self.usage = event["message"].get("usage") or {}
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                self._add_delta(event["index"], event["delta"])
            case "message_delta":
                self.stop_reason = event["delta"].get("stop_reason")
                self.stop_details = event["delta"].get("stop_details") or {}
                counts = event.get("usage") or {}
                self.usage |= {name: count for name, count in counts.items() if count is not None}
            case "message_stop":
                self.has_ended = True

    def blocks(self) -> list[Json]:
        """The whole blocks, without empty text, which the API would not take back."""
        for (index, field), pieces in self._pieces.items():
            if field == "partial_json":
                self._blocks[index]["input"] = _json_object("".join(pieces))
            else:
                self._blocks[index][field] = "".join(pieces)
        return [block for block in self._blocks.values() if block["type"] != "text" or block["text"].strip()]

    def _add_delta(self, index: int, delta: Json) -> None:
        for field in _STREAMED_FIELDS:
            if field in delta:
                self._pieces[index, field].append(delta[field])
        if "text" in delta:
            self._listener.text(delta["text"])
        if "thinking" in delta:
            self._listener.reasoning(delta["thinking"])


def _add_options(body: Json, options: Options, optional: OptionalParts) -> None:
    """This API has no temperature, and no effort below low."""
    optional.add(body, "thinking", {"type": "adaptive", "display": "summarized"})
    optional.add(body, "output_config.effort", Effort.LOW if options.effort is Effort.NONE else options.effort)
    if options.schema:
        optional.add_schema(body, "output_config.format", {"type": "json_schema", "schema": options.schema})


def _raise_if_unusable(message: _StreamedMessage, usage: Usage) -> None:
    match message.stop_reason:
        case "refusal":
            details = message.stop_details
            raise declined(joined([details.get("category") or "", details.get("explanation") or ""], ": "), usage)
        case "model_context_window_exceeded":
            raise ModelError(Cause.OVERFLOW, "the reply ran into the context window", usage=usage)
        case "schema_enforcement_failed":
            raise ModelError(Cause.TRANSIENT, "the reply did not match its schema", usage=usage)


def _tool(spec: ToolSpec) -> Json:
    return {"name": spec.name, "description": spec.description, "input_schema": spec.parameters}


def _user_blocks(turn: Turn) -> list[Json]:
    blocks = [
        {"type": "tool_result", "tool_use_id": _safe_id(call), "content": output} for call, output in turn.answered
    ]
    blocks += map(_image, turn.images)
    if turn.feedback:
        blocks.append({"type": "text", "text": turn.feedback})
    return blocks


def _image(image: Image) -> Json:
    return {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}


def _json_object(text: str) -> Json:
    """The API takes nothing but an object as a tool's input, so anything else becomes an empty one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _safe_id(call: ToolCall) -> str:
    """Another provider's ids may hold characters that this one refuses."""
    return re.sub(r"[^\w-]", "_", call.id)


def _usage(reported: Json) -> Usage:
    cache_read = reported.get("cache_read_input_tokens") or 0
    cache_written = reported.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=reported.get("input_tokens", 0) + cache_read + cache_written,
        cached_tokens=cache_read,
        cache_write_tokens=cache_written,
        output_tokens=reported.get("output_tokens", 0),
        cost=None,
    )
