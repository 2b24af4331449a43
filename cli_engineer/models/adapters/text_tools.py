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
