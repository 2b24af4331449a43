"""Tools for a model with no native function calls: described in the prompt, called in the reply's text."""

import json
import re
from dataclasses import replace

from cli_engineer.agent import prompts
from cli_engineer.core.records.messages import Request, ToolCall, Turn
from cli_engineer.core.text import without_thinking
from cli_engineer.models.adapters.protocol import Answer, Listener, Model

_CALL = re.compile(r"""<tool name=["']([\w.-]+)["']>(.*?)</tool>""", re.DOTALL)
_BLOCK = re.compile(r"<artifact\b.*?(?:</artifact>[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)


class TextTools:
    def __init__(self, model: Model) -> None:
        self._model = model

    def answer(self, request: Request, listener: Listener) -> Answer:
        if not request.tools:
            return self._model.answer(request, listener)
        manual = "\n".join(f"- {t.name}: {t.description} Arguments: {json.dumps(t.parameters)}" for t in request.tools)
        system = f"{request.system}\n\n{prompts.render('text_tools', tools=manual)}"
        plain = replace(request, system=system, tools=(), turns=tuple(map(_as_text, request.turns)))
        answer = self._model.answer(plain, listener)
        found = _CALL.findall(_BLOCK.sub("", without_thinking(answer.reply.text)))
        calls = [ToolCall(id=f"text_{len(request.turns)}_{n}", name=c[0], arguments=c[1]) for n, c in enumerate(found)]
        return replace(answer, reply=answer.reply.but(calls=tuple(calls)))


def _as_text(turn: Turn) -> Turn:
    results = [f'<result of="{call.name}">\n{result}\n</result>' for call, result in turn.answered]
    return Turn(turn.reply.but(calls=()), feedback="\n".join([*results, turn.feedback]).strip())
