"""Chats, and requests that follow up a run."""

import io
import json
import os
import subprocess
import sys
import time

import pytest
from support.replies import APPROVE, BAD, FIX, GOOD, ONE, TEST, WHOLE, block, call, command, edit, writing
from support.service import Reply, error
from support.user import until

import cli_engineer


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
    assert "+++ a.py\n@@ -0,0 +1 @@\n+x = 2" in out.out and "5 calls" in out.out and "Put back a.py" in out.out
    assert [path.read_text() for path in user.cwd.glob("artifacts/*/files/*")] == ["x = 1\n"]


def test_chat_picks_up_the_latest_run_and_keeps_other_projects_apart(user, chats):
    user.script(planner=ONE, executor=WHOLE)
    built = user.builds()
    model = user.script(executor=[call("list_files"), "One file."])
    out = chats("what is there?", "/undo", "/undo")
    assert built.json["workspace"] in out.err and "Removed a.py.\nThere is nothing left to undo" in out.out
    assert "build a small thing" in model.requests[0].text and model.requests[1].last.endswith("a.py")
    user.has({"other/b.py": ""})
    model = user.script(executor="Another.")
    assert "has no change" in chats("and here?", "/diff", words=["-w", "other"]).err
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


@pytest.fixture
def project(user):
    user.has({"calc.py": BAD, "test_calc.py": TEST, "pyproject.toml": ""}, git=True)
    return user


def test_a_question_is_answered_by_running_a_test_and_leaves_no_run_behind(project, chats):
    model = project.script(executor=[command("pytest -q"), "It subtracts."])
    out = chats("why does the test fail?")
    assert "assert 0 == 4" in model.requests[1].last and "$ pytest -q" in out.out and "It subtracts." in out.out
    assert os.listdir(project.cwd / "artifacts") == ["chat"]


@pytest.mark.parametrize(
    "replies",
    [
        [f"{FIX}It adds."],
        [call("search", pattern="def add"), f"{FIX}It adds."],
        [call("edit_file", path="calc.py", old="a - b", new="a + b"), "It adds."],
        [command("sed -i s/-/+/ calc.py"), "It adds."],
    ],
)
def test_a_one_line_change_takes_two_calls_at_most_and_is_kept_like_a_runs(project, chats, replies):
    model = project.script(executor=replies)
    out = chats("make add in calc.py add")
    assert project.reads("calc.py") == GOOD and len(model.requests) == len(replies) and BAD in model.requests[0].last
    assert "+    return a + b" in out.out and "Not verified" in out.out

    [listed] = project.types("runs", "--json").json
    manifest = json.loads(project.reads(f"artifacts/{listed['name']}/manifest.json"))
    assert (listed["status"], listed["verified"], listed["usage"]["calls"]) == ("edited", False, len(replies))
    assert [artifact["path"] for artifact in manifest["artifacts"]] == ["calc.py"]
    assert [project.types(name).code for name in ("show", "report", "resume", "replay", "undo")] == [0, 0, 2, 2, 0]
    assert project.reads("calc.py") == BAD


def test_an_edit_is_refused_as_a_steps_would_be(project, chats):
    project.has({".env": "KEY=abcdefgh12345678\n"})
    bad = [block("test_calc.py", "pass\n"), edit("calc.py", ("    return a - b", "    return (")), block(".env", "")]
    model = project.script(executor=["".join(bad), "I could not."])
    chats("break things")
    assert model.requests[1].last.count("was not written") == 3 and project.git("diff") == ""
    assert os.listdir(project.cwd / "artifacts") == ["chat"]


def test_verify_proves_all_the_chats_edits_together_and_none_of_the_users(project, chats):
    wrong = edit("calc.py", ("    return a - b", "    return a * b + 1"))
    project.has({"notes.py": "mine = 1\n"})
    model = project.script(executor=[wrong, edit("calc.py", ("    return a * b + 1", "    return a + b")), "Good."])
    out = chats("fix it", "/verify", "again", "/verify", "/diff", "well?")
    before, after = out.out.split("Judging 1 changed file")[1:]
    assert (
        "Ready, verified." not in before
        and "Ready, verified." in after
        and "-    return a - b\n+    return a + b" in after
    )
    assert "Ready, verified." in model.requests[-1].last and len(model.requests) == 3


def test_what_has_been_committed_is_no_longer_the_chats_change(project, chats):
    project.script(executor=[FIX, block("b.py", "b = 1\n")])
    chats("fix it")
    project.git("commit", "-qam", "fix", env=os.environ | {"GIT_COMMITTER_DATE": f"{int(time.time()) + 5} +0000"})
    assert "+++ calc.py" not in (shown := chats("add b", "/diff").out) and "+++ b.py" in shown


