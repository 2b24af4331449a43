"""Asks a small model for one whole file, in a reply that is started for it and stopped at the closing fence."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from cli_engineer.agent import prompts
from cli_engineer.agent.prompt_builder import Briefing, failing_output
from cli_engineer.agent.turns import Reaction, Script
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.text import size
from cli_engineer.events import ConversationOpened
from cli_engineer.workspace.syntax import definitions, syntax_error

_FRESH_TEMPERATURE = 0.8
_TEST_TOKENS, _FUNCTION_TOKENS, _FILE_TOKENS = 160, 400, 700
_AFTER_THE_CODE = (
    "\n```",
    "\n# Example",
    "\n# Test",
    "\n# Usage",
    "\ndef test",
    "\nassert ",
    "\nimport unittest",
    "\nimport pytest",
)
_AFTER_A_FUNCTION = ("\nprint(", "\nif __name__", "\ndef check", "\ndef main", "\n#")


@dataclass(frozen=True)
class Draft:
    briefing: Briefing
    context: IterationContext
    path: str
    related: Sequence[str]
    """The other files to show."""
    module: str | None = None
    """What the file is to import, if it is to hold Python tests."""
    from_scratch: bool = True
    """The run's own failed draft is not shown, since the model would only copy it."""

    def script(self, take: Callable[[Span, str], str] = lambda span, code: "", is_first: bool = False) -> Script:
        """`take` gets the code, and returns its objection if it has one."""

        def react(turn: Span, reply: Reply) -> Reaction:
            if reply.cut_short and not self.module:
                return Reaction("The reply hit the output limit.")
            code = self.code(reply)
            return Reaction(take(turn, code) if code.strip() else "The reply held no usable code.")

        options = replace(self._options(), temperature=None if is_first else _FRESH_TEMPERATURE)
        return Script(Role.EXECUTOR, self.context.task.description, self._ask, react, options=options, patience=0)

    def _ask(self, room: int) -> ConversationOpened:
        return self.briefing.compose(
            self.context,
            room,
            system=prompts.render("small/system"),
            material={} if self.from_scratch else {"Failing output": failing_output(self.context, 600)},
            files=self.related if self.from_scratch else [*self.related, self.path],
            closing=prompts.render("small/tests" if self.module else "small/code", path=self.path, module=self.module),
            terse=True,
        )

    def _options(self) -> Options:
        workspace, is_python = self.briefing.workspace, self.path.endswith(".py")
        fence = "```python" if is_python else f"```{PurePosixPath(self.path).suffix[1:]}"
        if self.module:
            found = definitions(self.related[0], workspace.text(self.related[0]))
            names = [
                d.name for d in found if not d.heading[0].isspace() and not d.name.startswith("_") and d.name != "main"
            ]
            imports = f"from {self.module} import {', '.join(dict.fromkeys(names)) or '*'}"
            return Options(
                max_output=_TEST_TOKENS, start=f"{fence}\nimport pytest\n{imports}\n\n\ndef test", stop=("\n```",)
            )
        existing = 0 if self.from_scratch else size(workspace.text(self.path))
        if is_python and not existing and (stub := _stub(self.context.task.description)):
            return Options(
                max_output=_FUNCTION_TOKENS, start=f"{fence}\n{stub}", stop=_AFTER_THE_CODE + _AFTER_A_FUNCTION
            )
        stop = _AFTER_THE_CODE if is_python and not existing else ("\n```",)
        return Options(max_output=_FILE_TOKENS + existing // 2, start=f"{fence}\n", stop=stop)

    def code(self, reply: Reply) -> str:
        fenced = re.search(r"```[^\n]*\n(.*?)(?:\n```|\Z)", reply.text, re.DOTALL)
        code = (fenced[1] if fenced else reply.text).rstrip() + "\n"
        return _sound_tests(code, reply.cut_short) if self.module else code


def _stub(request: str) -> str | None:
    """Code in the request that ends in a function with no body yet: the model only has to go on from there."""
    for code in re.findall(r"```(?:python|py)?\n(.*?)```", request, re.DOTALL):
        with suppress(SyntaxError, ValueError, IndexError):
            last = ast.parse(code).body[-1]
            if isinstance(last, ast.FunctionDef) and len(last.body) == 1 and ast.get_docstring(last):
                return str(code).rstrip()
    return None


def _sound_tests(code: str, cut_short: bool) -> str:
    """Whole statements only, as it would list cases for ever. Empty if they assert nothing or redefine the code."""
    lines = code.splitlines(keepends=True)[: -1 if cut_short else None]
    while cut_short and lines and syntax_error("test.py", "".join(lines)):
        lines.pop()
    code = "".join(lines)
    imported = set(re.findall(r"\w+", " ".join(re.findall(r"^from \S+ import (.*)", code, re.MULTILINE))))
    redefines = not imported.isdisjoint(re.findall(r"^\s*(?:def|class) (\w+)", code, re.MULTILINE))
    return code if "assert" in code and not redefines else ""
