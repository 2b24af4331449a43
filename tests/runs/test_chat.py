"""Chats, and requests that follow up a run."""

import io
import sys

import pytest
from support.replies import ONE, WHOLE, call, edit


@pytest.fixture
def chats(user, monkeypatch):
    def chat(*lines, words=()):
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(lines)))
        return user.types("chat", *words)

    return chat


def test_a_follow_up_continues_the_project_with_the_conversation_even_after_a_restart(user, chats):
    user.script(planner=ONE, executor=[call("start_run", request="build an exporter"), WHOLE, "Built."])
    assert "Built." in chats("I need a CSV exporter").out
    model = user.script(
        planner=ONE, executor=[call("start_run", request="make it JSON"), edit("a.py", ("x = 1", "x = 2")), "Changed."]
    )
    out = chats("actually, make it JSON", "/diff", "/cost", "/undo", "/exit", "never read")
    assert all("I need a CSV exporter" in request.text for request in model.requests) and len(model.requests) == 5
    assert "+x = 2" in out.out and "5 calls" in out.out and "Put back a.py" in out.out
    assert [path.read_text() for path in user.cwd.glob("artifacts/*/files/*")] == ["x = 1\n"]


def test_chat_picks_up_the_latest_run_and_keeps_other_projects_apart(user, chats):
    user.script(planner=ONE, executor=WHOLE)
    built = user.builds()
    model = user.script(executor=[call("list_files"), "One file."])
    out = chats("what is there?", "/undo", "/undo")
    assert built.json["workspace"] in out.err and "Put back a.py.\nThe latest run has been undone" in out.out
    assert "build a small thing" in model.requests[0].text and model.requests[1].last.endswith("a.py")
    user.has({"other/b.py": ""})
    model = user.script(executor="Another.")
    assert "not started a run" in chats("and here?", "/diff", words=["-w", "other"]).out
    assert "what is there?" not in model.requests[0].text


def test_a_long_chat_is_compressed(user, chats):
    model = user.script(executor="Noted.", summary="They like teal.")
    chats(*(f"message {n} " + "word " * 200 for n in range(12)), words=["--context-window", "4000"])
    assert "They like teal." in model.requests[-1].text and "message 10" in model.requests[-1].text
    assert max(request.tokens for request in model.requests) < 3000


def test_continue_does_the_same_from_a_script(user):
    user.script(planner=ONE, executor=WHOLE)
    first = user.builds()
    model = user.script(planner=ONE, executor=edit("a.py", ("x = 1", "x = 2")))
    second = user.types("run", "--continue", first.run_dir.name, "make it two", "--json")
    assert second.file("a.py") == first.file("a.py") and first.file("a.py").read_text() == "x = 2\n"
    assert all("build a small thing" in request.text for request in model.requests)
