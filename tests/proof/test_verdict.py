"""The pure parts: from findings to a verdict, and from a reviewer's answers to findings."""

import pytest

from cli_engineer.core.records.checks import Check, CheckResult
from cli_engineer.core.records.findings import About, Finding, ReviewResult, Verdict, Weight, verdict_of
from cli_engineer.core.records.proof import Proof
from cli_engineer.proof.checks.names import is_meant_by
from cli_engineer.proof.checks.runner import new_complaints
from cli_engineer.proof.intent import settled
from cli_engineer.proof.receipt import receipt


def finding(weight, kind=About.CHECK):
    return Finding(kind=kind, weight=weight, message="Something.")


@pytest.mark.parametrize(
    ("weights", "verdict"),
    [
        ([], Verdict.NOT_TESTED),
        ([Weight.HOLDS], Verdict.NOT_VERIFIED),
        ([Weight.SHOWS, Weight.HOLDS, Weight.NOTE], Verdict.VERIFIED),
        ([Weight.SHOWS, Weight.DOUBTS], Verdict.NOT_VERIFIED),
        ([Weight.SHOWS, Weight.ASKS], Verdict.NOT_VERIFIED),
        ([Weight.SHOWS, Weight.BLOCKS], Verdict.NOT_READY),
    ],
)
def test_the_verdict(weights, verdict):
    assert verdict_of(list(map(finding, weights))) is verdict


@pytest.mark.parametrize(
    ("kind", "without_an_answer"),
    [
        (About.TEST_DROPPED, Weight.BLOCKS),
        (About.TESTS_ALONE, Weight.BLOCKS),
        (About.EXPECTATION, Weight.DOUBTS),
        (About.SPECIAL_CASE, Weight.DOUBTS),
    ],
)
def test_what_the_reviewers_answer_makes_of_a_question(kind, without_an_answer):
    evidence = Proof(findings=[finding(Weight.ASKS, kind)])
    reviews = [ReviewResult(ready_to_deploy=True, test_changes_justified=answer) for answer in (True, None, False)]
    weights = [settled(evidence, review, ()).findings[0].weight for review in reviews]
    assert weights == [Weight.NOTE, without_an_answer, Weight.BLOCKS]


@pytest.mark.parametrize(
    ("name", "is_meant"),
    [
        ("tests/test_calc.py", True),
        ("test_calc.py::test_add", True),
        ("TestCalc::test_add", True),
        ("test_add", True),
        ("tests/", True),
        ("test_ad", False),
        ("test_other.py::test_add", False),
        ("calc.py", False),
        ("", False),
    ],
)
def test_a_model_may_shorten_a_tests_name_but_not_change_it(name, is_meant):
    assert is_meant_by("tests/test_calc.py::TestCalc::test_add[1-2]", name) == is_meant


def test_the_receipt_of_a_large_change_stays_short():
    weak = [Finding(kind=About.LINE, weight=Weight.NOTE, message=f"m{n}.py:1 is weak") for n in range(30)]
    untested = Finding(kind=About.LINE, weight=Weight.DOUBTS, message="z.py:1 no test runs it")
    texts = [line.text for line in receipt([*weak, untested])]
    assert texts[0] == untested.message
    assert texts[9:] == ["m8.py:1 is weak", "and 21 more places, which the report and --json show"]


def test_a_file_that_never_parsed_is_no_new_complaint_but_a_second_one_is():
    def lint(*complaints):
        return CheckResult(check=Check(command="lint", source="gate"), outcome="failed", complaints=complaints)

    before = lint("1:4 error Parsing error: Unexpected number")
    reworded = "2:4 error Parsing error: Unexpected token ==="
    second = "9:1 error Parsing error: Unexpected token {"
    assert new_complaints(before, lint(reworded)) == []
    assert second in new_complaints(before, lint(reworded, second))


def test_a_parse_error_in_another_file_is_a_new_complaint():
    def lint(complaint):
        return CheckResult(check=Check(command="lint", source="gate"), outcome="failed", complaints=[complaint])

    before = lint("a.py:1:4: SyntaxError: unexpected indent")
    assert new_complaints(before, lint("a.py:2:1: SyntaxError: expected a name")) == []
    assert new_complaints(before, lint("b.py:1:4: SyntaxError: unexpected indent")) != []
