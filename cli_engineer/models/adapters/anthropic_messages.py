"""The Anthropic Messages adapter. Thinking blocks are bound to all that precedes them, so history is only appended."""

import json
import re
from collections import defaultdict

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Reply, Request, ToolCall, Turn
from cli_engineer.core.records.usage import Usage
from cli_engineer.models.adapters.protocol import Answer, Listener
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.faults import Cause, Fault
from cli_engineer.models.providers import Endpoint

_OUTPUT_LIMIT = 32_000


class AnthropicModel:
    def __init__(self, endpoint: Endpoint, transport: Transport) -> None:
        self._endpoint, self._transport = endpoint, transport

    def answer(self, request: Request, listener: Listener) -> Answer:
        blocks: dict[int, Json] = {}
        pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        usage: Json = {}
        reason, ended = None, False
        hears = {"text": listener.text, "thinking": listener.reasoning}
        for event in self._transport.stream("/v1/messages", self._body(request), _optional(request), listener):
            match event.get("type"):
                case "message_start":
                    usage = event["message"].get("usage") or {}
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    for field in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                        pieces[event["index"], field].append(event["delta"][field])
                        hears.get(field, lambda _: None)(event["delta"][field])
                case "message_delta":
                    reason = event["delta"].get("stop_reason")
                    usage |= {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                case "message_stop":
                    ended = True
        if not ended:
            raise Fault(Cause.PASSING, "the stream ended before the reply did")
        return Answer(self._reply(_assembled(blocks, pieces), reason), _usage(usage))

    def _body(self, request: Request) -> Json:
        messages = [{"role": "user", "content": request.prompt}, *(m for t in request.turns for m in self._messages(t))]
        tools = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools]
        limit = min(request.options.max_output or _OUTPUT_LIMIT, _OUTPUT_LIMIT)
        body = {"model": self._endpoint.model, "system": request.system, "messages": messages, "max_tokens": limit}
        return {**body, "tools": tools} if tools else body

    def _messages(self, turn: Turn) -> list[Json]:
        reply = turn.reply
        said: list[Json] = reply.echo.get("blocks", []) if reply.origin == str(self._endpoint) else []
        if not said:
            said = [{"type": "text", "text": reply.text.strip() or "(no words)"}]
            said += [
                {"type": "tool_use", "id": _plain(call.id), "name": call.name, "input": _object(call.arguments)}
                for call in reply.calls
            ]
        told = [{"type": "tool_result", "tool_use_id": _plain(c.id), "content": result} for c, result in turn.answered]
        told += [{"type": "text", "text": turn.feedback}] if turn.feedback else []
        return [{"role": "assistant", "content": said}, {"role": "user", "content": told}]

    def _reply(self, blocks: list[Json], reason: str | None) -> Reply:
        if reason == "refusal":
            raise Fault(Cause.REJECTED, "the model declined the request")
        if reason == "model_context_window_exceeded":
            raise Fault(Cause.OVERFLOW, "the reply ran into the context window")
        if reason == "schema_enforcement_failed":
            raise Fault(Cause.PASSING, "the reply did not match its schema")
        calls = [block for block in blocks if block["type"] == "tool_use"]
        said = list(blocks)
        while said and "thinking" in said[-1]["type"]:  # cut off while thinking; a message may not end so
            said.pop()
        return Reply(
            text="".join(block.get("text", "") for block in blocks),
            reasoning="".join(block.get("thinking", "") for block in blocks),
            calls=tuple(ToolCall(id=c["id"], name=c["name"], arguments=json.dumps(c["input"])) for c in calls),
            cut_short=reason in ("max_tokens", "pause_turn"),
            origin=str(self._endpoint),
            echo={"blocks": said},
        )


def _optional(request: Request) -> Json:
    """No temperature: this version of the API has none."""
    schema = request.options.schema
    return {
        "cache_control": {"type": "ephemeral"},
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"format": {"type": "json_schema", "schema": schema}} if schema else None,
    }


def _assembled(blocks: dict[int, Json], pieces: dict[tuple[int, str], list[str]]) -> list[Json]:
    for (index, field), parts in pieces.items():
        if field == "partial_json":
            blocks[index]["input"] = _object("".join(parts))
        else:
            blocks[index][field] = "".join(parts)
    return [block for block in blocks.values() if block["type"] != "text" or block["text"].strip()]


def _object(arguments: str) -> Json:
    try:
        value = json.loads(arguments)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _plain(call_id: str) -> str:
    """Another provider's ids may hold characters that this one refuses."""
    return re.sub(r"[^\w-]", "_", call_id)


def _usage(reported: Json) -> Usage:
    read, written = reported.get("cache_read_input_tokens") or 0, reported.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=reported.get("input_tokens", 0) + read + written,
        cached_tokens=read,
        cache_write_tokens=written,
        output_tokens=reported.get("output_tokens", 0),
        cost=None,
    )
