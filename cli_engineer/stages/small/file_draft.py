"""Drafts in which a small model writes a whole file, of code or of Python tests."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Transcript
from cli_engineer.agent.fitting import Section
from cli_engineer.agent.sections import whole_files
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.lines import LineStatus
from cli_engineer.core.records.messages import Options, Reply
from cli_engineer.core.text import size
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import (
    BYTES_PER_TOKEN,
    CLOSING_FENCE,
    closing_fence,
    code_in,
    failure_section,
    opening_fence,
    small_prompt,
)
from cli_engineer.toolchains.python.environment import module_name
from cli_engineer.workspace.syntax import definitions, syntax_error

# Limits on the reply, in tokens.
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

_LONGEST_TESTS = 160  # tokens
_MOST_GAPS = 4


@dataclass(frozen=True)
class FileDraft:
    """How to ask for the file at `path`, and how to get its code out of the reply."""

    kit: StageKit
    context: IterationContext
    path: str
    related: Sequence[str]
    """The other files to show."""
    hides_the_old_text: bool = True
    """The model would only copy its own failed draft."""
    thinks_first: bool = False

    @property
    def first_words(self) -> str:
        return "In words, the steps are:\n1." if self.thinks_first else ""

    @property
    def options(self) -> Options:
        start = opening_fence(self.path)
        existing_bytes = 0 if self.hides_the_old_text else size(self.kit.workspace.text(self.path))
        if existing_bytes or not self.path.endswith(".py"):
            limit = _LONGEST_NEW_CODE + existing_bytes // BYTES_PER_TOKEN
            return Options(max_output=limit, start=start, stop=(closing_fence(self.path),))
        if stub := _function_stub(self.context.task.description):
            return Options(max_output=_LONGEST_FUNCTION, start=start + stub, stop=_AFTER_A_FUNCTION)
        return Options(max_output=_LONGEST_NEW_CODE, start=start, stop=_AFTER_THE_CODE)

    @property
    def sections(self) -> list[Section]:
        """All of the prompt that comes between the request and the closing words."""
        if self.hides_the_old_text:
            return [whole_files(self.kit.workspace, self.related)]
        return [failure_section(self.context), whole_files(self.kit.workspace, [*self.related, self.path])]

    def prompt(self, budget: int, earlier: Transcript) -> ConversationOpened:
        return small_prompt(self.kit, self.sections, prompts.render("small/code", path=self.path), budget)

    def text(self, reply: Reply) -> str:
        return "" if reply.cut_short else code_in(reply)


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


@dataclass(frozen=True)
class TestsDraft:
    """How to ask for a file that tests another, and which replies hold real tests."""

    file: FileDraft
    tested: str
    first_words: str = ""

    @property
    def options(self) -> Options:
        """The reply starts with the import, so that the model cannot paste the function in instead."""
        defined = definitions(self.tested, self.file.kit.workspace.text(self.tested))
        top_level = [found.name for found in defined if not found.is_nested]
        public = dict.fromkeys(name for name in top_level if not name.startswith("_") and name != "main")
        imports = f"import pytest\nfrom {module_name(self.tested)} import {', '.join(public) or '*'}"
        start = f"{opening_fence(self.file.path)}{imports}\n\n\ndef test"
        return Options(max_output=_LONGEST_TESTS, start=start, stop=(CLOSING_FENCE,))

    def prompt(self, budget: int, earlier: Transcript) -> ConversationOpened:
        closing = prompts.render("small/tests", path=self.file.path, module=module_name(self.tested))
        return small_prompt(self.file.kit, self.file.sections, closing, budget)

    def text(self, reply: Reply) -> str:
        code = _whole_statements(code_in(reply)) if reply.cut_short else code_in(reply)
        return code if _are_real_tests(code) else ""


@dataclass(frozen=True)
class MoreTestsDraft:
    """How to ask for one more test, for the lines that the others leave open. Those are carried over untouched."""

    file: FileDraft
    tested: str
    first_words: str = ""

    @property
    def options(self) -> Options:
        start = f"{opening_fence(self.file.path)}{self._heading}"
        return Options(max_output=_LONGEST_TESTS, start=start, stop=(CLOSING_FENCE, "\ndef ", "\nif "))

    def prompt(self, budget: int, earlier: Transcript) -> ConversationOpened:
        waiting = self.file.context.waiting
        gaps = [line for line in (waiting.evidence.lines if waiting else ()) if line.why and line.path == self.tested]
        gaps.sort(key=lambda line: line.status is not LineStatus.UNTESTED)
        listing = "\n".join(f"{line.location} `{line.code}`: {line.why}" for line in gaps[:_MOST_GAPS])
        sections = [*self.file.sections, whole_files(self.file.kit.workspace, [self.file.path])]
        closing = prompts.render("small/more_tests", module=module_name(self.tested))
        return small_prompt(self.file.kit, [*sections, Section("Not tested yet", listing)], closing, budget)

    def text(self, reply: Reply) -> str:
        added = _whole_statements(code_in(reply)) if reply.cut_short else code_in(reply)
        whole = f"{self._present.rstrip()}\n\n\n{added}"
        return whole if "assert" in added and _are_real_tests(whole) else ""

    @property
    def _present(self) -> str:
        return self.file.kit.workspace.text(self.file.path)

    @property
    def _heading(self) -> str:
        return f"def test_more_cases_{self.file.context.number}():\n    assert"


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
