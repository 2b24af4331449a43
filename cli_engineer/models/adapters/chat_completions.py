"""The adapter for Chat Completions: Gemini, OpenRouter, DeepSeek, Ollama, llama-server, vLLM and compatible servers."""

import json
from dataclasses import asdict

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.images import Image
from cli_engineer.core.records.messages import Options, Reply, Request, ToolCall, Turn
from cli_engineer.models.adapters.chat_stream import StreamedReply
from cli_engineer.models.adapters.protocol import Answer, Listener
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.providers import Endpoint

# Gemini refuses a tool call that has no signature, as one from another model has, unless it is marked so.
_GEMINI_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatCompletionsAdapter:
    """Builds the requests. `StreamedReply` reads the replies."""

    def __init__(self, endpoint: Endpoint, transport: Transport) -> None:
        self._endpoint = endpoint
        self._transport = transport

    def answer(self, request: Request, listener: Listener) -> Answer:
        reply = StreamedReply(listener)
        optional = self._optional(request.options)
        for chunk in self._transport.stream("/chat/completions", self._body(request), optional, listener):
            reply.add(chunk)
        return reply.finish(origin=str(self._endpoint), start=request.options.start)

    def _body(self, request: Request) -> Json:
        messages: list[Json] = [
            {"role": "system", "content": request.system},
            {"role": "user", "content": _content(request.prompt, request.images)},
        ]
        for turn in request.turns:
            messages += self._messages(turn)
        if request.options.start:
            messages.append({"role": "assistant", "content": request.options.start})
        body: Json = {"model": self._endpoint.model, "messages": messages}
        if request.tools:
            body["tools"] = [{"type": "function", "function": asdict(spec)} for spec in request.tools]
        return body

    def _optional(self, options: Options) -> Json:
        """The parameters that the transport leaves out if the service refuses them."""
        # Ollama ignores the newer name for the output limit, so the older one is tried first.
        limit_name = "max_completion_tokens" if self._transport.was_refused("max_tokens") else "max_tokens"
        optional: Json = {limit_name: options.max_output, "temperature": options.temperature}
        if options.stop:
            optional["stop"] = list(options.stop)
        if options.schema:
            schema = {"name": "reply", "strict": True, "schema": options.schema}
            optional["response_format"] = {"type": "json_schema", "json_schema": schema}
        optional["stream_options"] = {"include_usage": True}
        if self._endpoint.provider.name == "openrouter" and self._endpoint.model.startswith("anthropic/"):
            optional["cache_control"] = {"type": "ephemeral"}
        return optional

    def _messages(self, turn: Turn) -> list[Json]:
        messages = [self._assistant_message(turn.reply)]
        for call, output in turn.answered:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
        if turn.feedback or turn.images:
            messages.append({"role": "user", "content": _content(turn.feedback, turn.images)})
        return messages

    def _assistant_message(self, reply: Reply) -> Json:
        echo = reply.echo if reply.origin == str(self._endpoint) else {}
        message: Json = {"role": "assistant", "content": reply.text or None}
        if echo.get("reasoning_field") == "reasoning_content" or self._endpoint.provider.name == "deepseek":
            message["reasoning_content"] = reply.reasoning
        if echo.get("reasoning_details"):
            message["reasoning_details"] = echo["reasoning_details"]
        if reply.calls:
            message["tool_calls"] = [self._tool_call(call, echo) for call in reply.calls]
        elif not reply.text:
            message["content"] = "(nothing)"
        return message

    def _tool_call(self, call: ToolCall, echo: Json) -> Json:
        function = {"name": call.name, "arguments": _valid_json(call.arguments)}
        sent: Json = {"id": call.id, "type": "function", "function": function}
        if signature := echo.get("extra_content", {}).get(call.id):
            sent["extra_content"] = signature
        elif self._endpoint.provider.name == "gemini" and not echo:
            sent["extra_content"] = _GEMINI_UNSIGNED
        return sent


def _content(text: str, images: tuple[Image, ...]) -> str | list[Json]:
    if not images:
        return text
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in images]
    return [*parts, {"type": "text", "text": text}] if text else parts


def _valid_json(arguments: str) -> str:
    """Servers reject a history that holds the broken arguments which their own model wrote."""
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return "{}"
    return arguments