def test_undo_goes_back_through_edits_and_runs_even_after_a_restart(project, chats):
    project.script(planner=ONE, executor=[FIX, call("start_run", request="build a module"), WHOLE, "Built.", "Yes."])
    chats("fix it", "add a module")
    assert (project.reads("calc.py"), project.reads("a.py")) == (GOOD, "x = 1\n")
    out = chats("/undo", "/undo", "/undo", "is it gone?")
    assert project.git("status", "--short") == "" and "nothing left to undo" in out.out
    assert 'undid the work on "fix it"' in project.service.requests[-1].text


def test_undo_stops_at_the_users_own_work_unless_it_is_forced(project, chats):
    project.script(executor=FIX)
    chats("fix it")
    project.has({"calc.py": GOOD + "mine = 1\n"})
    assert "someone else's changes" in chats("/undo").err and "mine" in project.reads("calc.py")
    assert "set-aside" in chats("/undo --force").out and project.reads("calc.py") == BAD


def test_an_edit_that_a_kill_cut_off_can_be_undone(project, chats):
    project.script(executor=Reply(FIX, [("run_command", {"command": "sleep 5"})]))
    with project.spawns("chat", stdin=subprocess.PIPE) as process:
        print("fix it", file=process.stdin, flush=True)
        until(lambda: project.reads("calc.py") == GOOD)
        process.kill()
    assert "Put back calc.py" in chats("/undo").out and project.reads("calc.py") == BAD


def test_a_run_gets_what_the_chat_has_learnt_and_edits_can_surround_it(project, chats):
    looks = Reply(calls=[("read_file", {"path": "calc.py"}), ("run_command", {"command": "echo 6*7 | tr 6 9"})])
    starts = Reply(block("b.py", "b = 1\n"), [("start_run", {"request": "mend the sum"})])
    model = project.script(planner=writing("calc.py"), executor=[looks, starts, FIX, block("c.py", "c = 1\n")])
    out = chats("mend it")
    assert all(learnt in model.asked("planner")[0].text for learnt in ("User: mend it", "9*7", BAD))
    assert "Ready, verified." in model.requests[-1].last and "Ready, verified." in out.out
    runs = project.types("runs", "--json").json
    assert sorted(run["files"] for run in runs) == [["b.py"], ["c.py"], ["calc.py"]]


def test_a_stopped_run_goes_on_with_a_change_of_course_and_is_not_planned_again(project):
    steering = cli_engineer.Steering()
    resumes = call("start_run", request="call it y", resume=True)
    replies = [call("start_run", request="add a.py"), resumes, block("a.py", "y = 1\n"), "Done."]
    model = project.script(planner=ONE, executor=replies)
    stop = lambda event: event.type == "plan_created" and steering.cancel()  # noqa: E731
    with cli_engineer.open_chat(steering=steering, on_event=stop, check=["true"]) as chat:
        with pytest.raises(cli_engineer.EngineerError, match="Stopped"):
            chat.say("add a module")
        assert chat.say("go on, but call it y") == "Done." and chat.usage.calls == len(model.requests) == 6
    assert "can be resumed" in model.asked("executor")[1].text and "call it y" in model.asked("reviewer")[0].text


def test_a_run_is_resumed_with_the_chats_own_flags(project, chats):
    project.script(planner=ONE, executor=error(401))
    assert project.asks("add a.py").code == 3
    resumes = call("start_run", request="", resume=True)
    model = project.script(executor=[resumes, WHOLE, "Done."], stricter=APPROVE)
    chats("go on", words=["--reviewer-model", "stricter"])
    assert len(model.asked("stricter")) == 1 and not model.asked("reviewer")


