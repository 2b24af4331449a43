"""Each role's whole prompt, kept as the model reads it. With UPDATE_PROMPTS=1, the test rewrites the snapshots."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from support.replies import APPROVE, BAD, FIX, TEST, block, edit, plan, step, writing

SNAPSHOTS = Path(__file__).with_name("prompts")
UPDATES = bool(os.environ.get("UPDATE_PROMPTS"))
PROJECT = {"calc.py": BAD, "test_calc.py": TEST.replace("2, 2", "1, 3"), "AGENTS.md": "Use no dependencies.\n"}
PLAN = plan(
    step("1", "calc.py", category="code_modification", description="Make add() add."),
    must_pass=["test_calc.py::test_add"],
    requirements=[{"id": "R1", "text": "add() gives the sum."}],
)
WRONG = edit("calc.py", ("    return a - b", "    return a * b"))
RIGHT = FIX.replace("a - b", "a * b") + "It multiplied. Now it adds."
MOST_CHARACTERS_FOR_ONE_FILE = 16_000


def as_read(request):
    """Without what differs from machine to machine."""
    tools = [json.dumps(tool["function"]) for tool in request.body.get("tools", ())]
    messages = [f"[{message['role']}]\n{message['content']}" for message in request.body["messages"]]
    text = "\n\n".join(["\n".join(["[tools]", *tools]), *messages]).replace(sys.executable, "python")
    text = re.sub(r"(Strength  ).*", r"\1[as many breaks as there was time for]", text)
    return re.sub(r" in [\d.]+s", "", text) + "\n"


def assert_matches_its_snapshot(name, request):
    snapshot = SNAPSHOTS / f"{name}.txt"
    if UPDATES:
        snapshot.write_text(as_read(request))
    assert as_read(request) == snapshot.read_text()


def test_each_role_with_a_model_of_its_own(user):
    user.has(PROJECT, git=True)
    model = user.script(summary='{"place": "here", "kind": "fix"}', planner=PLAN, executor=[WRONG, RIGHT])
    assert user.types("Sums come out wrong.").code == 0
    for name, role in [("placing", "summary"), ("planner",) * 2, ("step_and_repair", "executor"), ("reviewer",) * 2]:
        assert_matches_its_snapshot(name, model.asked(role)[-1])


def test_one_model_that_plans_and_writes(user):
    user.has(PROJECT, git=True)
    user.sets(CLI_ENGINEER_PLANNER_MODEL=None)
    model = user.script(executor=[PLAN, FIX])
    assert user.asks("Fix the sums.").code == 0
    assert_matches_its_snapshot("plan_and_step", model.asked("executor")[-1])


def test_an_audit(user):
    user.has(PROJECT, git=True)
    model = user.script(executor=block("security_report.md", "Nothing found.\n"))
    user.types("security")
    assert_matches_its_snapshot("audit", model.asked("executor")[0])


@pytest.mark.parametrize("planner", ["planner", "executor"])
def test_a_one_file_job_sends_little(user, planner):
    user.sets(CLI_ENGINEER_PLANNER_MODEL=planner)
    replies = iter([writing("hello.py"), block("hello.py", 'print("Hello")\n')])
    model = user.script(**dict.fromkeys([planner, "executor"], lambda request: next(replies)), reviewer=APPROVE)
    assert user.builds().code == 0
    sent = sum(len(json.dumps([request.body.get("tools"), request.body["messages"]])) for request in model.requests)
    assert sent <= MOST_CHARACTERS_FOR_ONE_FILE
