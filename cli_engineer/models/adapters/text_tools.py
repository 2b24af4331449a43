"""Tools for a model that has no native function calls."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import Template

from cli_engineer.core.records.messages import Request, ToolSpec, Turn
from cli_engineer.models.adapters.protocol import Adapter, Answer, Listener
from cli_engineer.models.adapters.written_calls import written_calls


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
        calls, _ = written_calls(answer.reply.text, [tool.name for tool in request.tools], len(request.turns))
        return replace(answer, reply=answer.reply.but(calls=calls))


def _manual(tools: Sequence[ToolSpec]) -> str:
    template = Template(Path(__file__).with_suffix(".md").read_text("utf-8").strip())
    lines = [f"- {tool.name}: {tool.description} Arguments: {json.dumps(tool.parameters)}" for tool in tools]
    return template.substitute(tools="\n".join(lines))


def _as_text(turn: Turn) -> Turn:
    results = [f'<result of="{call.name}">\n{output}\n</result>' for call, output in turn.answered]
    return Turn(turn.reply.but(calls=()), feedback="\n".join([*results, turn.feedback]).strip(), images=turn.images)
