"""The adapter for Chat Completions, which most services and every local server speak."""

import json
import re
from dataclasses import asdict

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.images import Image
from cli_engineer.core.records.messages import Effort, Options, Reply, Request, ToolCall, Turn
from cli_engineer.core.storage import digest
from cli_engineer.models.adapters.caching import Breakpoints, as_content
from cli_engineer.models.adapters.chat_stream import SIGNED_THOUGHTS, StreamedReply
from cli_engineer.models.adapters.optional import OptionalParts, Refusals
from cli_engineer.models.adapters.protocol import Answer, Listener
from cli_engineer.models.adapters.rambling import reason_to_stop
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.providers import USER_AFTER_TOOL, Endpoint
from cli_engineer.models.traits import Traits

_BETWEEN_TOOL_AND_USER = Reply(text="I have the results.")
_LENGTH_OF_AN_ID = 9  # which every provider takes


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
        message |= {name: echo[name] for name in SIGNED_THOUGHTS if echo.get(name)}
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
