"""The Interpreter, the readers of plans and reviews, and the EventBus, each on its own."""

import pytest
from support.replies import APPROVE, FENCE, plan, reject, step

from cli_engineer.core.bus import EventBus
from cli_engineer.core.secrets import Secrets
from cli_engineer.errors import Refusal, StorageError
from cli_engineer.stages.interpreter import Interpreter
from cli_engineer.stages.planner.planner import parse_plan
from cli_engineer.stages.reviewer.reviewer import parse_review
from cli_engineer.verify.examples import examples


@pytest.mark.parametrize(
    ("request_", "kind", "in_place"),
    [
        ("build a calculator", "create", False),
        ("Please write a CSV parser, with tests", "create", False),
        ("build a new project with its own calc.py", "create", False),
        ("fix the date parsing", "fix", True),
        ("make the unit tests pass", "fix", True),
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


@pytest.mark.parametrize(
    "reply",
    [
        f'Plan for {{app}}:\n{FENCE}json\n{{"steps": [{{"description": "write a.py", "files": ["a.py"]}},]}}'
        f"\n{FENCE}\nMore?",
        '<think>{"steps": []}</think>'
        '[{"id": 1, "category": "CodeGeneration", "description": "write a.py", "file": "./a.py"}]',
        "{'plan': {'steps': [{'title': 'write a.py', 'type': 'implement', 'files': ['a.py'], 'depends_on': null}]}}",
        'See [1] and a stray { here. {"steps": [{"description": "write a.py", "files": "a.py", "extra": 1}]}',
    ],
)
def test_a_plan_is_read_however_it_is_wrapped(reply):
    [only] = parse_plan(reply).steps
    assert (only.id, only.category, only.description, only.files) == ("1", "code_generation", "write a.py", ("a.py",))


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (plan(step("1", "a", after=["2"]), step("2", "b", after=["1"])), "cycle"),
        (plan(step("1", "a", after=["9"])), "unknown step '9'"),
        (plan(step("1", "a"), step("1", "b")), "used twice"),
        (plan(step("1", "a", category="dancing")), r"steps\[0\].category"),
        (plan(step("1", "a"), step("2", "b"))[:-40], "no JSON object"),
    ],
)
def test_an_invalid_plan_is_refused_with_the_reason(reply, told):
    with pytest.raises(Refusal, match=told):
        parse_plan(reply)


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


def test_a_subscriber_that_raises_does_not_stop_the_others(caplog):
    bus, heard = EventBus(secrets=Secrets(["dummy-4711-dummy"])), []
    bus.subscribe(lambda event: 1 / 0)
    bus.subscribe(lambda event: heard.append((event.span, event.parent, event.message)))
    bus.span().child("step", "a/b").notice("key dummy-4711-dummy")
    assert heard == [("run/step:a%2Fb", "run", Secrets(["dummy-4711-dummy"]).mask("key dummy-4711-dummy"))]
    assert "ZeroDivisionError" in caplog.text and "4711" not in heard[0][2]


def test_nobody_hears_of_an_event_that_the_journal_could_not_take():
    def full(event):
        raise StorageError("full")

    bus, heard = EventBus(full), []
    bus.subscribe(heard.append)
    with pytest.raises(StorageError):
        bus.span().notice("x")
    assert not heard
