"""The Responses adapter, for OpenAI and Azure. Nothing is stored there, so reasoning items travel back encrypted."""

from dataclasses import asdict

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Reply, Request, ToolCall, Turn
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import fingerprint
from cli_engineer.models.adapters.protocol import Answer, Listener
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.faults import Cause, Fault, classify
from cli_engineer.models.providers import Endpoint

_TAKES_TEMPERATURE = ("gpt-3", "gpt-4")


class ResponsesModel:
    def __init__(self, endpoint: Endpoint, transport: Transport) -> None:
        self._endpoint, self._transport = endpoint, transport

    def answer(self, request: Request, listener: Listener) -> Answer:
        items: list[Json] = []
        ending: Json | None = None
        for event in self._transport.stream("/responses", self._body(request), self._optional(request), listener):
            match event.get("type"):
                case "response.output_text.delta":
                    listener.text(event["delta"])
                case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                    listener.reasoning(event["delta"])
                case "response.output_item.done":
                    items.append(event["item"])
                case "response.completed" | "response.incomplete":
                    ending = event["response"]
                case "response.failed":
                    raise classify(None, event["response"].get("error") or "the response failed")
                case "error":
                    raise classify(None, event)
        if ending is None:
            raise Fault(Cause.PASSING, "the stream ended before the reply did")
        return Answer(self._reply(items or ending.get("output") or [], ending), _usage(ending.get("usage")))

    def _body(self, request: Request) -> Json:
        items = [{"role": "user", "content": request.prompt}, *(i for turn in request.turns for i in self._items(turn))]
        tools = [{"type": "function", "strict": False, **asdict(tool)} for tool in request.tools]
        body = {"model": self._endpoint.model, "instructions": request.system, "input": items, "store": False}
        return {**body, "tools": tools} if tools else body

    def _optional(self, request: Request) -> Json:
        options, reasons = request.options, not self._endpoint.model.startswith(_TAKES_TEMPERATURE)
        schema = {"type": "json_schema", "name": "reply", "strict": True, "schema": options.schema}
        return {
            "max_output_tokens": options.max_output and max(options.max_output, 16),
            "temperature": None if reasons else options.temperature,
            "reasoning": {"summary": "auto"} if reasons else None,
            "include": ["reasoning.encrypted_content"] if reasons else None,
            "text": {"format": schema} if options.schema else None,
            "prompt_cache_key": fingerprint(request.system, request.prompt[:200]),
        }

    def _items(self, turn: Turn) -> list[Json]:
        reply = turn.reply
        said: list[Json] = reply.echo.get("items", []) if reply.origin == str(self._endpoint) else []
        if not said:
            said = [{"role": "assistant", "content": reply.text}] if reply.text else []
            said += [
                {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
                for call in reply.calls
            ]
        results = [{"type": "function_call_output", "call_id": c.id, "output": result} for c, result in turn.answered]
        return [*said, *results, *([{"role": "user", "content": turn.feedback}] if turn.feedback else [])]

    def _reply(self, items: list[Json], ending: Json) -> Reply:
        reason = (ending.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            raise Fault(Cause.REJECTED, "the provider's content filter stopped the reply")
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        calls = [item for item in items if item["type"] == "function_call"]
        # Without its encrypted content, a reasoning item refers to stored state that does not exist.
        whole = all(item.get("encrypted_content") for item in items if item["type"] == "reasoning")
        whole &= not items or items[-1]["type"] != "reasoning"  # nor is one accepted with nothing after it
        return Reply(
            text="\n".join(part.get("text") or part.get("refusal") or "" for part in parts),
            reasoning="\n".join(part["text"] for item in items for part in item.get("summary") or []),
            calls=tuple(ToolCall(id=call["call_id"], name=call["name"], arguments=call["arguments"]) for call in calls),
            cut_short=reason is not None,
            origin=str(self._endpoint),
            echo={"items": items} if whole else {},
        )


def _usage(reported: Json | None) -> Usage | None:
    if not reported:
        return None
    details = reported.get("input_tokens_details") or {}
    return Usage(
        input_tokens=reported["input_tokens"],
        cached_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
        output_tokens=reported["output_tokens"],
        cost=None,
    )
