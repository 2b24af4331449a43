"""The Chat Completions adapter: Gemini, OpenRouter, DeepSeek, Ollama, llama-server, vLLM and any compatible server."""

import json
import uuid
from collections import defaultdict
from dataclasses import asdict

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Reply, Request, ToolCall, Turn
from cli_engineer.core.records.usage import Usage
from cli_engineer.models.adapters.protocol import Answer, Listener
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.faults import Cause, Fault
from cli_engineer.models.providers import Endpoint

_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatModel:
    def __init__(self, endpoint: Endpoint, transport: Transport) -> None:
        self._endpoint, self._transport = endpoint, transport

    def answer(self, request: Request, listener: Listener) -> Answer:
        options = request.options
        messages = [{"role": "system", "content": request.system}, {"role": "user", "content": request.prompt}]
        messages += [message for turn in request.turns for message in self._messages(turn)]
        if options.start:
            messages.append({"role": "assistant", "content": options.start})
        body: Json = {"model": self._endpoint.model, "messages": messages}
        if request.tools:
            body["tools"] = [{"type": "function", "function": asdict(tool)} for tool in request.tools]
        schema = {"name": "reply", "strict": True, "schema": options.schema}
        # Ollama ignores the newer name, so the older one goes first.
        limit = "max_completion_tokens" if self._transport.was_refused("max_tokens") else "max_tokens"
        caches = self._endpoint.provider.name == "openrouter" and self._endpoint.model.startswith("anthropic/")
        optional = {
            limit: options.max_output,
            "temperature": options.temperature,
            "stop": list(options.stop) or None,
            "response_format": {"type": "json_schema", "json_schema": schema} if options.schema else None,
            "stream_options": {"include_usage": True},
            "cache_control": {"type": "ephemeral"} if caches else None,
        }
        draft = Draft(listener)
        for chunk in self._transport.stream("/chat/completions", body, optional, listener):
            draft.add(chunk)
        return draft.finish(str(self._endpoint), options.start)

    def _messages(self, turn: Turn) -> list[Json]:
        reply, provider = turn.reply, self._endpoint.provider.name
        echo = reply.echo if reply.origin == str(self._endpoint) else {}
        said: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "(nothing)")}
        if echo.get("reasoning_field") == "reasoning_content" or provider == "deepseek":
            said["reasoning_content"] = reply.reasoning
        if details := echo.get("reasoning_details"):
            said["reasoning_details"] = details
        for call in reply.calls:
            function = {"name": call.name, "arguments": _valid_json(call.arguments)}
            extra = echo.get("extra_content", {}).get(call.id) or (provider == "gemini" and not echo and _UNSIGNED)
            sent = {"id": call.id, "type": "function", "function": function}
            said.setdefault("tool_calls", []).append({**sent, "extra_content": extra} if extra else sent)
        results = [{"role": "tool", "tool_call_id": call.id, "content": result} for call, result in turn.answered]
        return [said, *results, *([{"role": "user", "content": turn.feedback}] if turn.feedback else [])]


def _valid_json(arguments: str) -> str:
    """Servers reject a history that holds the broken arguments which their own model wrote."""
    try:
        json.loads(arguments)
    except ValueError:
        return "{}"
    return arguments


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams a thought in pieces, but its signature holds only for the whole."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    last = details[-1] if details else {}
    if field and not last.get("signature") and all(last.get(key) == piece.get(key) for key in ("type", "index")):
        joined = (last.get(field) or "") + (piece.get(field) or "")
        last |= {name: value for name, value in piece.items() if value} | {field: joined}
    else:
        details.append(dict(piece))


class Draft:
    """Gathers a stream's chunks into a reply."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[Json] = []
        self._echo: Json = defaultdict(list)
        self._finish: str | None = None
        self._usage: Usage | None = None

    def add(self, chunk: Json) -> None:
        if usage := chunk.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
            self._usage = Usage(
                input_tokens=read,
                cached_tokens=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
                cache_write_tokens=details.get("cache_write_tokens") or 0,
                output_tokens=max(written, (usage.get("total_tokens") or 0) - read),  # Gemini counts thinking there
                cost=usage["cost"] if isinstance(usage.get("cost"), int | float) else None,
            )
        for choice in (chunk.get("choices") or [])[:1]:
            self._finish = choice.get("finish_reason") or self._finish
            self._add_delta(choice.get("delta") or choice.get("message") or {})

    def _add_delta(self, delta: Json) -> None:
        if text := delta.get("content") or delta.get("refusal"):
            text = text if isinstance(text, str) else "".join(part.get("text", "") for part in text)
            self._text.append(text)
            self._listener.text(text)
        if field := next((name for name in ("reasoning_content", "reasoning") if delta.get(name)), None):
            self._echo["reasoning_field"] = field
            self._reasoning.append(delta[field])
            self._listener.reasoning(delta[field])
        for detail in delta.get("reasoning_details") or []:
            _add_detail(self._echo["reasoning_details"], detail)
        for piece in delta.get("tool_calls") or []:
            call, function = self._call_for(piece), piece.get("function") or {}
            arguments = function.get("arguments") or ""
            call["name"] = call["name"] or function.get("name") or ""
            call["arguments"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))
            call["extra"] = piece.get("extra_content") or call["extra"]

    def _call_for(self, piece: Json) -> Json:
        """Gemini may leave out `index`, or give every call the same one."""
        name, index = piece.get("id"), piece.get("index")
        starts_anew = index is None and not name and (piece.get("function") or {}).get("name")
        for call in reversed(self._calls):
            if not starts_anew and name in (None, "", call["id"]) and index in (None, call["index"]):
                return call
        name = name or f"call_{uuid.uuid4().hex[:12]}"
        self._calls.append({"id": name, "index": index, "name": "", "arguments": [], "extra": None})
        return self._calls[-1]

    def finish(self, origin: str, start: str) -> Answer:
        if self._finish in (None, "error", "insufficient_system_resource"):
            raise Fault(Cause.PASSING, "the stream ended before the reply did")
        if self._finish == "content_filter":
            raise Fault(Cause.REJECTED, "the provider's content filter stopped the reply")
        if extras := {call["id"]: call["extra"] for call in self._calls if call["extra"]}:
            self._echo["extra_content"] = extras
        reply = Reply(
            text=start + "".join(self._text).removeprefix(start),  # some servers repeat the start, some do not
            reasoning="".join(self._reasoning),
            calls=tuple(ToolCall(id=c["id"], name=c["name"], arguments="".join(c["arguments"])) for c in self._calls),
            cut_short=self._finish == "length",
            origin=origin,
            echo=dict(self._echo),
        )
        return Answer(reply, self._usage)
