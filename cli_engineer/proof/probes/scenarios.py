"""Does the program work when it is used as its user would, and is any page left that nobody has used?"""

import re
from collections.abc import Iterator

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.text import counted, joined, listed
from cli_engineer.proof.app.starter import NO_BROWSER
from cli_engineer.proof.app.starting import is_served
from cli_engineer.proof.app.verdicts import HOW_TO_GET_A_BROWSER, untried
from cli_engineer.proof.assertions import body_of
from cli_engineer.proof.checks.comparison import Comparison
from cli_engineer.proof.checks.names import file_of, function_of
from cli_engineer.proof.checks.runner import last_message
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.probes.regressions import flakiness

_MOST_NAMED = 3
_DETAILS = re.compile(r"Call log:|Full diff:|Skipping \d+ identical")  # Playwright's and pytest's
_REFUSED_REQUEST = re.compile(r"^([A-Z]+ \S+ is answered with \d+)\.$", re.MULTILINE)


class Scenarios:
    """One that fails blocks, unless it is as an earlier run left it and fails on the old code too."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        comparison = inquiry.scenarios
        if comparison is None:
            return
        now = comparison.now
        inquiry.further_results.append(now)
        yield from flakiness(comparison)
        yield from _failures(comparison, inquiry)
        yield from _left_out(now)
        if now.green:
            yield _finding(Weight.HOLDS, counted(len(now.green), "scenario"), now)


def _failures(comparison: Comparison, inquiry: Inquiry) -> Iterator[Finding]:
    now = comparison.now
    as_they_were = [test for test in now.red if _is_as_it_was(test, inquiry)]
    old = [test for test in as_they_were if test in comparison.old_failures]
    if new := [test for test in now.red if test not in old]:
        verb = "fails" if len(new) == 1 else "fail"
        is_a_regression = all(test in as_they_were and comparison.before.tests.get(test) for test in new)
        history = ", having passed before the change" if is_a_regression else ""
        message = f"{listed(new, _MOST_NAMED)} {verb}{history}{':' if len(new) == 1 else '. The first:'}"
        yield _finding(Weight.BLOCKS, f"{message} {_what_went_wrong(new[0], now)}", now).but(tests=new)
    elif now.outcome is Outcome.TIMED_OUT:
        yield _finding(Weight.BLOCKS, f"{listed(now.unreached[:1]) or 'A scenario'} does not end.", now)
    elif old:
        message = f"Failing before the change, and still failing: {listed(old, _MOST_NAMED)}."
        yield _finding(Weight.DOUBTS, message, now).but(tests=old)
    elif now.outcome not in (Outcome.PASSED, Outcome.NO_TESTS):
        yield untried(f"The scenarios did not run: {last_message(now.output)}").but(check=str(now.check))


def _what_went_wrong(test: str, now: CheckResult) -> str:
    """The gist of the failure, and any request that was refused on the way to it."""
    said = _DETAILS.split(now.failures[test][0].message.removeprefix("Failed: "))[0].strip()
    transcript = next((scenario.transcript for scenario in now.scenarios if scenario.name == test), "")
    refusals = [line for line in _REFUSED_REQUEST.findall(transcript) if line not in said]
    return joined([said, *(f"({line})" for line in refusals[:1])], " ")


def _left_out(now: CheckResult) -> Iterator[Finding]:
    for reason in dict.fromkeys(now.reasons.get(test, "") for test in now.skipped):
        tests = [test for test in now.skipped if now.reasons.get(test, "") == reason]
        advice = f" {HOW_TO_GET_A_BROWSER}" if reason == NO_BROWSER else ""
        yield untried(f"{listed(tests, _MOST_NAMED)} did not run: {reason.rstrip('.') or 'skipped'}.{advice}")


def _is_as_it_was(test: str, inquiry: Inquiry) -> bool:
    intent = inquiry.intent
    if not intent.scenarios:
        return not inquiry.bearing.is_new_or_edited(test)
    name = file_of(test).rpartition("/")[2]
    old, new = (body_of(function_of(test), files.get(name, "")) for files in (intent.old_scenarios, intent.scenarios))
    return bool(old) and old == new


def _finding(weight: Weight, message: str, result: CheckResult) -> Finding:
    return Finding(kind=About.SCENARIO, weight=weight, message=message, check=str(result.check))


class UnusedPages:
    """A page that loads is not a page that works. Only a run has a writer who can add a scenario."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        change = inquiry.change
        to_be_used = [page.path for page in inquiry.pages if page.has_controls]
        if not to_be_used or inquiry.intent.request is None:
            return
        is_used = inquiry.scenarios and any(scenario.picture for scenario in inquiry.scenarios.now.scenarios)
        code = [edit.path for edit in change.edits if edit.changes_code and not edit.path.endswith(".css")]
        if not is_used and any(is_served(path, change.workspace) for path in code):
            pages = listed(to_be_used, _MOST_NAMED)
            message = f"The page {pages} was only loaded. Add a scenario that does there what its user would."
            yield Finding(kind=About.COVERAGE, weight=Weight.DOUBTS, message=message)
