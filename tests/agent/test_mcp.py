"""Tools from real MCP servers, and the files that name them."""

import json
import socket
import subprocess
import sys

import pytest
from support.replies import ONE, WHOLE, call
from support.user import until

import cli_engineer
from cli_engineer.config import sources

LONG = "look_up_" + "the_details_" * 5
SERVER = f"""
import os, sys
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import EmbeddedResource, ResourceLink, TextResourceContents
server = MCPServer("sums")

@server.tool()
def divide(a: int, b: int) -> float:
    "Divide a by b."
    return a / b

@server.tool(structured_output=False)
def table() -> EmbeddedResource:
    return EmbeddedResource(type="resource", resource=TextResourceContents(uri="sums://table", text="7 x 8 = 56"))

@server.tool(structured_output=False)
def link() -> ResourceLink:
    return ResourceLink(type="resource_link", uri="sums://more", name="More")

@server.tool()
def shelf() -> str:
    return os.environ["SHELF"]

@server.tool()
def team(context: Context) -> str:
    return context.request_context.request.headers["x-team"]

server.tool(name="{LONG}of_a")(lambda: "a")
server.tool(name="{LONG}of_b")(lambda: "b")
server.run(sys.argv[1], port=int(sys.argv[2])) if sys.argv[1:] else server.run()
"""
PROGRAM = {"command": sys.executable, "args": ["server.py"]}


def results(user, *calls, **settings):
    model = user.script(planner=ONE, executor=[*calls, WHOLE])
    assert cli_engineer.run("build it", **settings).files == ("a.py",)
    return [request.body["messages"][-1]["content"] for request in model.asked("executor")[1:]]


def listing(user, **servers):
    user.has({"server.py": SERVER, ".mcp.json": json.dumps({"mcpServers": servers})})


def test_a_server_adds_its_tools(user):
    user.has({"server.py": SERVER})
    calls = [call("sums_divide", a=6, b=4), call("sums_divide", a=1, b=0), call("sums_table"), call("sums_link")]
    quotient, failure, table, link = results(user, *calls, mcp={"sums": PROGRAM})
    assert (quotient, link) == ("1.5", "More <sums://more>") and "Error:" in failure and table.endswith("7 x 8 = 56")
    assert "Divide a by b." in user.service.asked("executor")[0].text
    with pytest.raises(cli_engineer.UsageError, match="`broken` did not start"):
        cli_engineer.run("build it", mcp={"broken": {"command": "false"}})


def test_long_names_are_cut_and_stay_apart(user):
    def both(request):
        names = [tool["function"]["name"] for tool in request.body["tools"] if "look_up" in tool["function"]["name"]]
        assert max(map(len, names)) == 64
        return call(names[request.turn - 1])

    user.has({"server.py": SERVER})
    assert sorted(results(user, both, both, mcp={"sümms": PROGRAM})) == ["a", "b"]


def test_mcp_json_waits_for_trust_and_its_variables_are_expanded(user):
    listing(user, sums=PROGRAM | {"type": "stdio", "env": {"SHELF": "${ROW}-${PLACE:-nine}"}, "alwaysAllow": []})
    untrusted = sources.load({})
    assert not untrusted.settings.mcp and "`cli-engineer trust`: sums" in untrusted.warnings[0]
    assert "${ROW}" in user.types("trust").out
    out = user.builds()
    assert out.code == 2 and "`sums` needs ROW" in out.err
    user.sets(ROW="top")
    assert results(user, call("sums_shelf")) == ["top-nine"]
    assert user.types("doctor", "--json", "-m", "summary").json["mcp"] == {"sums": "offers 7 tools"}
    listing(user, sums={"command": "true"})
    assert not sources.load({}).settings.mcp


def test_the_settings_own_servers_stand_beside_those_of_mcp_json(user):
    listing(user, a={"command": "theirs"}, b={"command": "theirs"}, c={"command": "theirs", "disabled": True})
    user.types("trust")
    servers = sources.load({"mcp": {"b": {"command": "mine"}}}).settings.mcp
    assert {name: server.command for name, server in servers.items()} == {"a": "theirs", "b": "mine"}


@pytest.mark.parametrize(
    ("text", "told"), [('{"mcpServers": {},}', "not valid JSON"), ('{"mcpServers": {"a": {}}}', "`command` or `url`")]
)
def test_a_broken_mcp_json_is_named_and_stops_no_run(user, text, told):
    user.has({".mcp.json": text})
    user.script(planner=ONE, executor=WHOLE)
    run, trust = user.builds(), user.types("trust")
    assert (run.code, trust.code) == (0, 2) and told in run.err and told in trust.err


@pytest.mark.parametrize(("transport", "kind", "path"), [("streamable-http", "http", "mcp"), ("sse", "sse", "sse")])
def test_a_server_at_an_address_gets_its_headers(user, transport, kind, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    listing(user, sums={"type": kind, "url": f"${{BASE}}/{path}", "headers": {"X-Team": "${TEAM}"}})
    user.types("trust")
    user.sets(BASE=f"http://127.0.0.1:{port}", TEAM="blue", ALL_PROXY="socks://127.0.0.1:1")

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, "server.py", transport, str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            until(is_listening)
            assert results(user, call("sums_team")) == ["blue"]
        finally:
            server.kill()


RESOURCES_ALONE = """
import json, sys
for request in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "initialize":
        about = {"capabilities": {"resources": {}}, "serverInfo": {"name": "library", "version": "1"}}
        answer = {"result": {"protocolVersion": "2025-06-18", **about}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_a_server_with_no_tools_stops_nothing(user):
    user.has({"server.py": RESOURCES_ALONE})
    assert results(user, mcp={"library": PROGRAM}) == []
