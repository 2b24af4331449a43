"""Tools from the MCP servers named in the settings, through the official SDK."""

import re
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cli_engineer.agent.tools.tool import Output, Tool, Use
from cli_engineer.config.settings import McpServer
from cli_engineer.core.extras import missing_extra
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import ToolSpec
from cli_engineer.core.text import one_line
from cli_engineer.errors import Refusal, UsageError

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client


def mcp_tools(servers: Mapping[str, McpServer], timeout: float, log: Path, cleanup: ExitStack) -> list[Tool]:
    """The servers stay up until `cleanup` closes. What they print goes to `log`."""
    if not servers:
        return []
    try:
        from anyio.from_thread import start_blocking_portal
        from mcp import Client, StdioServerParameters, stdio_client
    except ImportError:
        raise missing_extra("mcp", "An MCP server") from None

    portal, errors = cleanup.enter_context(start_blocking_portal()), cleanup.enter_context(log.open("a"))
    tools = []
    for name, server in servers.items():
        program = StdioServerParameters(command=server.command or "", args=list(server.args), env=server.env)
        client = Client(server.url or stdio_client(program, errors), read_timeout_seconds=timeout)
        session = portal.wrap_async_context_manager(client)
        try:
            session.__enter__()
            # Our own exceptions must not pass through the SDK's task groups, which would wrap them.
            cleanup.callback(session.__exit__, None, None, None)
            pages = [portal.call(client.list_tools)]
            while cursor := pages[-1].next_cursor:
                pages.append(portal.call(partial(client.list_tools, cursor=cursor)))
        except Exception as error:
            raise UsageError(f"The MCP server `{name}` did not start: {_cause(error)}. Check its settings.") from error
        for offered in (offered for page in pages for offered in page.tools):
            spec = ToolSpec(
                re.sub(r"[^\w-]", "_", f"{name}_{offered.name}")[:64], offered.description or "", offered.input_schema
            )
            tools.append(_remote(spec, offered.name, client, portal))
    return tools


def _remote(spec: ToolSpec, name: str, client: "Client", portal: "BlockingPortal") -> Tool:
    def run(arguments: Json, use: Use) -> Output:
        call = portal.start_task_soon(client.call_tool, name, arguments)
        try:
            while not wait([call], 0.1).done:
                use.span.raise_if_cancelled()
            result = call.result()
        except Exception as error:
            raise Refusal(f"The server failed: {_cause(error)}") from error
        finally:
            call.cancel()
        parts = [getattr(getattr(p, "resource", p), "text", f"[{p.type} left out]") for p in result.content]
        text = "\n".join(parts) or str(result.structured_content or "")
        if result.is_error:
            raise Refusal(text)
        return Output(text)

    return Tool(spec, run)


def _cause(error: BaseException) -> str:
    return (
        _cause(error.exceptions[0])
        if isinstance(error, BaseExceptionGroup)
        else one_line(str(error) or repr(error), 200)
    )
