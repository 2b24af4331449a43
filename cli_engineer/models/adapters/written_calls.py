"""Finds tool calls in a reply's text: those that we asked for in text, and those that a server failed to parse."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from cli_engineer.core.records.messages import ToolCall
from cli_engineer.core.text import without_thinking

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
