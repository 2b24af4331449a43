"""`acp`, as an editor speaks to it: JSON-RPC lines on the standard streams of a real process."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support.chatgpt import MODEL
from support.replies import BAD, FIX, GOOD, ONE, TEST, WHOLE, Held, call, command
from support.service import Reply, error
from support.user import alive, until

from cli_engineer.workspace.commands.approvals import remembered_leave

pytestmark = pytest.mark.slow

NOTES_SERVER = """
from mcp.server import MCPServer
server = MCPServer("notes")
@server.tool()
def latest() -> str:
    return "buy teal paint"
server.run()
"""


class Editor:
    def __init__(self, process, project):
        self.process, self.project = process, str(project)
        self.updates, self.questions, self.choice, self.last_id = [], [], "reject_once", 0
        offer = self.asks("initialize", protocolVersion=1)["result"]
        self.capabilities, self.ways_to_sign_in = offer["agentCapabilities"], offer["authMethods"]

    def sends(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def begins(self, method, **params):
        self.last_id += 1
        self.sends(id=self.last_id, method=method, params=params)
        return self.last_id

    def awaits(self, number):
        """Every line has to be of the protocol."""
        for message in map(json.loads, self.process.stdout):
            if message.get("method") == "session/update":
                self.updates.append(message["params"]["update"])
            elif message.get("method") == "session/request_permission":
                self.answers(message)
            elif message.get("id") == number:
                return message
        raise AssertionError(self.process.stderr.read())

    def answers(self, request):
        self.questions.append(request["params"]["toolCall"])
        if self.choice is None:
            self.cancels()
            return
        [option] = [option for option in request["params"]["options"] if option["kind"] == self.choice]
        self.sends(id=request["id"], result={"outcome": {"outcome": "selected", "optionId": option["optionId"]}})

    def asks(self, method, **params):
        return self.awaits(self.begins(method, **params))

    def opens(self, *servers):
        self.session = self.asks("session/new", cwd=self.project, mcpServers=servers)["result"]["sessionId"]

    def begins_to_say(self, text, *attachments):
        return self.begins(
            "session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": text}, *attachments]
        )

    def says(self, text, *attachments):
        return self.awaits(self.begins_to_say(text, *attachments))

    def cancels(self):
        self.sends(method="session/cancel", params={"sessionId": self.session})

    def got(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    @property
    def text(self):
        return "".join(update["content"]["text"] for update in self.got("agent_message_chunk"))


@contextmanager
def editor_of(user):
    """An editor starts its agents in a folder of its own."""
    with user.spawns("acp", stdin=subprocess.PIPE, cwd=user.cwd.parent) as process:
        try:
            yield Editor(process, user.cwd)
            process.stdin.close()
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.fixture
def editor(user):
    user.has({"calc.py": BAD, "test_calc.py": TEST}, git=True)
    with editor_of(user) as editor:
        yield editor


def test_an_edit_comes_with_streamed_text_a_diff_and_a_lasting_permission(user, editor):
    commit = command("git commit --allow-empty -m note")
    model = user.script(executor=[commit, command("git commit --allow-empty -m again"), f"It now adds.\n{FIX}"])
    editor.choice = "allow_always"
    editor.opens()
    link = {"type": "resource_link", "name": "calc.py", "uri": (user.cwd / "calc.py").as_uri()}
    assert editor.says("fix", link)["result"] == {"stopReason": "end_turn"}

    first, _, edit = editor.got("tool_call")
    assert [question["toolCallId"] for question in editor.questions] == [first["toolCallId"]]
    assert edit["content"] == [{"type": "diff", "path": str(user.cwd / "calc.py"), "oldText": BAD, "newText": GOOD}]
    assert [update["status"] for update in editor.got("tool_call_update")] == ["completed"] * 2
    assert editor.text.startswith("It now adds.") and "Not verified" in editor.text and "SEARCH" not in editor.text
    assert BAD in model.requests[0].last and user.git("log", "--format=%s").split() == ["again", "note", "start"]

    editor.says("/verify")
    assert "Ready, verified." in editor.text and "verify" in str(editor.got("available_commands_update"))


def test_a_run_shows_its_plan_and_its_receipt(user, editor):
    user.script(planner=ONE, executor=[call("start_run", request="add a.py"), WHOLE, "Added."])
    editor.opens()
    editor.says("add a module")
    assert [plan["entries"][0]["status"] for plan in editor.got("plan")] == ["pending", "in_progress", "completed"]
    ended = {update["toolCallId"] for update in editor.got("tool_call_update")}
    assert all(started["toolCallId"] in ended for started in editor.got("tool_call") if started["kind"] != "edit")
    assert "Report: " in editor.text and user.reads("a.py") == "x = 1\n"


def test_cancel_ends_a_command_or_a_question_and_the_conversation_goes_on(user, editor):
    user.script(executor=[command("sleep 732.5"), command("git stash"), command("git stash"), "Left it."])
    editor.opens()
    turn = editor.begins_to_say("wait")
    until(lambda: alive("sleep.732.5"))
    editor.cancels()
    assert editor.awaits(turn)["result"] == {"stopReason": "cancelled"} and not alive("sleep.732.5")
    assert editor.got("tool_call_update")[-1]["status"] == "failed"

    editor.choice = None
    assert editor.says("stash")["result"] == {"stopReason": "cancelled"}
    editor.choice = "reject_once"
    assert editor.says("stash")["result"] == {"stopReason": "end_turn"} and "Left it." in editor.text


def test_a_prompt_during_a_turn_steers_it(user, editor):
    held = Held("One.")
    model = user.script(executor=[held, "Two."])
    editor.opens()
    editor.begins_to_say("count")
    until(held.is_reached)
    second = editor.begins_to_say("to two")
    until(lambda: "request_extended" in user.reads(f"artifacts/chat-{editor.session}/events.jsonl"))
    held.release()
    assert editor.awaits(second)["result"] == {"stopReason": "end_turn"} and "to two" in model.requests[1].last


def test_a_failure_ends_the_turn_alone(user, editor):
    user.script(executor=[error(401, "no such key"), "Back."])
    editor.opens()
    assert "OPENAI_API_KEY" in editor.says("hello")["error"]["message"]
    editor.says("/verfy")
    editor.says("hello")
    assert "Did you mean /verify?" in editor.text and "Back." in editor.text
    assert "not a folder" in editor.asks("session/new", cwd=str(user.cwd / "gone"), mcpServers=[])["error"]["message"]
    for unknown in ("0123456789ab", "../chat"):
        assert "error" in editor.asks("session/load", cwd=editor.project, sessionId=unknown, mcpServers=[])


def test_a_conversation_is_loaded_by_another_process_and_a_new_one_knows_nothing_of_it(user):
    model = user.script(executor="Noted.")
    with editor_of(user) as first:
        first.opens()
        first.says("I like teal")
    with editor_of(user) as second:
        second.session = first.session
        second.asks("session/load", cwd=second.project, sessionId=first.session, mcpServers=[])
        assert second.got("user_message_chunk")[0]["content"]["text"] == "I like teal" and second.text == "Noted."
        second.says("which colour?")
        second.opens()
        second.says("which colour?")
    assert ["I like teal" in request.text for request in model.requests] == [True, True, False]


def test_the_editors_mcp_servers_are_used_and_a_broken_one_is_only_named(user, editor):
    model = user.script(executor=[call("notes_latest"), "Paint."])
    working = {"name": "notes", "command": sys.executable, "args": ["-c", NOTES_SERVER], "env": []}
    editor.opens({"name": "broken", "command": "no-such-program", "args": [], "env": []}, working)
    editor.says("what is next?")
    assert "buy teal paint" in model.requests[1].last and "`broken` did not start" in editor.text


def test_the_files_of_a_resumed_new_project_are_shown_where_they_are(user, editor):
    starts = call("start_run", request="build a module", new_project=True)
    user.script(planner=ONE, executor=[starts, error(401), "It stopped."])
    editor.opens()
    editor.says("build a module")
    user.script(executor=[call("start_run", request="", resume=True), WHOLE, "Built."])
    editor.says("go on")
    [written] = user.cwd.glob("artifacts/*/files/a.py")
    assert [started["locations"] for started in editor.got("tool_call") if started["kind"] == "edit"] == [
        [{"path": str(written)}]
    ]


def test_the_cost_counts_the_attempts_of_a_run(user):
    prices = "".join(f"prices.{role} = {{ input = 1, output = 1 }}\n" for role in ("planner", "executor", "reviewer"))
    user.has({"README.md": "x\n", "config.toml": f"[cli-engineer]\nattempts = 2\njobs = 1\n{prices}"}, git=True)
    user.types("trust")
    user.script(planner=ONE, executor=[call("start_run", request="add a.py"), WHOLE, WHOLE, "Added."])
    with editor_of(user) as editor:
        editor.opens()
        editor.says("add a module")
        editor.says("/cost")
    spent = editor.got("usage_update")[-1]["cost"]["amount"]
    assert "8 calls" in editor.text and f"${spent:.4f}" in editor.text.rpartition("8 calls")[2]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_stops_the_turn_and_undo_then_takes_back_that_turn(user, number):
    user.has({"calc.py": BAD, "m.py": "x = 0\n"}, git=True)
    late = Held(call("edit_file", path="m.py", old="x = 1", new="x = 2"))
    user.script(executor=[FIX, call("edit_file", path="m.py", old="x = 0", new="x = 1"), late])
    with user.spawns("acp", stdin=subprocess.PIPE) as process:
        first = Editor(process, user.cwd)
        first.opens()
        first.says("fix calc.py")
        first.begins_to_say("change m.py")
        until(late.is_reached)
        process.send_signal(number)
        assert process.wait(30) in (130, -signal.SIGKILL)
    late.release()
    with editor_of(user) as second:
        second.session = first.session
        second.asks("session/load", cwd=second.project, sessionId=first.session, mcpServers=[])
        second.says("/undo")
    assert (user.reads("calc.py"), user.reads("m.py")) == (GOOD, "x = 0\n")


def test_with_no_model_the_editor_is_told_how_to_sign_in(user, openai):
    user.script(**{MODEL: "Hello."})
    with editor_of(user) as editor:
        assert [method["id"] for method in editor.ways_to_sign_in] == ["chatgpt", "embedded"]
        assert editor.asks("session/new", cwd=editor.project, mcpServers=[])["error"]["code"] == -32000
        assert editor.asks("authenticate", methodId="chatgpt")["result"] == {}
        editor.opens()
        assert editor.says("hello")["result"] == {"stopReason": "end_turn"} and "Hello." in editor.text


def test_the_embedded_model_can_be_chosen_instead(user, openai):
    with editor_of(user) as editor:
        editor.asks("authenticate", methodId="embedded")
        assert "result" in editor.asks("session/new", cwd=editor.project, mcpServers=[])


@pytest.mark.parametrize(
    ("reply", "reason", "words"),
    [
        (Reply("It goes on and", at_limit=True), "max_tokens", "Each reply hit the output limit."),
        (lambda request: command(f"echo {request.turn}"), "max_turn_requests", "after 6 turns"),
        (error(400, "Not this.", code="content_filter"), "refusal", "Not this"),
    ],
)
def test_a_turn_that_does_not_finish_says_why(user, reply, reason, words):
    user.has({"calc.py": BAD}, git=True)
    user.sets(CLI_ENGINEER_MAX_TURNS="6")
    user.script(executor=reply)
    with editor_of(user) as editor:
        editor.opens()
        assert editor.says("explain")["result"] == {"stopReason": reason}
        assert words in editor.text and "Go on from" not in editor.text


def test_unsaved_text_is_passed_on_unless_its_file_is_secret(user, editor):
    def attached(name, text):
        return {"type": "resource", "resource": {"uri": (user.cwd / name).as_uri(), "text": text}}

    model = user.script(executor="I see.")
    user.has({"key.pem": "old\n"})
    editor.opens()
    editor.says("explain", attached("calc.py", BAD))
    assert model.requests[-1].last.count(BAD) == 1
    editor.says("and now?", attached("calc.py", "@app.route('/a/b.py')\n@functools.cache\ndef unsaved(): ...\n"))
    assert "unsaved text for calc.py" in model.requests[-1].last and "def unsaved()" in model.requests[-1].last
    editor.says("and this?", attached("key.pem", "brand-new-key"))
    assert "brand-new-key" not in model.requests[-1].text


def test_leave_to_install_is_asked_for_and_remembered_as_in_a_terminal(user, editor):
    user.script(executor=[command("pip install --help"), "Done."] * 2)
    editor.choice = "allow_always"
    editor.opens()
    editor.says("install it")
    editor.opens()
    editor.says("and again")
    assert len(editor.questions) == 1 and remembered_leave(user.cwd)
