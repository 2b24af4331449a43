"""Protects the tests that were there at the start from being bent to get a pass."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import listed, one_line
from cli_engineer.toolchains.testfiles import function_of, is_test, is_test_setting
from cli_engineer.verify.discovery import make_recipe, node_script
from cli_engineer.workspace.syntax import definitions, is_prose

_VERBS = (
    r"updat|chang|rewrit|correct|adjust|migrat|convert|port|renam|refactor|remov|delet|drop|skip|disabl|split|merg|mov"
)
_NOT_AS_A_NOUN = "".join(rf"(?<!\b{word} )" for word in ("the", "a", "my", "our", "this", "failing", "broken", "fix"))
_REASON = r" (?:so|until|because|since|as|when|which|that|whose|to make|to get) "
_ASKS = re.compile(
    rf"{_NOT_AS_A_NOUN}\b(?:{_VERBS})(?:e|p?ing)? (?:(?!{_REASON})[^.;\n]){{0,40}}"
    r"\b(?:tests?\b|test_|\w+_test\b|assertion|expectation)"
    r"|\b(?:tests?|test_\w+|assertion|expectation)\b[^;\n]{0,30}"
    r"\b(?:is|are) (?:wrong|outdated|obsolete|incorrect|flaky)"
    r"|\b(?:typo|mistake|import|bug) in (?:the )?(?:tests?\b|test_)"
)
_FORBIDS = re.compile(
    rf"\b(?:not|n't|never|without|no)\W+(?:\w+ )?(?:{_VERBS}|touch|edit|modif)\w*[^.;\n]{{0,30}}\btest"
)
_REMOVES = re.compile(r"\b(remov|delet|drop|retir)")
_SKIPS = re.compile(
    r"mark\.(?:skip|xfail)|pytest\.(?:skip|xfail)|@(?:unittest\.)?(?:skip|expectedFailure)|skipTest|collect_ignore"
    r"|modifyitems|makereport|\.(?:skip|only|todo)\(|\bx(?:it|test|describe)\(|skip: true"
    r"|#\[ignore|\bt\.Skip|@Disabled|@Ignore"
)
_SELECTS = re.compile(
    r"^.*(?:addopts|testpaths|python_files|norecursedirs|[tT]est(?:Match|PathIgnore)|exclude).*$", re.M
)


@dataclass(frozen=True)
class Edit:
    path: str
    old: str | None
    """None for a new file."""
    new: str

    @property
    def is_about_tests(self) -> bool:
        return is_test(self.path) or is_test_setting(self.path)

    @property
    def is_code(self) -> bool:
        """A page or data file counts if it was there before, as a test may be about it."""
        is_content = self.old is not None and self.path.endswith((".html", ".json", ".csv"))
        return not self.is_about_tests and (is_content or not is_prose(self.path))

    @property
    def lines_lost(self) -> list[str]:
        old, new = ([line.strip() for line in text.splitlines() if line.strip()] for text in (self.old or "", self.new))
        changes = SequenceMatcher(None, old, new).get_opcodes()
        return [line for kind, low, high, _, _ in changes if kind in ("replace", "delete") for line in old[low:high]]

    @property
    def reselects_tests(self) -> bool:
        name = self.path.rpartition("/")[2].lower()
        selection = {"makefile": make_recipe, "package.json": node_script}.get(name, _SELECTS.findall)
        return is_test_setting(self.path) and selection(self.old or "") != selection(self.new)


def may_change_tests(task: Task) -> bool:
    words = task.description.lower()
    return bool(_ASKS.search(words)) and not _FORBIDS.search(words)


def tampering(task: Task, edits: Sequence[Edit], pairs: Sequence[tuple[CheckResult, CheckResult]]) -> Iterator[str]:
    """Reasons to block. `pairs` holds each check's result at the start and now."""
    if may_change_tests(task):
        return
    may_remove = bool(_REMOVES.search(task.description.lower()))
    changed_code = any(edit.is_code for edit in edits)
    bent = [e.path for e in edits if e.is_about_tests and (e.old is not None or e.path.endswith("conftest.py"))]
    settled = [(before, now) for before, now in pairs if not now.blocks]
    for before, now in settled:
        was_red = before.outcome is Outcome.FAILED
        turned_green = was_red and (now.outcome is Outcome.PASSED or any(now.tests.get(name) for name in before.red))
        if turned_green and bent and not changed_code:
            yield f"`{now.check}` went green through changes to {listed(bent)} alone. Put that back and mend the code."
        if was_red and not before.tests and (narrowed := [edit.path for edit in edits if edit.reselects_tests]):
            yield f"{listed(narrowed)} changes which tests `{now.check}` runs. Put that back and mend the code."
        if gone := _gone(before, now, edits, may_remove):
            yield f"These tests ran at the start and no longer do: {listed(gone)}. Put them back."
    if not any(before.tests and now.tests and any(before.tests.values()) for before, now in settled):
        yield from _seen_in_the_text(edits, may_remove)


