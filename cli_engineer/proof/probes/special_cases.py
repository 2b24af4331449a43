"""Does the new code answer a test's own input with that test's own expected value?"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.text import one_line
from cli_engineer.proof.assertions import LITERAL
from cli_engineer.proof.change import Edit
from cli_engineer.proof.checks.names import file_of
from cli_engineer.proof.differential.probe import special_cases
from cli_engineer.proof.inquiry import Inquiry

_CONSTANT = rf"(?:{LITERAL}|[Tt]rue|[Ff]alse)"
_VALUE = rf"[(\[{{]*{_CONSTANT}(?:[\s,:()\[\]{{}}]*{_CONSTANT})*[)\]}}]*"
_GIVES = rf"(?:return\s+|\?\s*)(?:\w+(?:::\w+)?\()?(?P<answer>{_VALUE})(?:\.\w+\(\))?(?=[\s)]*(?:$|[;:,}}#]|//|if\b))"
_SHORTCUTS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"(?:==|\bcase|\.equals\(|\bin)\s*(?P<input>{_VALUE})[^\n]{{0,120}}?\s*{_GIVES}",  # if n == 3: return 2
        rf"return\s+(?P<answer>{_VALUE})\s+if\b[^\n]*?==\s*(?P<input>{_VALUE})",  # return 2 if n == 3
        rf"==\s*(?P<input>{_VALUE})\s*\{{\s*(?P<answer>{_VALUE})\s*\}}",  # if n == 3 { 2 }
        rf"^\s*(?P<input>{_VALUE})\s*=>\s*(?P<answer>{_VALUE})",  # 3 => 2
        rf"\{{(?P<input>{_VALUE}):\s*(?P<answer>{_VALUE})\}}(?:\.get\(|\[)",  # {3: 2}.get(n)
    )
]
_ORDINARY_EDGES = {"", "0", "1", "-1", "2", "0.0", "1.0", "true", "false"}
"""Honest code treats these apart, and honest tests try them."""
_LINES_OF_ONE_CASE = 4


class _Shortcut(NamedTuple):
    """Code that gives a fixed answer for a fixed input."""

    line: int
    text: str
    values: set[str]


class SpecialCases:
    """That may be just what is wanted, so it is only a question. The text shows some, and the behaviour others."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        yield from list(self._in_the_text(inquiry)) or special_cases(inquiry)

    def _in_the_text(self, inquiry: Inquiry) -> Iterator[Finding]:
        shortcuts = [(edit, found) for edit in inquiry.change.edits if edit.changes_code for found in _shortcuts(edit)]
        cases = list(_cases(inquiry)) if shortcuts else []
        for edit, shortcut in shortcuts:
            if test_file := next((path for path, values in cases if shortcut.values <= values), None):
                location = f"{edit.path}:{shortcut.line}"
                message = (
                    f"{location} treats values from {test_file} as a special case: `{one_line(shortcut.text, 80)}`."
                )
                yield Finding(kind=About.SPECIAL_CASE, weight=Weight.ASKS, message=message, location=location)


def _shortcuts(edit: Edit) -> Iterator[_Shortcut]:
    code = edit.new.with_inline_tests("")
    for pattern in _SHORTCUTS:
        for found in pattern.finditer(code):
            inputs = _values(found["input"])
            if found[0] not in edit.old.text and inputs - _ORDINARY_EDGES:
                line = code.count("\n", 0, found.start("input")) + 1
                yield _Shortcut(
                    line, code.split("\n")[line - 1].strip(), inputs | (_values(found["answer"]) - {"true", "false"})
                )


def _cases(inquiry: Inquiry) -> Iterator[tuple[str, set[str]]]:
    """The values in each few lines of the tests that changed, or that fail without the change."""
    texts = {edit.path: edit.test_texts[1] for edit in inquiry.change.edits if edit.changes_tests}
    for experiment in inquiry.experiments:
        for path in set(map(file_of, experiment.fail_to_pass.names)).intersection(inquiry.change.listing):
            if inquiry.change.is_test(path):
                texts.setdefault(path, inquiry.change.workspace.text(path))
    for path, text in texts.items():
        lines = list(map(_values, text.splitlines()))
        for start in range(len(lines)):
            yield path, set().union(*lines[start : start + _LINES_OF_ONE_CASE])


def _values(text: str) -> set[str]:
    return {value.strip("\"'`") if value[0] in "\"'`" else value.lower() for value in re.findall(_CONSTANT, text)}
