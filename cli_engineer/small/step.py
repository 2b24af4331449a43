"""A step for a small model: one whole file, in a reply that is started for it and stopped at the closing fence."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from cli_engineer import prompts
from cli_engineer.artifacts.blocks import Block
from cli_engineer.briefing import failing_output
from cli_engineer.bus import Span
from cli_engineer.conversation import GaveUp, Reaction, Script
from cli_engineer.domain.messages import Options, Reply, Role
from cli_engineer.domain.plan import Category
from cli_engineer.events import ConversationOpened
from cli_engineer.executor import StepWork
from cli_engineer.text import size
from cli_engineer.workspace.syntax import definitions, syntax_error

_SAMPLES = 3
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


class SmallStepWork(StepWork):
    def _converse(self, span: Span) -> None:
        if self._task.report or self._step.only_reads or not self._step.files:
            self._bench.conversations.hold(
                span, Script(Role.EXECUTOR, self._task.description, self._opening, self._react, sights=self._sights)
            )
            return
        for sample in range(1, _SAMPLES + 1):
            is_first = sample == 1 and self._assignment.context.number == 1
            options = replace(self._options(), temperature=None if is_first else _FRESH_TEMPERATURE)
            script = Script(
                Role.EXECUTOR,
                self._task.description,
                self._ask,
                self._take,
                options=options,
                patience=0,
                sights=self._sights,
            )
            try:
                self._bench.conversations.hold(span.child("sample", sample), script)
                return
            except GaveUp:
                if sample == _SAMPLES:
                    raise

    @property
    def _path(self) -> str:
        return self._step.files[0]

    @property
    def _related(self) -> list[str]:
        return [*self._step.files[1:], *(path for result in self._assignment.inputs for path in result.files)]

    @property
    def _module(self) -> str | None:
        """What a step that writes Python tests is to import."""
        tested = [path for path in self._related if path.endswith(".py") and self._step.category is Category.TESTING]
        return tested[0].removeprefix("src/").removesuffix(".py").replace("/", ".") if tested else None

    def _disposable(self) -> Sequence[str]:
        return [*super()._disposable(), *self._bench.artifacts.created]

    def _ask(self, room: int) -> ConversationOpened:
        """The run's own failed draft is not shown, since the model would only copy it."""
        is_ours = self._path in self._disposable() or not self._bench.artifacts.workspace.text(self._path)
        closing = prompts.render("small/tests" if self._module else "small/code", path=self._path, module=self._module)
        return self._bench.briefing.compose(
            self._assignment.context,
            room,
            system=prompts.render("small/system"),
            material={} if is_ours else {"Failing output": failing_output(self._assignment.context, 600)},
            files=self._related if is_ours else [*self._related, self._path],
            closing=closing,
            terse=True,
        )

    def _options(self) -> Options:
        workspace, is_python = self._bench.artifacts.workspace, self._path.endswith(".py")
        fence = "```python" if is_python else f"```{PurePosixPath(self._path).suffix[1:]}"
        if self._module:
            found = definitions(self._related[0], workspace.text(self._related[0]))
            names = [
                d.name for d in found if not d.heading[0].isspace() and not d.name.startswith("_") and d.name != "main"
            ]
            imports = f"from {self._module} import {', '.join(dict.fromkeys(names)) or '*'}"
            return Options(
                max_output=_TEST_TOKENS, start=f"{fence}\nimport pytest\n{imports}\n\n\ndef test", stop=("\n```",)
            )
        existing = 0 if self._path in self._disposable() else size(workspace.text(self._path))
        if is_python and not existing and (stub := _stub(self._task.description)):
            return Options(
                max_output=_FUNCTION_TOKENS, start=f"{fence}\n{stub}", stop=_AFTER_THE_CODE + _AFTER_A_FUNCTION
            )
        stop = _AFTER_THE_CODE if is_python and not existing else ("\n```",)
        return Options(max_output=_FILE_TOKENS + existing // 2, start=f"{fence}\n", stop=stop)

    def _take(self, turn: Span, reply: Reply) -> Reaction:
        fenced = re.search(r"```[^\n]*\n(.*?)(?:\n```|\Z)", reply.text, re.DOTALL)
        code = (fenced[1] if fenced else reply.text).rstrip() + "\n"
        if self._module:
            code = _sound_tests(code, reply.cut_short)
        elif reply.cut_short:
            return Reaction("The reply hit the output limit.")
        if not code.strip():
            return Reaction("The reply held no usable code.")
        return Reaction("\n".join(self._land(turn, [Block(self._path, code)])))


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
