"""The Interpreter: what a request asks for, and where."""

import pytest

from cli_engineer.stages.interpreter import Interpreter


@pytest.mark.parametrize(
    ("request_", "kind", "in_place"),
    [
        ("build a calculator", "create", False),
        ("Please write a CSV parser, with tests", "create", False),
        ("build a new project with its own calc.py", "create", False),
        ("fix the date parsing", "fix", True),
        ("make the unit tests pass", "fix", True),
        ("A test fails in the parser", "fix", True),
        ("A customer gets no receipt. Please fix that.", "fix", True),
        ("add a review form", "change", True),
        ("write a logger for this project", "create", True),
        ("implement mul in calc.py", "create", True),
        ("write tests for the parser", "test", True),
        ("rename add to plus", "refactor", True),
        ("why is it slow?", "ask", True),
        ("eine Aufgabenliste bitte", "create", False),
    ],
)
def test_the_interpreter_tells_this_project_from_a_new_one(user, request_, kind, in_place):
    user.has({"src/calc.py": "x = 1\n"}, git=True)
    task = Interpreter(user.cwd).interpret(request_)
    assert (task.description, task.kind, task.workspace) == (request_, kind, user.cwd if in_place else None)
    assert task.may_write("anything.py")


@pytest.mark.parametrize(
    ("request_", "in_place"),
    [
        ("Fix the crash when the user creates a new project", True),
        ("Set up a new project for a to-do app", False),
        ("New app from scratch: a bug tracker", False),
        ("Rewrite calc.py from scratch", True),
        ("Build a to-do app that imports existing CSV files", False),
    ],
)
def test_a_phrase_in_passing_does_not_decide_where(user, request_, in_place):
    user.has({"calc.py": ""}, git=True)
    assert (Interpreter(user.cwd).interpret(request_).workspace == user.cwd) == in_place


def test_from_a_subfolder_the_project_is_the_marked_folder_above(user):
    user.has({"pyproject.toml": "", "src/pkg/m.py": ""}, git=True)
    assert Interpreter(user.cwd / "src/pkg").interpret("fix m.py").workspace == user.cwd
