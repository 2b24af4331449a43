"""Whether a request's wording allows the existing tests to be changed or removed."""

import re

from cli_engineer.core.records.task import Task

_VERB_STEM = (
    r"(?:updat|chang|rewrit|correct|adjust|migrat|convert|port|renam|refactor"
    r"|remov|delet|drop|skip|disabl|split|merg|mov)"
)
# In "fix the merge test", `merge` is no verb.
_NOT_AS_A_NOUN = "".join(rf"(?<!\b{word} )" for word in ("the", "a", "my", "our", "this", "failing", "broken", "fix"))
# In "correct add() because its test fails", the test is not what is to be corrected.
_START_OF_A_REASON = r" (?:so|until|because|since|as|when|which|that|whose|to make|to get) "
_SAME_CLAUSE = rf"(?:(?!{_START_OF_A_REASON})[^.;\n]){{0,40}}"

_ASKS_FOR_A_CHANGE = (
    rf"{_NOT_AS_A_NOUN}\b{_VERB_STEM}(?:e|p?ing)? {_SAME_CLAUSE}\b(?:tests?\b|test_|\w+_test\b|assertion|expectation)"
)
_CALLS_A_TEST_WRONG = (
    r"\b(?:tests?|test_\w+|assertion|expectation)\b[^;\n]{0,30}\b(?:is|are) (?:wrong|outdated|obsolete|incorrect|flaky)"
)
_FINDS_A_MISTAKE_IN_A_TEST = r"\b(?:typo|mistake|import|bug) in (?:the )?(?:tests?\b|test_)"
_FORBIDS_A_CHANGE = (
    rf"\b(?:not|n't|never|without|no)\W+(?:\w+ )?(?:{_VERB_STEM}|touch|edit|modif)\w*[^.;\n]{{0,30}}\btest"
)


def may_change_tests(task: Task) -> bool:
    request = task.description.lower()
    if re.search(_FORBIDS_A_CHANGE, request):
        return False
    allowances = (_ASKS_FOR_A_CHANGE, _CALLS_A_TEST_WRONG, _FINDS_A_MISTAKE_IN_A_TEST)
    return any(re.search(pattern, request) for pattern in allowances)


def may_remove_tests(task: Task) -> bool:
    """A request to remove something may take its tests with it."""
    return bool(re.search(r"\b(remov|delet|drop|retir)", task.description.lower()))
