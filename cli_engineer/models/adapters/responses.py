"""The adapter for the Responses API of OpenAI, Azure and xAI."""

from collections.abc import Iterator
from dataclasses import asdict

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Image, Options, Reply, Request, ToolCall, Turn, Usage
from cli_engineer.core.text import fingerprint
from cli_engineer.models.adapters.protocol import Answer, Breakpoints, Listener, OptionalParts, Refusals, as_content
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.errors import classify, declined, unfinished_stream
from cli_engineer.models.providers import Cache, Endpoint, Traits

_LOWEST_OUTPUT_LIMIT = 16
_CACHE_KEY_CHARACTERS = 200  # the start of the request, which all of a run's prompts share


class ResponsesAdapter:
    """An Adapter that has the service store nothing, so reasoning comes encrypted and is sent back with each call."""

    def __init__(self, endpoint: Endpoint, transport: Transport, traits: Traits) -> None:
        self._endpoint = endpoint
        self._transport = transport
        self._traits = traits
        self._refusals = Refusals([*endpoint.provider.refuses, *traits.refuses])

    def answer(self, request: Request, listener: Listener) -> Answer:
        with self._refusals.attempt() as optional:
            return self._read(self._transport.stream("/responses", self._body(request, optional), listener), listener)

    def _read(self, events: Iterator[Json], listener: Listener) -> Answer:
        items: list[Json] = []
        response: Json | None = None
        for event in events:
            match event.get("type"):
                case "response.output_item.added":
                    listener.begun()
                case "response.output_text.delta":
                    listener.text(event["delta"])
                case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                    listener.reasoning(event["delta"])
                case "response.output_item.done":
                    items.append(event["item"])
                case "response.completed" | "response.incomplete":
                    response = event["response"]
                case "response.failed":
                    raise classify(None, event["response"].get("error") or "the response failed")
                case "error":
                    raise classify(None, event)
        if response is None:
            raise unfinished_stream()
        reply = self._reply(items or response.get("output") or [], response)
        return Answer(reply, _usage(response.get("usage")))

    def _body(self, request: Request, optional: OptionalParts) -> Json:
        breakpoints = Breakpoints(request, self._traits.cache, optional)
        prompt = [*map(_image, request.images), *breakpoints.prompt_parts("input_text")]
        items: list[Json] = [{"role": "user", "content": as_content(prompt)}]
        for turn in request.turns:
            items += self._items(turn)
        body: Json = {"model": self._endpoint.model, "instructions": request.system, "input": items, "store": False}
        if self._traits.cache is Cache.OPENAI:  # this API has no place for another maker's mark on a tool's output
            breakpoints.mark_the_end(body, items)
        if request.tools:
            body["tools"] = self._tools(request)
        self._add_options(body, request.options, optional)
        optional.add(body, "prompt_cache_key", fingerprint(request.system, request.prompt[:_CACHE_KEY_CHARACTERS]))
        return body

    def _tools(self, request: Request) -> list[Json]:
        functions = [{"type": "function", "strict": False, **asdict(spec)} for spec in request.tools]
        if name := self._endpoint.provider.tool_namespace:
            return [{"type": "namespace", "name": name, "description": "Tools for the project.", "tools": functions}]
        return functions

    def _add_options(self, body: Json, options: Options, optional: OptionalParts) -> None:
        if options.max_output:
            optional.add(body, "max_output_tokens", max(options.max_output, _LOWEST_OUTPUT_LIMIT))
        does_not_reason = self._traits.efforts == ()
        if does_not_reason:
            optional.add(body, "temperature", options.temperature)
        else:
            optional.add(body, "reasoning.effort", options.effort)
            optional.add(body, "reasoning.summary", "auto")
            optional.add(body, "include", ["reasoning.encrypted_content"], sign="encrypted")
        if options.schema:
            schema = {"type": "json_schema", "name": "reply", "strict": True, "schema": options.schema}
            optional.add_schema(body, "text.format", schema)

    def _items(self, turn: Turn) -> list[Json]:
        items = self._assistant_items(turn.reply)
        for call, output in turn.answered:
            items.append({"type": "function_call_output", "call_id": call.id, "output": output})
        if turn.feedback or turn.images:
            text = [{"type": "input_text", "text": turn.feedback}] if turn.feedback else []
            items.append({"role": "user", "content": as_content([*map(_image, turn.images), *text])})
        return items

    def _assistant_items(self, reply: Reply) -> list[Json]:
        if reply.origin == str(self._endpoint) and reply.echo.get("items"):
            return list(reply.echo["items"])
        items: list[Json] = []
        if reply.text:
            items.append({"role": "assistant", "content": reply.text})
        for call in reply.calls:
            item = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
            namespace = self._endpoint.provider.tool_namespace
            items.append({**item, "namespace": namespace} if namespace else item)
        return items

    def _reply(self, items: list[Json], response: Json) -> Reply:
        why_incomplete = (response.get("incomplete_details") or {}).get("reason")
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        refusal = "".join(part.get("refusal") or "" for part in parts)
        if refusal or why_incomplete == "content_filter":
            raise declined(refusal or "content_filter", _usage(response.get("usage")))
        summaries: list[str] = []
        calls = []
        for item in items:
            match item["type"]:
                case "reasoning":
                    summaries += [part["text"] for part in item.get("summary") or []]
                case "function_call":
                    calls.append(ToolCall(id=item["call_id"], name=item["name"], arguments=item["arguments"]))
        return Reply(
            text="\n".join(part.get("text") or "" for part in parts),
            reasoning="\n".join(summaries),
            calls=tuple(calls),
            cut_short=why_incomplete is not None,
            cut_by=why_incomplete if why_incomplete not in (None, "max_output_tokens") else "",
            origin=str(self._endpoint),
            echo={"items": items} if _can_be_sent_back(items) else {},
        )


def _can_be_sent_back(items: list[Json]) -> bool:
    """The API refuses a reasoning item that has nothing after it, or that lacks its encrypted content."""
    if items and items[-1]["type"] == "reasoning":
        return False
    return all(item.get("encrypted_content") for item in items if item["type"] == "reasoning")


def _image(image: Image) -> Json:
    return {"type": "input_image", "image_url": image.data_url, "detail": "auto"}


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
