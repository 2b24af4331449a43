"""Input that no parser expects gives a plain message and no traceback."""

import pytest
from support.replies import ONE, WHOLE
from support.service import Reply

DEEP = "[" * 5000 + "]" * 5000


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["run", "--plan"], f'{{"steps": {DEEP}}}'),
        (["batch"], f'{{"id": "a", "request": {DEEP}}}'),
        (["runs", "--config"], f"[cli-engineer]\ncheck = {DEEP}"),
    ],
    ids=["plan", "tasks", "settings"],
)
def test_a_deeply_nested_file_is_a_usage_error(user, words, text):
    user.has({"input": text})
    out = user.types(*words, "input")
    assert out.code == 2 and "nested too deeply" in out.err


@pytest.mark.parametrize("steps", [DEEP, DEEP.replace("[]", "[,]")], ids=["well-formed", "needs-repair"])
def test_a_deeply_nested_reply_is_sent_back(user, steps):
    model = user.script(planner=[f'{{"steps": {steps}}}', ONE], executor=WHOLE)
    assert user.builds().code == 0 and len(model.asked("planner")) == 2


def test_deeply_nested_arguments_are_sent_back(user):
    piece = {"index": 0, "id": "c", "function": {"name": "read_file", "arguments": f'{{"path": {DEEP}}}'}}
    chunk = {"choices": [{"delta": {"tool_calls": [piece]}, "finish_reason": "tool_calls"}]}
    model = user.script(planner=ONE, executor=[Reply(events=[chunk]), WHOLE])
    assert user.builds().code == 0 and "not valid JSON" in model.asked("executor")[1].last


@pytest.mark.parametrize(
    "chunk",
    [
        {"choices": ["text"]},
        {"choices": [{"delta": {"content": 7}}]},
        {"choices": [{"delta": {"tool_calls": [None]}}]},
        {"choices": [], "usage": {"prompt_tokens": "many"}},
    ],
)
def test_a_malformed_chunk_is_a_fault_of_the_service(user, chunk):
    user.script(planner=[Reply(events=[chunk]), ONE], executor=WHOLE)
    out = user.builds()
    assert out.code == 0 and "malformed reply" in out.events("api_call_retried")[0]["reason"]
