"""Tools from the MCP servers that the settings name, through the official SDK.

The SDK is asynchronous. It runs in a thread of its own, which a "portal" lets the rest of the code call into.
"""

import re
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput
from cli_engineer.config.settings import McpServer
from cli_engineer.core.extras import missing_extra
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import ToolSpec
from cli_engineer.core.text import one_line
from cli_engineer.errors import Refusal, UsageError

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client, types

_LONGEST_TOOL_NAME = 64
_POLL_SECONDS = 0.1


def mcp_tools(servers: Mapping[str, McpServer], timeout: float, log: Path, cleanup: ExitStack) -> list[Tool]:
    """Start the servers, which stay up until `cleanup` closes. What they print goes to `log`."""
    if not servers:
        return []
    try:
        from anyio.from_thread import start_blocking_portal
        from mcp import Client, StdioServerParameters, stdio_client
    except ImportError:
        raise missing_extra("mcp", "An MCP server") from None

    portal = cleanup.enter_context(start_blocking_portal())
    log_file = cleanup.enter_context(log.open("a"))
    tools = []
    for name, server in servers.items():
        program = StdioServerParameters(command=server.command or "", args=list(server.args), env=server.env)
        client = Client(server.url or stdio_client(program, log_file), read_timeout_seconds=timeout)
        try:
            _connect(client, portal, cleanup)
            offered = _offered_tools(client, portal)
        except Exception as error:
            raise UsageError(f"The MCP server `{name}` did not start: {_cause(error)}. Check its settings.") from error
        tools += [Tool(_spec(name, remote), partial(_call, client, portal, remote.name)) for remote in offered]
    return tools


def _connect(client: "Client", portal: "BlockingPortal", cleanup: ExitStack) -> None:
    session = portal.wrap_async_context_manager(client)
    session.__enter__()
    # Our own exceptions must not pass through the SDK's task groups, which would wrap them.
    cleanup.callback(session.__exit__, None, None, None)


def _offered_tools(client: "Client", portal: "BlockingPortal") -> list["types.Tool"]:
    page = portal.call(client.list_tools)
    offered = list(page.tools)
    while page.next_cursor:
        page = portal.call(partial(client.list_tools, cursor=page.next_cursor))
        offered += page.tools
    return offered


def _spec(server_name: str, remote: "types.Tool") -> ToolSpec:
    name = re.sub(r"[^\w-]", "_", f"{server_name}_{remote.name}")
    return ToolSpec(name[:_LONGEST_TOOL_NAME], remote.description or "", remote.input_schema)


def _call(client: "Client", portal: "BlockingPortal", name: str, arguments: Json, context: CallContext) -> ToolOutput:
    call = portal.start_task_soon(client.call_tool, name, arguments)
    try:
        while not wait([call], _POLL_SECONDS).done:
            context.span.raise_if_cancelled()
        result = call.result()
    except Exception as error:
        raise Refusal(f"The server failed: {_cause(error)}") from error
    finally:
        call.cancel()
    text = "\n".join(map(_text_of, result.content)) or str(result.structured_content or "")
    if result.is_error:
        raise Refusal(text)
    return ToolOutput(text)


def _text_of(part: "types.ContentBlock") -> str:
    """An embedded resource may hold text too. Pictures and the like are only named."""
    content = getattr(part, "resource", part)
    return getattr(content, "text", f"[{part.type} left out]")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error) or repr(error), 200)
