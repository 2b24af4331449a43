"""`--stream-json`."""

import json
import threading

from support.replies import ONE, WHOLE
from support.service import error
from support.user import journal


def streamed(out):
    return [json.loads(line) for line in out.out.splitlines()]


def test_the_stream_is_the_journal_with_the_replies_as_they_arrive(user):
    user.script(planner=ONE, executor=WHOLE)
    events = streamed(user.types("build a thing", "--new", "--stream-json"))
    recorded = journal(next(user.cwd.glob("artifacts/2*")))
    assert [event for event in events[:-1] if event["type"] != "text_streamed"] == recorded[:-1]
    assert (events[-1]["type"], events[-1]["result"]) == ("task_completed", recorded[-1]["result"])
    assert WHOLE in "".join(event["text"] for event in events if event["type"] == "text_streamed")


def test_an_event_is_printed_before_the_run_goes_on(user):
    plan_was_seen = threading.Event()
    user.script(planner=ONE, executor=lambda request: WHOLE if plan_was_seen.wait(60) else error(401))
    with user.spawns("build a thing", "--new", "--stream-json") as process:
        for line in process.stdout:
            if json.loads(line)["type"] == "plan_created":
                plan_was_seen.set()
    assert process.returncode == 0


def test_every_ending_is_the_last_line(user):
    user.script(planner=ONE, executor=[error(401), WHOLE])
    commands = [("build a thing", "--new"), ("resume",), ("resume",), ("plan", "build another", "--new")]
    endings = [streamed(user.types(*words, "--stream-json"))[-1]["result"]["status"] for words in commands]
    assert endings == ["failed", "ready", "ready", "planned"]


def test_it_cannot_share_standard_output(user):
    out = user.builds("--stream-json")
    assert (out.code, user.service.requests) == (2, []) and "not both" in out.err