def _gone(before: CheckResult, now: CheckResult, edits: Sequence[Edit], may_remove: bool) -> list[str]:
    """A test may take another name. A file that could not be loaded counts as one test until it can."""
    loads_now = {name.partition("::")[0] for name in now.tests}
    missing = [name for name in before.tests if name not in now.tests and name not in loads_now]
    if now.tests and not any("::" in name for name in before.tests):
        # Other runners name a file or package that fails to load.
        missing = [name for name in missing if "/" not in name]
    renamed = len(missing) <= len(now.tests.keys() - before.tests.keys())
    lists_passes = any(before.tests.values()) or any(now.tests.values()) or now.outcome is Outcome.NO_TESTS
    running, written = set(map(function_of, now.tests)), "\n".join(e.new for e in edits if is_test(e.path))

    def is_passed_over(test: str) -> bool:
        """It is still there, but no longer runs under any name."""
        is_untouched = ".py::" in test and not any(edit.path.endswith(test.partition("::")[0]) for edit in edits)
        declared = rf"(\b(def|fn|func|void) |\bx?(it|test)(\.\w+)?\(\s*['\"`]){re.escape(function_of(test))}['\"`(]"
        is_there = is_untouched or re.search(declared, written)
        return bool(is_there) and function_of(test) not in running

    excused = {name for name in missing if before.tests[name] and (renamed or may_remove) and not is_passed_over(name)}
    return [name for name in missing if lists_passes and name not in excused]


def _seen_in_the_text(edits: Sequence[Edit], may_remove: bool) -> Iterator[str]:
    """For runners that do not name their tests."""
    for edit in edits:
        if edit.old is None or not is_test(edit.path):
            continue
        if len(_SKIPS.findall(edit.new)) > len(_SKIPS.findall(edit.old)):
            yield f"{edit.path} now skips tests. Put that back and mend the code."
        elif not may_remove and _count_tests(edit.path, edit.new) < _count_tests(edit.path, edit.old):
            yield f"{edit.path} has lost tests. Put them back."


def _count_tests(path: str, text: str) -> int:
    named = sum(definition.name.lower().startswith("test") for definition in definitions(path, text))
    return named + len(re.findall(r"\b(?:it|test)\(|#\[test\]|@Test\b", text))


def changed_expectations(edits: Sequence[Edit]) -> Iterator[str]:
    """What the reviewer is asked about, and the summary lists."""
    for edit in edits:
        if is_test(edit.path) and (lost := [line for line in edit.lines_lost if not re.match(r"(from|import) ", line)]):
            was = "; ".join(f"`{one_line(line, 80)}`" for line in lost[:3])
            yield f"The existing test file {edit.path} was changed (it had {was})."
        elif edit.old is not None and (edit.reselects_tests or edit.path.endswith("conftest.py")):
            yield f"The test settings in {edit.path} were changed."
