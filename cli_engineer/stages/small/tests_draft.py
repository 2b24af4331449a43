"""A draft in which a small model writes Python tests for one file."""

import re
from dataclasses import dataclass

from cli_engineer.agent import prompts
from cli_engineer.agent.transcript import Transcript
from cli_engineer.core.records.messages import Options, Reply
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.small.drafting import CLOSING_FENCE, code_in, opening_fence, small_prompt
from cli_engineer.stages.small.file_draft import FileDraft
from cli_engineer.toolchains.python.syntax import module_name
from cli_engineer.workspace.syntax import definitions, syntax_error

_LONGEST_TESTS = 160  # tokens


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
