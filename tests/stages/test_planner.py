"""Reading, checking and editing plans."""

import pytest
from support.replies import FENCE, ONE, WHOLE, block, call, plan, step

from cli_engineer.errors import Refusal
from cli_engineer.stages.planner.planner import parse_plan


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


def test_the_planner_starts_from_a_ranked_outline_and_the_projects_rules(user):
    filler = {f"pkg/m{n}.py": f"def helper_{n}():\n\treturn {n}\n" for n in range(1500)}
    user.has({**filler, "pkg/z.py": "def parse_invoice(text):\n\treturn None\n", "AGENTS.md": "Never guess.\n"})
    model = user.script(planner=[call("read_file", path="pkg/z.py"), ONE], executor=WHOLE)
    assert user.types("fix parse_invoice, it returns None").code == 0
    first, second = model.asked("planner")
    assert "(1501)\npkg/z.py\n  1: def parse_invoice(text)" in first.text and first.tokens < 8000
    assert "edit_file" not in first.text and "2| \treturn None" in second.last
    for role in ("planner", "executor", "reviewer"):
        assert "Never guess." in model.asked(role)[0].text and "indents with tabs" in model.asked(role)[0].text


def test_an_invalid_plan_goes_back_a_bounded_number_of_times(user):
    cyclic = plan(step("1", "a.py", after=["1"]))
    model = user.script(planner=cyclic, executor=WHOLE)
    assert user.builds().code == 1 and len(model.requests) == 4 and "cycle" in model.requests[1].last
    user.script(planner=ONE, executor=WHOLE)
    assert user.types("resume").code == 0


def test_a_plan_can_be_printed_edited_and_run(user):
    model = user.script(planner=ONE, executor=block("b.py", ""))
    assert "why: Needed." in user.types("plan", "build a module").out
    [path] = user.cwd.glob("artifacts/*/plan.json")
    saved = path.read_text()
    path.write_text(saved.replace('"files"', '"fils"'))
    refused = user.types("run", "--plan", path)
    assert refused.code == 2 and "steps[0].fils" in refused.err
    path.write_bytes(saved.replace("a.py", "b.py").replace("\n", "\r\n").encode("utf-16"))
    assert user.types("run", "--plan", path, "--json").json["files"] == ["b.py"] and len(model.asked("planner")) == 1
