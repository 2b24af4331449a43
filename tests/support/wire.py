"""A scripted reply as each API streams it."""

import hashlib
import json
import uuid


def events(request, reply):
    api = {"completions": _chat, "responses": _responses}.get(request.path.rpartition("/")[2], _messages)
    pieces = (reply.text[at : at + reply.piece] for at in range(0, len(reply.text), reply.piece))
    calls = [(f"call_{uuid.uuid4().hex[:8]}", name, json.dumps(arguments)) for name, arguments in reply.calls]
    return api(request, reply, pieces, calls, len(reply.text) // 4 + 1)


def delta(finish=None, **change):
    return {"choices": [{"index": 0, "delta": change, "finish_reason": finish}]}


def whole(reply):
    """For a client that does not stream."""
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply.calls]
    calls = [{"id": f"call_{uuid.uuid4().hex[:8]}", "type": "function", "function": function} for function in functions]
    message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage, "model": "scripted"}


def binding(body, messages):
    """A thinking block's signature covers all that came before it."""
    covered = json.dumps([body["system"], body.get("tools"), messages])
    return hashlib.sha256(covered.replace(', "cache_control": {"type": "ephemeral"}', "").encode()).hexdigest()


def _chat(request, reply, pieces, calls, written):
    if reply.reasoning:
        yield delta(reasoning_content=reply.reasoning)
    yield from (delta(content=piece) for piece in pieces)
    for index, (name, function, arguments) in enumerate(calls):
        yield delta(
            tool_calls=[
                {
                    "index": index,
                    "id": name,
                    "type": "function",
                    "function": {"name": function, "arguments": arguments[:3]},
                }
            ]
        )
        yield delta(tool_calls=[{"index": index, "function": {"arguments": arguments[3:]}}])
    if not reply.unfinished:
        yield delta("length" if reply.at_limit else "tool_calls" if calls else "stop")
        yield {"choices": [], "usage": {"prompt_tokens": request.tokens, "completion_tokens": written, **reply.usage}}


def _named(function):
    """A script gives a namespace in front of the name, as in `agents/spawn`."""
    namespace, _, name = function.rpartition("/")
    return {"namespace": namespace, "name": name} if namespace else {"name": name}


def _responses(request, reply, pieces, calls, written):
    sealed = {"encrypted_content": "sealed"} if "reasoning.encrypted_content" in request.body.get("include", []) else {}
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": reply.reasoning}], **sealed}
    ]
    yield {"type": "response.reasoning_summary_text.delta", "delta": reply.reasoning}
    yield from ({"type": "response.output_text.delta", "delta": piece} for piece in pieces)
    content = [{"type": "output_text", "text": reply.text}]
    if reply.text or calls:
        items.append({"type": "message", "id": "m_1", "role": "assistant", "phase": "commentary", "content": content})
    items += [
        {"type": "function_call", "id": f"fc_{c[0]}", "call_id": c[0], **_named(c[1]), "arguments": c[2]} for c in calls
    ]
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    usage = {"input_tokens": request.tokens, "output_tokens": written, "total_tokens": request.tokens + written}
    ending = {"id": "resp_1", "usage": usage | reply.usage}
    if reply.at_limit:
        yield {
            "type": "response.incomplete",
            "response": {**ending, "incomplete_details": {"reason": "max_output_tokens"}},
        }
    elif not reply.unfinished:
        yield {"type": "response.completed", "response": ending}


def _messages(request, reply, pieces, calls, written):
    yield {
        "type": "message_start",
        "message": {"usage": {"input_tokens": request.tokens, "output_tokens": 1, **reply.usage}},
    }
    thought = [
        {"type": "thinking_delta", "thinking": reply.reasoning},
        {"type": "signature_delta", "signature": binding(request.body, request.body["messages"])},
    ]
    blocks = [({"type": "thinking", "thinking": ""}, thought)]
    blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces]))
    for name, function, arguments in calls:
        halves = [{"type": "input_json_delta", "partial_json": half} for half in (arguments[:3], arguments[3:])]
        blocks.append(({"type": "tool_use", "id": name, "name": function, "input": {}}, halves))
    for index, (block, changes) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": change} for change in changes)
        yield {"type": "content_block_stop", "index": index}
    reason = "max_tokens" if reply.at_limit else "tool_use" if calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": written}}
    if not reply.unfinished:
        yield {"type": "message_stop"}
