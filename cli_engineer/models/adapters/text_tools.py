"""Tools for a model that has no native function calls."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import Template

from cli_engineer.core.records.messages import Request, ToolCall, ToolSpec, Turn
from cli_engineer.core.text import without_thinking
from cli_engineer.models.adapters.protocol import Adapter, Answer, Listener

_TOOL_CALL = re.compile(r"""<tool name=["']([\w.-]+)["']>(.*?)</tool>""", re.DOTALL)
_ARTIFACT_BLOCK = re.compile(r"<artifact\b.*?(?:</artifact>[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)


class TextTools:
    """Wraps an adapter: tools are described in the system prompt, and calls are read from the reply's text."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter

    def answer(self, request: Request, listener: Listener) -> Answer:
        if not request.tools:
            return self._adapter.answer(request, listener)
        without_tools = replace(
            request,
            system=f"{request.system}\n\n{_manual(request.tools)}",
            tools=(),
            turns=tuple(map(_as_text, request.turns)),
        )
        answer = self._adapter.answer(without_tools, listener)
        calls = _calls_in(answer.reply.text, turn_number=len(request.turns))
        return replace(answer, reply=answer.reply.but(calls=calls))


def _manual(tools: Sequence[ToolSpec]) -> str:
    template = Template(Path(__file__).with_suffix(".md").read_text("utf-8").strip())
    lines = [f"- {tool.name}: {tool.description} Arguments: {json.dumps(tool.parameters)}" for tool in tools]
    return template.substitute(tools="\n".join(lines))


def _calls_in(reply: str, turn_number: int) -> list[ToolCall]:
    """A tag inside a file or a thought is no call."""
    prose = _ARTIFACT_BLOCK.sub("", without_thinking(reply))
    return [
        ToolCall(id=f"text_{turn_number}_{number}", name=name, arguments=arguments)
        for number, (name, arguments) in enumerate(_TOOL_CALL.findall(prose))
    ]


def _as_text(turn: Turn) -> Turn:
    results = [f'<result of="{call.name}">\n{output}\n</result>' for call, output in turn.answered]
    return Turn(turn.reply.but(calls=()), feedback="\n".join([*results, turn.feedback]).strip())
