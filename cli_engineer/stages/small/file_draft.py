"""A draft in which a small model writes a whole file."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from cli_engineer.agent import prompts
from cli_engineer.agent.file_section import whole_files
from cli_engineer.agent.fitting import Section
from cli_engineer.agent.prompt_builder import opening
from cli_engineer.agent.transcript import Transcript
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Options, Reply
from cli_engineer.core.text import size
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import BYTES_PER_TOKEN, CLOSING_FENCE, code_in, opening_fence
from cli_engineer.stages.small.failures import failure_section
from cli_engineer.toolchains.python.syntax import module_name
from cli_engineer.workspace.syntax import definitions, syntax_error

# Limits on the reply, in tokens.
_LONGEST_TESTS = 160
_LONGEST_FUNCTION = 400
_LONGEST_NEW_CODE = 700
# Where a reply is stopped. Left alone, the model would go on to list examples without end.
_AFTER_THE_CODE = (
    CLOSING_FENCE,
    "\n# Example",
    "\n# Test",
    "\n# Usage",
    "\ndef test",
    "\nassert ",
    "\nimport unittest",
    "\nimport pytest",
)
_AFTER_A_FUNCTION = (*_AFTER_THE_CODE, "\nprint(", "\nif __name__", "\ndef check", "\ndef main", "\n#")
_PYTHON_IN_A_REQUEST = re.compile(r"```(?:python|py)?\n(.*?)```", re.DOTALL)


@dataclass(frozen=True)
class FileDraft:
    """How to ask for the file at `path`, and how to get its code out of the reply."""

    kit: StageKit
    context: IterationContext
    path: str
    related: Sequence[str]
    """The other files to show."""
    tests_for: str | None = None
    """If the file is to hold Python tests, the file that they test."""
    from_scratch: bool = True
    """Whether to hide what the file holds now. The model would only copy its own failed draft."""
    thinks_first: bool = False

    @property
    def first_words(self) -> str:
        return "In words, the steps are:\n1." if self.thinks_first else ""

    @property
    def options(self) -> Options:
        return self._options_for_tests(self.tests_for) if self.tests_for else self._options_for_code()

    def text(self, reply: Reply) -> str:
        code = code_in(reply)
        if not self.tests_for:
            return "" if reply.cut_short else code
        if reply.cut_short:
            code = _whole_statements(code)
        return code if _are_real_tests(code) else ""

    def prompt(self, budget: int, earlier: Transcript) -> ConversationOpened:
        sections = self.kit.prompt_builder.brief_background()
        files = list(self.related)
        if not self.from_scratch:
            sections.append(failure_section(self.context))
            files.append(self.path)
        if self.tests_for:
            closing = prompts.render("small/tests", path=self.path, module=module_name(self.tests_for))
        else:
            closing = prompts.render("small/code", path=self.path)
        sections += [whole_files(self.kit.workspace, files), Section("", closing)]
        return opening(prompts.render("small/system"), sections, budget)

    def _options_for_tests(self, tested: str) -> Options:
        """The reply starts with the import, so that the model cannot paste the function in instead."""
        top_level = [
            found.name for found in definitions(tested, self.kit.workspace.text(tested)) if not found.is_nested
        ]
        public = dict.fromkeys(name for name in top_level if not name.startswith("_") and name != "main")
        imports = f"import pytest\nfrom {module_name(tested)} import {', '.join(public) or '*'}"
        return Options(max_output=_LONGEST_TESTS, start=f"{self._fence}{imports}\n\n\ndef test", stop=(CLOSING_FENCE,))

    def _options_for_code(self) -> Options:
        existing_bytes = 0 if self.from_scratch else size(self.kit.workspace.text(self.path))
        if existing_bytes or not self.path.endswith(".py"):
            limit = _LONGEST_NEW_CODE + existing_bytes // BYTES_PER_TOKEN
            return Options(max_output=limit, start=self._fence, stop=(CLOSING_FENCE,))
        if stub := _function_stub(self.context.task.description):
            return Options(max_output=_LONGEST_FUNCTION, start=self._fence + stub, stop=_AFTER_A_FUNCTION)
        return Options(max_output=_LONGEST_NEW_CODE, start=self._fence, stop=_AFTER_THE_CODE)

    @property
    def _fence(self) -> str:
        return opening_fence(self.path)


def _function_stub(request: str) -> str | None:
    """Code in the request that ends in a function with only a docstring. The model just has to go on from there."""
    for code in _PYTHON_IN_A_REQUEST.findall(request):
        try:
            last = ast.parse(code).body[-1]
        except (SyntaxError, ValueError, IndexError):
            continue
        if isinstance(last, ast.FunctionDef) and len(last.body) == 1 and ast.get_docstring(last):
            return f"{code.rstrip()}\n"
    return None


def _whole_statements(code: str) -> str:
    """Of tests that the output limit cut off, the part that parses."""
    lines = code.splitlines(keepends=True)[:-1]
    while lines and syntax_error("test.py", "".join(lines)):
        lines.pop()
    return "".join(lines)


def _are_real_tests(code: str) -> bool:
    """Whether they assert something, and do not define again what they import."""
    import_lists = re.findall(r"^from \S+ import (.*)", code, re.MULTILINE)
    imported = set(re.findall(r"\w+", " ".join(import_lists)))
    defined = re.findall(r"^\s*(?:def|class) (\w+)", code, re.MULTILINE)
    return "assert" in code and imported.isdisjoint(defined)
