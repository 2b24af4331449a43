"""A draft in which a small model writes a whole file."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from cli_engineer.agent import prompts
from cli_engineer.agent.file_section import whole_files
from cli_engineer.agent.fitting import Section
from cli_engineer.agent.transcript import Transcript
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Options, Reply
from cli_engineer.core.text import size
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import (
    BYTES_PER_TOKEN,
    CLOSING_FENCE,
    closing_fence,
    code_in,
    opening_fence,
    small_prompt,
)
from cli_engineer.stages.small.failures import failure_section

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
