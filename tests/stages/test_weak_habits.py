"""A small model on the standard stages. The habits are those that SmolLM3-3B showed there."""

import pytest
from support.replies import APPROVE, BAD, FIX, GOOD, TEST, hunks, writing

PLAN = writing("calc.py")
EDIT = '{"name": "edit_file", "arguments": {"path": "calc.py", "old": "a - b", "new": "a + b", "replace_all": False}}'


@pytest.fixture
def fixes(user, llama):
    """Takes the replies from the plan up to the review."""
    user.has({"calc.py": BAD, "test_calc.py": TEST})
    user.sets(CLI_ENGINEER_PROFILE="standard")
    user.service.pages["/props"]["chat_template_caps"] = {"supports_tools": True, "supports_tool_calls": False}

    def run(*replies):
        llama(*replies, APPROVE)
        return user.asks("fix add", "--max-iterations", "1")

    return run


@pytest.mark.parametrize("call", [f"<tool_call>\n{EDIT}\n</tool_call>", f"# Response\n{EDIT}\nThat mends it."])
def test_its_own_template_shows_the_tools_and_its_calls_stay_text(fixes, service, call):
    assert fixes(PLAN, call, "Done.").verdict == (0, True)
    after_the_call = service.requests[2].body
    assert after_the_call["tools"] and after_the_call["messages"][2] == {"role": "assistant", "content": call}


def test_it_is_stopped_before_it_makes_up_the_result_of_a_call(fixes):
    out = fixes(PLAN, f"First this.\n\n{EDIT}\n\nNow the tests pass.", "Done.")
    assert out.verdict == (0, True) and "tests pass" not in out.events("api_call_completed")[1]["reply"]["text"]


def test_a_line_of_json_that_names_no_tool_is_no_call(fixes, service):
    assert fixes(PLAN, FIX + '{"name": "add", "arguments": [2, 2]}').verdict == (0, True) and len(service.requests) == 3


def test_a_step_does_not_see_its_plan_as_json_and_is_stopped_at_our_own_headings(fixes, service):
    assert fixes(PLAN, "# Step 1", FIX).verdict == (0, True)
    step, again = service.requests[1:3]
    assert step.turn == 1 and "\n# Your step:" in step.body["stop"]
    assert step.last.endswith("edit_file or write_file.") and "NO CHANGE" not in again.last


@pytest.mark.parametrize(
    "reply",
    [
        f'<file path="calc.py">\n{GOOD}</file>',
        f'<file path="calc.py" action="edit">\n{hunks((BAD.strip(), GOOD.strip()))}</file>',
    ],
)
def test_a_file_that_comes_back_changed_in_the_tag_that_it_was_shown_in_lands(fixes, reply):
    assert fixes(PLAN, reply).verdict == (0, True)


@pytest.mark.parametrize(
    "reply",
    [
        f'<file path="calc.py">\n{BAD}</file>',
        '<file path="calc.py" lines="2-2">\n    return a + b\n</file>',
        '<file path="test_calc.py">\npass\n</file>',
    ],
    ids=["unchanged", "an excerpt", "not the step's"],
)
def test_a_file_that_is_only_quoted_does_not(fixes, reply):
    out = fixes(PLAN, reply, FIX)
    assert out.verdict == (0, True) and len(out.events("artifact_updated")) == len(out.events("feedback_given")) == 1


def test_a_plan_that_turns_a_test_green_does_not_keep_the_behaviour(fixes):
    plan = writing("calc.py", expect="same_behaviour", must_pass=["test_calc.py::test_add"])
    assert fixes(plan, FIX).verdict == (0, True)


@pytest.mark.parametrize(
    ("line", "is_cut"), [("E    where 20 == 20\n", True), ("E    where {} == 20\n", False)], ids=["a loop", "a list"]
)
def test_a_reply_that_goes_round_in_a_loop_is_cut_short(fixes, line, is_cut):
    out = fixes(PLAN, FIX + "".join(map(line.format, range(200))), *["Done."] * is_cut)
    reply = out.events("api_call_completed")[1]["reply"]
    assert out.verdict == (0, True) and reply["cut_short"] == is_cut == (len(reply["text"]) < 1000)
