"""The public API and the examples."""

import runpy
import sqlite3
from datetime import date, timedelta
from pathlib import Path

import pytest
from support.replies import APPROVE, ONE, WHOLE, block, call, reject, writing

import cli_engineer

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_bad_input_to_the_library_is_a_usage_error(user):
    with pytest.raises(cli_engineer.UsageError, match="max_iterations"):
        cli_engineer.run("build it", max_iteration=2)


@pytest.fixture
def example(user, capfdbinary):
    def run(name):
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capfdbinary.readouterr().out.decode()

    return run


def test_the_subscriber_example(user, example):
    user.script(planner=ONE, executor=WHOLE)
    assert "new file: a.py" in example("subscriber")


def test_the_chain_example(user, example):
    model = user.script(executor=["RAM is 16 GB.", block("specs.json", '{"memory": "16 GB"}\n')])
    out = example("chain")
    assert (
        "RAM is 16 GB." in model.asked("executor")[1].text
        and '"memory"' in out
        and "run/iteration:1/step:json/turn:1/call" in out
    )


def test_the_refine_example(user, example):
    quick = "def fib(n):\n    a, b = 0, 1\n    for _ in range(n):\n        a, b = b, a + b\n    return a\n"
    naive = "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
    user.script(
        planner=writing("fib.py"),
        executor=[block("fib.py", naive), block("fib.py", quick)],
        reviewer=[reject("exponential"), APPROVE],
    )
    out = example("refine")
    assert out.index("exponential") < out.index("ready, verified") < out.index("a, b = b, a + b")


def test_the_scheduler_example(user, example):
    tomorrow = date.today() + timedelta(days=1)
    first = [
        call("appointments_on", day=f"{tomorrow}"),
        call("book", start=f"{tomorrow}T18:00", title="Dinner"),
        "Booked.",
    ]
    second = [call("delete", number=1), call("book", start=f"{tomorrow}T21:45", title="Dinner"), "Moved."]
    model = user.script(executor=first + second)
    assert "Moved." in example("scheduler")
    assert "Booked as number 1" in model.requests[3].text and f"{date.today()}" in model.requests[3].text
    assert sqlite3.connect("appointments.db").execute("select start from appointments").fetchall() == [
        (f"{tomorrow} 21:45",)
    ]


def test_the_own_reviewer_example(user, example):
    documented = 'def slugify(text):\n    """Make a slug."""\n    return text\n'
    drafts = [block("slug.py", "def slugify(text):\n    return text\n"), block("slug.py", documented)]
    model = user.script(planner=writing("slug.py"), executor=drafts)
    assert example("own_reviewer").startswith(
        "Ready, not tested. Please read the changed line. Every function is documented.\n"
    )
    assert "slug.py:1: slugify has no docstring." in model.asked("planner")[1].text


def test_the_example_without_a_model(user, example):
    assert example("without_a_model").splitlines() == [
        "updated greet.py",
        "refused broken.py",
        "--- greet.py",
        "+++ greet.py",
        "@@ -1 +1 @@",
        '-print("Helo")',
        '+print("Hello")',
        "updated greet.py",
        'back to print("Helo")',
    ]
    assert not user.service.requests


def test_the_own_stages_example(user, example):
    assert example("own_stages").startswith("Ready, verified. Tests hold the changed line. It has 2 files.\n")
    assert not user.service.requests
