"""What the reviewer reads, and which of its replies approve."""

import pytest
from support.replies import APPROVE, BAD, FENCE, GOOD, ONE, WHOLE, block, reject, writing

from cli_engineer.stages.reviewer import parse_review


@pytest.mark.parametrize(
    ("reply", "approves"),
    [
        (f"Verdict:\n{FENCE}json\n{APPROVE}\n{FENCE}", True),
        ('{"ready_to_deploy": true, "issues": [{"severity": "low", "description": "x"}]}', True),
        ('{"ready_to_deploy": true, "issues": [{"severity": "High", "description": "x"}]}', False),
        ('{"ready_to_deploy": "false"}', False),
        (f"{reject('x')} The format was {APPROVE}", False),
        ('{"ready_to_deploy": true, "issues": [{"severity": "crit', None),
        ('{"ready_to_deploy": "perhaps"}', None),
        ('{"summary": "hm"}', None),
    ],
)
def test_only_a_whole_clear_review_approves(reply, approves):
    review = parse_review(reply)
    assert (review and review.approves) == approves


def test_a_diff_larger_than_the_window_is_reviewed_in_parts(user):
    names = [f"f{n}.txt" for n in range(6)]
    model = user.script(
        planner=writing(*names), executor="".join(block(n, f"{n} line\n" * 400 + f"end of {n}\n") for n in names)
    )
    assert user.builds("--context-window", "8000").code == 0
    assert all(any(f"end of {name}" in request.text for request in model.asked("reviewer")) for name in names)
    assert max(request.tokens for request in model.asked("reviewer")) < 6000


CALC, PYTEST = writing("calc.py"), "python -m pytest -q"


def test_the_reviewer_reads_the_real_file_and_its_issues_reach_the_next_round(user):
    model = user.script(
        planner=CALC,
        executor=[block("calc.py", BAD) + "It adds.", block("calc.py", GOOD)],
        reviewer=[reject("it subtracts"), APPROVE],
    )
    out = user.builds()
    assert out.verdict == (0, False) and "not tested" in out.json["summary"]
    assert "return a - b" in model.asked("reviewer")[0].text
    assert all("it subtracts" in model.asked(role)[1].text for role in ("planner", "executor"))


def test_an_unreadable_review_is_no_approval(user):
    user.script(planner=ONE, executor=WHOLE, reviewer="Looks great!")
    assert user.builds("--max-iterations", "1").code == 1