def test_a_missing_extra_is_named_before_any_call(project, chats, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http", None)
    project.sets(CLI_ENGINEER_OTEL_ENDPOINT=project.service.url)
    model = project.script(executor=FIX)
    out = chats("fix it")
    assert out.code == 2 and "`otel` extra" in out.err and not model.requests


def test_renaming_an_ignored_file_is_told_and_can_be_undone(project, chats):
    project.has({".gitignore": "*.local\n", "mine.local": "kept\n"})
    project.script(executor=[command("mv mine.local other.local"), "Done."])
    assert "other.local" in chats("rename it").out.partition("Done.")[2]
    chats("/undo")
    assert project.reads("mine.local") == "kept\n"


def test_a_conversation_is_carried_on_and_is_told_only_what_is_new(project):
    model = project.script(executor="Seen.")
    with cli_engineer.open_chat() as chat:
        chat.say("look at @calc.py")
        chat.say("and at @calc.py again")
        project.has({"calc.py": GOOD})
        chat.say("and now?")
    first, second, third = model.requests
    assert third.text.startswith(second.text) and second.text.startswith(first.text) and second.text.count(BAD) == 1
    assert "# Changed since you saw them\ncalc.py" in third.last


def test_a_very_long_chat_goes_on(user):
    model = user.script(executor="Yes.")
    with cli_engineer.open_chat() as chat:
        assert {chat.say(f"{number}?") for number in range(120)} == {"Yes."}
    assert model.requests[-1].turn == 120


def test_the_users_own_command_is_shown_and_told_to_the_model_without_secrets(project, chats):
    project.has({".env": "SHOP_KEY=abcdefgh12345678\n"})
    model = project.script(executor="Seen.")
    out = chats("!cat .env; git branch mine; exit 3", "well?")
    assert "abcdefgh12345678\n[exit code 3]" in out.out and "mine" in project.git("branch")
    assert "[exit code 3]" in model.requests[0].last and "abcdefgh" not in model.requests[0].text
    assert "abcdefgh" not in project.reads("artifacts/chat/events.jsonl")


@pytest.mark.parametrize(
    "line, advice",
    [
        ("/verfy", "Did you mean /verify?"),
        ("/new idea: make it blue", "takes nothing after it"),
        ("/effort lots", "none, low, medium"),
        ("/clear", "Did you mean /new?"),
        ("/model the big one", "has no spaces"),
        ("see @calc.py:50-60", "go from 1 to 2"),
        ("/model anthropic:claude", "needs a key"),
        ("/verify", "has no change"),
        ("!", "Put a command"),
        ("see @src/calc.py", "Did you mean @calc.py?"),
        ("see @.env", "may hold secrets"),
        ("the service fails", "OPENAI_API_KEY"),
    ],
)
def test_what_goes_wrong_ends_the_turn_and_not_the_chat(project, chats, line, advice):
    project.has({".env": "A=1\n"})
    project.script(executor=lambda request: error(401) if request.last.endswith("fails") else "Still here.")
    out = chats(line, "hello")
    assert out.code == 0 and advice in out.err and out.out.endswith("Still here.\n")
    assert "cli-engineer resume" not in out.err


@pytest.mark.parametrize("line", ["/etc/hosts is wrong", "use @app.route and @types/node", "mail a@b.py", "`@x.py`"])
def test_a_message_that_only_looks_like_a_command_or_a_file_is_sent(project, chats, line):
    model = project.script(executor="Fine.")
    chats(line)
    assert model.requests[0].last.endswith(line)


def test_the_model_and_the_effort_can_be_changed_and_the_conversation_compacted(project, chats):
    model = project.script(executor="Noted.", other="Teal.", summary="They like teal.")
    out = chats("I like teal", "/model other", "/effort low", "which?", "/compact", "and?", "/help")
    _, second, _, last = model.requests
    assert (second.model, second.body["reasoning_effort"]) == ("other", "low") and "I like teal" in second.text
    assert "They like teal." in last.text and "I like teal" not in last.text and "/verify [refactor]" in out.out


def test_the_home_folder_is_never_edited(user, chats):
    user.sets(HOME=str(user.cwd))
    model = user.script(executor=[WHOLE, "I cannot."])
    chats("write a.py")
    assert "no project" in model.requests[1].last and not (user.cwd / "a.py").exists()


def test_a_range_that_runs_past_the_end_shows_what_there_is(project, chats):
    model = project.script(executor="Seen.")
    assert "Seen." in chats("see @calc.py:2-60").out and "return a" in model.requests[0].last


def test_a_forced_undo_finishes_the_undo_before_it(user, chats):
    user.has({"notes.txt": "mine\n"}, git=True)
    check = "grep -q 'x = 1' a.py && echo checked > notes.txt"
    earlier_edit = block("b.py", "y = 1\n")
    user.script(
        planner=ONE, executor=[earlier_edit, call("start_run", request="add a.py", new_project=False), WHOLE, "Built."]
    )
    out = chats("make b.py", "now a.py", "/undo", "/undo --force", words=("-w", ".", "--check", check))
    assert "Left alone" in out.out and (user.reads("notes.txt"), user.reads("b.py")) == ("mine\n", "y = 1\n")


def test_a_run_about_a_chat_is_found_by_that_word(user, chats):
    user.script(planner=ONE, executor=WHOLE)
    name = user.types("build a chat server", "--json").run_dir.name
    chats("/cost")
    assert user.types("show", "chat", "--json").json["name"] == name
