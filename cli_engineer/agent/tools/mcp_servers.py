"""Tools from the MCP servers that the settings name, through the official SDK.

The SDK is asynchronous. It runs in a thread of its own, which a "portal" lets the rest of the code call into.
"""

import re
from base64 import b64decode
from collections.abc import AsyncIterator, Container
from concurrent.futures import wait
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput
from cli_engineer.config.settings import McpServer
from cli_engineer.config.sources import Configuration
from cli_engineer.core.network import route_to
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Image, ToolSpec
from cli_engineer.core.storage import digest
from cli_engineer.core.text import joined, one_line
from cli_engineer.errors import Refusal, UsageError, is_installed, missing_extra

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client, types

_LONGEST_TOOL_NAME = 64
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10


def mcp_tools(configuration: Configuration, log: Path, cleanup: ExitStack) -> list[Tool]:
    """Start the servers, which stay up until `cleanup` closes. What they print goes to `log`."""
    settings = configuration.settings
    if not settings.mcp:
        return []
    if not is_installed("mcp"):
        raise missing_extra("mcp", "An MCP server")
    from anyio.from_thread import start_blocking_portal

    portal = cleanup.enter_context(start_blocking_portal())
    log_file = cleanup.enter_context(log.open("a"))
    tools: dict[str, Tool] = {}
    for server_name, written in settings.mcp.items():
        origin = f"The MCP server `{server_name}`"
        server = written.expanded(configuration.credentials, origin)
        session = portal.wrap_async_context_manager(_connected(server, settings.command_timeout, log_file))
        try:
            client = session.__enter__()
            # Our own exceptions must not pass through the SDK's task groups, which would wrap them.
            cleanup.callback(session.__exit__, None, None, None)
            offered = _offered_tools(client, portal)
        except Exception as error:
            cause = configuration.credentials.secrets().mask(_cause(error))
            what = "`url` and `headers`" if server.url else "`command`, `args` and `env`"
            raise UsageError(f"{origin} did not start: {cause}. Check its {what}.") from error
        for remote in offered:
            name = _usable_name(f"{server_name}_{remote.name}", taken=tools)
            spec = ToolSpec(name, remote.description or "", remote.input_schema)
            tools[name] = Tool(spec, partial(_call, client, portal, remote.name))
    return list(tools.values())


@asynccontextmanager
async def _connected(server: McpServer, timeout: float, log: TextIO) -> AsyncIterator["Client"]:
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    def http_client(*_: object, **__: object) -> httpx2.AsyncClient:
        route = httpx2.AsyncHTTPTransport(**route_to(server.url or ""))
        return httpx2.AsyncClient(
            transport=route, headers=server.headers, timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None)
        )

    async with AsyncExitStack() as opened:
        transport: Any
        if server.url is None:
            program = StdioServerParameters(command=server.command or "", args=list(server.args), env=server.env)
            transport = stdio_client(program, log)
        elif server.type == "sse":
            transport = sse_client(server.url, httpx_client_factory=http_client)
        else:
            transport = streamable_http_client(server.url, http_client=await opened.enter_async_context(http_client()))
        yield await opened.enter_async_context(Client(transport, read_timeout_seconds=timeout))


def _offered_tools(client: "Client", portal: "BlockingPortal") -> list["types.Tool"]:
    """A server may offer only resources or prompts, and must then not be asked for tools."""
    if client.server_capabilities.tools is None:
        return []
    page = portal.call(client.list_tools)
    offered = list(page.tools)
    while page.next_cursor:
        page = portal.call(partial(client.list_tools, cursor=page.next_cursor))
        offered += page.tools
    return offered


def _usable_name(wanted: str, taken: Container[str]) -> str:
    """Providers take only short, plain names. One that has to be cut, or is taken, ends in a hash."""
    name = re.sub(r"[^\w-]", "_", wanted, flags=re.ASCII)
    if len(name) <= _LONGEST_TOOL_NAME and name not in taken:
        return name
    ending = f"_{digest(wanted.encode(errors='replace'))[:8]}"
    return name[: _LONGEST_TOOL_NAME - len(ending)] + ending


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
    parts = [_as_output(part) for part in result.content]
    text = "\n".join(part.text for part in parts) or str(result.structured_content or "")
    if result.is_error:
        raise Refusal(text)
    return ToolOutput(text, images=tuple(image for part in parts for image in part.images))


def _as_output(part: "types.ContentBlock") -> ToolOutput:
    """What a model cannot take, such as sound, is only named."""
    match part.type:
        case "text":
            return ToolOutput(part.text)
        case "resource_link":
            return ToolOutput(joined([f"{part.name} <{part.uri}>", part.description or ""], ": "))
        case "resource":
            return ToolOutput(f"<{part.resource.uri}>\n{getattr(part.resource, 'text', '[binary content left out]')}")
        case "image":
            with suppress(Refusal, ValueError):
                return ToolOutput("[a picture]", images=(Image.of("picture", b64decode(part.data)),))
    return ToolOutput(f"[{part.type} left out]")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error) or repr(error), 200)
