"""A tool call that arrives as text is carried out or sent back, and is never the answer."""

import pytest
from support.replies import FENCE, ONE, block, plan, step

AS_JSON = '{"name": "read_file", "arguments": {"path": "note.txt"}}'
QUESTION = plan(step("1", category="analysis", description="Answer."))


@pytest.mark.parametrize(
    ("written", "told"),
    [
        (AS_JSON, "It is Tuesday."),
        (f"{FENCE}json\n{AS_JSON}\n{FENCE}", "It is Tuesday."),
        (f"Let me look.\n<tool_call>\n{AS_JSON}\n</tool_call>", "It is Tuesday."),
        (f"[TOOL_CALLS] [{AS_JSON}]", "It is Tuesday."),
        ("<function=read_file>\n<parameter=path>\nnote.txt\n</parameter>\n</function>", "It is Tuesday."),
        ('<tool_call>{"name": "read_file", "arguments": {"path": ', "could not be read"),
    ],
)
def test_it_is_carried_out_or_sent_back(user, written, told):
    user.has({"note.txt": "It is Tuesday.\n"})
    model = user.script(planner=QUESTION, executor=[written, "Tuesday, it says."])
    summary = user.asks("what day is it?").json["summary"]
    assert told in model.asked("executor")[1].last
    assert "Tuesday, it says." in summary and "read_file" not in summary


def test_a_call_that_is_only_shown_is_left_alone(user):
    content = f'SAMPLE = """<tool_call>{AS_JSON}</tool_call>"""\n'
    model = user.script(planner=ONE, executor=block("a.py", content) + "It parses `<tool_call>` tags.")
    assert user.builds().file("a.py").read_text() == content and len(model.asked("executor")) == 1
