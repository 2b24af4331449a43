"""Tool calls that are written as text, by a model that has no native ones or that its server failed to parse.

A small model's reply is also ended for it here. Left alone, it would go on for minutes.
"""

import ast
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import Template

from cli_engineer.core.records.messages import Request, ToolCall, ToolSpec, Turn
from cli_engineer.core.text import without_thinking
from cli_engineer.models.adapters.protocol import Adapter, Answer, Listener

# A call inside a file, a fence or backticks is only being shown, so those are matched first and passed over.
_CALL = re.compile(
    r"""
      (?P<shown> <artifact\b.*?(?:</artifact>[ \t]*$|\Z) | ^```.*?^``` | `[^`\n]*` )
    | <tool\ name=["'](?P<asked_for>[\w.-]+)["']> (?P<arguments>.*?) </tool>
    | (?:<tool_call>\s*)? <function=(?P<function>[\w.-]+)> (?P<parameters>.*?) </function> (?:\s*</tool_call>)?
    | <\S*invoke\ name="(?P<invoked>[\w.-]+)"> (?P<named_parameters>.*?) </\S*invoke>
    | (?:<tool_call>|\[TOOL_CALLS\]) \s* (?P<json>[\[{].*?) (?:</tool_call>|\Z)
    | ^(?P<bare_json> \{\s*"name":\s*"(?P<bare_name>[\w.-]+)",\s*"(?:arguments|parameters)":[^\n]*\} ) [ \t]*$
    | (?P<unreadable> <tool_call> | \[TOOL_CALLS\] | <function= | <\W\W?tool\W?_?calls?\W?_?(section_)?begin
      | <\|channel\|>commentary\ to= ) .*
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_PARAMETER = re.compile(r'<\S*parameter(?:=| name=")(\w+)[^>\n]*>\n?(.*?)\n?</\S*parameter>', re.DOTALL)
_FENCE = re.compile(r"\A```\w*\n|\n```\Z")

UNREADABLE = "unreadable_call"
"""Stands for the name of a call that cannot be made out, so that the model gets an error for it."""

_TELLING_LENGTH = 200  # characters
_LONGEST_PIECE = 30  # of a stream
_REPEATS_OF_A_LOOP = 3


class TextTools:
    """Wraps an adapter: calls are read from a reply's text, and stay text in the conversation."""

    def __init__(self, adapter: Adapter, template_shows_tools: bool) -> None:
        """Unless the model's own template shows it the tools, as it was trained on, the system prompt does."""
        self._adapter = adapter
        self._template_shows_tools = template_shows_tools

    def answer(self, request: Request, listener: Listener) -> Answer:
        if not request.tools:
            return self._adapter.answer(request, listener)
        in_text = replace(request, turns=tuple(map(_as_text, request.turns)))
        if not self._template_shows_tools:
            in_text = replace(in_text, system=f"{request.system}\n\n{_manual(request.tools)}", tools=())
        answer = self._adapter.answer(in_text, listener)
        calls, _ = written_calls(answer.reply.text, [tool.name for tool in request.tools], len(request.turns))
        return replace(answer, reply=answer.reply.but(calls=answer.reply.calls or calls))


def _manual(tools: Sequence[ToolSpec]) -> str:
    template = Template(Path(__file__).with_suffix(".md").read_text("utf-8").strip())
    lines = [f"- {tool.name}: {tool.description} Arguments: {json.dumps(tool.parameters)}" for tool in tools]
    return template.substitute(tools="\n".join(lines))


def _as_text(turn: Turn) -> Turn:
    results = [f'<result of="{call.name}">\n{output}\n</result>' for call, output in turn.answered]
    return Turn(turn.reply.but(calls=()), feedback="\n".join([*results, turn.feedback]).strip(), images=turn.images)


def written_calls(reply: str, tool_names: Collection[str], turn_number: int) -> tuple[list[ToolCall], str]:
    """The calls, and the text without them."""
    text = without_thinking(reply)
    whole_reply = list(_from_json(_FENCE.sub("", text.strip())))
    if whole_reply and all(name in tool_names for name, _ in whole_reply):
        found = whole_reply
        text = ""
    else:
        found = [call for match in _CALL.finditer(text) if _is_a_call(match, tool_names) for call in _calls_in(match)]
        text = _CALL.sub(lambda match: "" if _is_a_call(match, tool_names) else match[0], text)
    # Mistral takes only ids of nine letters and digits.
    calls = [
        ToolCall(id=f"text{turn_number:03}{number:02}", name=name, arguments=arguments)
        for number, (name, arguments) in enumerate(found)
    ]
    return calls, text.strip()


def _is_a_call(match: re.Match[str], tool_names: Collection[str]) -> bool:
    """A line of JSON with no tag around it is one only if it names a tool."""
    return match["bare_name"] in tool_names if match["bare_json"] else not match["shown"]


def _calls_in(match: re.Match[str]) -> list[tuple[str, str]]:
    if match["asked_for"]:
        return [(match["asked_for"], match["arguments"])]
    if name := match["function"] or match["invoked"]:
        body = (match["parameters"] or match["named_parameters"] or "").strip()
        return [(name, body if body.startswith("{") else json.dumps(dict(_PARAMETER.findall(body))))]
    return list(_from_json(match["json"] or match["bare_json"] or "")) or [(UNREADABLE, "{}")]


def _from_json(text: str) -> Iterator[tuple[str, str]]:
    value = _json_or_python(text.strip())
    for call in value if isinstance(value, list) else [value]:
        match call:
            case {"name": str(name), "arguments": arguments} | {"name": str(name), "parameters": arguments}:
                yield name, arguments if isinstance(arguments, str) else json.dumps(arguments)


def _json_or_python(text: str) -> object:
    """Some templates show the tools as Python's dictionaries, and the model then writes `False` too."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return json.loads(json.dumps(ast.literal_eval(text))) if text.startswith(("{", "[")) else None
    return None


def reason_to_stop(text: str, tool_names: Collection[str]) -> str | None:
    """A finish reason, in the terms of Chat Completions, for a reply that has got as far as `text`."""
    if _is_looping(text):
        return "length"
    return "stop" if _is_past_its_calls(text, tool_names) else None


def _is_looping(text: str) -> bool:
    """Whether it ends in one passage, over and over."""
    ending = text[-_TELLING_LENGTH:]
    period = len(text) - len(ending) - text.rfind(ending, 0, -1)
    repeats = max(_REPEATS_OF_A_LOOP, _REPEATS_OF_A_LOOP * _TELLING_LENGTH // max(period, 1))
    return len(ending) == _TELLING_LENGTH and text.endswith(text[-period:] * repeats)


def _is_past_its_calls(text: str, tool_names: Collection[str]) -> bool:
    """After a call and a blank line, it would make up the result."""
    if not tool_names or "\n\n" not in text[-_LONGEST_PIECE:]:
        return False
    calls, _ = written_calls(text.rpartition("\n\n")[0], tool_names, turn_number=0)
    return bool(calls) and calls[-1].name != UNREADABLE
