"""The examples in a request become a check."""

import pytest
from support.replies import BAD, GOOD, block, writing

from cli_engineer.proof.checks.examples import examples
from cli_engineer.stages.interpreter import Interpreter


@pytest.mark.parametrize(
    ("request_", "found"),
    [
        ('build slug; slug("A b") returns "a-b", and `half(3)` -> 1.5.', ['slug("A b") "a-b"', "half(3) 1.5"]),
        ("build f\n>>> f([1], k=(2,))\n[1, 2]\nassert f([]) == None", ["f([1], k=(2,)) [1, 2]", "f([]) None"]),
        ("fix add in calc.py: add(2, 2) returns 0, but add(2, 2) should return 4", ["add(2, 2) 4"]),
        ("build f(n); f(2) is not 3; f(3) returns 4 times more; f(4) == 1, 2", []),
    ],
)
def test_only_plain_examples_are_taken_from_a_request(user, request_, found):
    user.has({"calc.py": ""})
    assert [f"{call} {value}" for _, call, value in examples(Interpreter(user.cwd).interpret(request_))] == found


CALC, PYTEST = writing("calc.py"), "python -m pytest -q"


def test_the_requests_own_examples_are_checked(user):
    model = user.script(planner=CALC, executor=[block("calc.py", BAD), block("calc.py", GOOD)])
    out = user.types("build add, where add(2, 3) returns 5", "--json")
    assert out.verdict == (0, True) and "add(2, 3) gave -1, but should give 5" in model.asked("executor")[1].last
