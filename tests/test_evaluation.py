"""The evaluation script, on exercises made up here, with a scripted model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.replies import FENCE, block, plan, step

pytestmark = pytest.mark.slow

EVALUATE = Path(__file__).parents[1] / "benchmarks/evaluate.py"
ANSWERS = {"double": "return 2 * n", "square": "return 2 * n", "negate": "return n"}
CASES = {"double": ((2, 4), (5, 10)), "square": ((2, 4), (5, 25)), "negate": ((2, -2), (5, -5))}


def exercise(name):
    shown, hidden = (f"assert {name}({given}) == {wanted}" for given, wanted in CASES[name])
    return {
        f"set/{name}/.meta/config.json": json.dumps({"files": {"solution": ["maths.py"], "test": ["maths_test.py"]}}),
        f"set/{name}/.meta/example.py": "# the secret answer\n",
        f"set/{name}/.docs/instructions.md": f"It must pass:\n{shown}\n",
        f"set/{name}/maths.py": f"def {name}(n):\n    pass\n",
        f"set/{name}/maths_test.py": f"from maths import *\n\ndef test_secret():\n    {hidden}\n",
    }


def writer(request):
    name = next(name for name in ANSWERS if f"assert {name}(" in request.text)
    code = f"def {name}(n):\n    {ANSWERS[name]}\n"
    return f"{FENCE}\n{code}{FENCE}" if "in one code block" in request.last else block("maths.py", code)


def test_it_scores_on_hidden_tests_counts_false_ready_and_does_not_pay_twice(user):
    for name in ANSWERS:
        user.has(exercise(name))
    model = user.script(planner=plan(step("1", "maths.py")), executor=writer)
    command = [sys.executable, EVALUATE, "set", "--workers", "2", "--", "--max-iterations", "1"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = [[cell.split()[0] for cell in line.split("|")[1:4]] for line in table.splitlines()[2:]]
    assert rows == [["cli-engineer", "1/3", "1/2"], ["asked-once", "1/3", "n/a"]]
    assert not any("secret" in request.text for request in model.requests)
    model.requests.clear()
    assert subprocess.run(command, capture_output=True, text=True).stdout == table and not model.requests


def bare_model_fixes_square(user, reply):
    """Returns the prompt and the table of results."""
    cases = "".join(f"[[{n}], 0]\n" for n in (2, 3, 0, 4))
    user.has(
        {
            "set/python_programs/square.py": "def square(n):\n    return n + n\n",
            "set/correct_python_programs/square.py": "def square(n):\n    return n * n\n",
            "set/json_testcases/square.json": cases,
        }
    )
    model = user.script(executor=reply)
    command = [sys.executable, EVALUATE, "set", "--only", "asked-once"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return model.requests[0].last, table


def test_a_bug_fix_shows_half_of_its_cases_and_is_scored_on_all(user):
    lucky = f"{FENCE}\ndef square(n):\n    return 5 * n - 6\n{FENCE}"
    prompt, table = bare_model_fixes_square(user, lucky)
    assert "square(2) == 4" in prompt and "square(3) == 9" in prompt and "square(4)" not in prompt
    assert "| asked-once | 0/1" in table


def test_a_bare_model_that_quotes_the_bug_first_is_scored_on_its_correction(user):
    blocks = ["def square(n):\n    return n + n", "def square(n):\n    return n * n", "print(square(3))"]
    reply = "\n\nAnd so:\n\n".join(f"{FENCE}python\n{code}\n{FENCE}" for code in blocks)
    _, table = bare_model_fixes_square(user, reply)
    assert "| asked-once | 1/1" in table
