"""The reference server of the Model Context Protocol, as a program and at an address."""

import json
import os

import pytest
from support.replies import ONE, WHOLE, call

pytestmark = pytest.mark.real_server

URL = os.environ.get("REFERENCE_MCP_URL")
PROGRAM = {"command": "mcp-server-everything", "env": {"SHELF": "${SHELF:-nine}"}}


def told_after(user, server, *calls):
    user.has({".mcp.json": json.dumps({"mcpServers": {"all": server}})})
    user.types("trust")
    model = user.script(planner=ONE, executor=[*calls, WHOLE])
    assert user.builds().code == 0
    return [request.last for request in model.asked("executor")[1:]]


@pytest.mark.parametrize("server", [PROGRAM, {"type": "http", "url": URL}], ids=["program", "address"])
def test_text_links_and_pictures_reach_the_model(user, server):
    calls = [call("all_get-sum", a=2, b=3), call("all_get-resource-links", count=1), call("all_get-tiny-image")]
    total, link, picture = told_after(user, server, *calls)
    assert "is 5" in total and "<demo://resource/" in link and "data:image/png;base64," in picture


def test_the_program_gets_its_own_variables_and_no_key(user):
    [variables] = told_after(user, PROGRAM, call("all_get-env"))
    assert '"SHELF": "nine"' in variables and "OPENAI" not in variables
