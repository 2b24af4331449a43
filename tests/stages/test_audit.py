"""The `review` and `security` commands."""

import pytest
from support.replies import block, own_step
from support.service import error


@pytest.mark.parametrize(("kind", "report"), [("review", "code_review.md"), ("security", "security_report.md")])
def test_a_survey_covers_more_than_the_window_and_cites_real_lines(user, kind, report):
    sources = {f"m{n}.py": "".join(f"value_{n}_{line} = {line}\n" for line in range(200)) for n in range(12)}
    user.has({**sources, "huge.py": "y = 1\n" * 9000})

    def answer(request):
        if own_step(request) != "report":
            return f"Finding of part {own_step(request)}."
        return block(report, "See m3.py:999.\n" if request.turn == 1 else "See `m3.py:200`.\n")

    model = user.script(executor=answer)
    model.rules = lambda request: error(400, code="context_length_exceeded") if request.tokens > 8000 else None
    out = user.types(kind, "--json", "--context-window", "8000")
    assert (out.code, out.json["files"], model.rejected) == (0, [report], [])
    assert all(any(f"200| value_{n}_199" in request.text for request in model.requests) for n in range(12))
    assert "Finding of part 3." in model.asked("executor")[-1].text and "m3.py:999" in model.asked("executor")[-1].last
    assert user.reads(report) == "See `m3.py:200`.\n\n## Not read\n\n1 file not read, or read only in part: huge.py.\n"
