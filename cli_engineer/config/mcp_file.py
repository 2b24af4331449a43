"""Reads `.mcp.json`, in which a project lists its MCP servers for any agent."""

import json
from pathlib import Path

from pydantic import ValidationError

from cli_engineer.config.services import McpServer
from cli_engineer.core.documents import read_document, refusing_deep_nesting
from cli_engineer.core.records.base import Json, Record, explain
from cli_engineer.errors import UsageError

MCP_FILE = Path(".mcp.json")


class _Entry(McpServer, extra="ignore"):
    """One server. Other agents have fields of their own, which are passed over."""

    disabled: bool = False


class _McpFile(Record):
    """The whole file."""

    mcpServers: dict[str, _Entry]


def read_mcp_file(path: Path) -> Json:
    """Its servers, as the value of the `mcp` setting. Raises UsageError."""
    try:
        with refusing_deep_nesting(path):
            servers = _McpFile.model_validate(json.loads(read_document(path))).mcpServers
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}. Correct that.") from None
    except ValueError as error:
        hint = "Use straight double quotes, and no comments or trailing commas."
        raise UsageError(f"{path} is not valid JSON: {error}. {hint}") from None
    enabled = {name: server for name, server in servers.items() if not server.disabled}
    return {name: server.model_dump(mode="json", exclude_defaults=True) for name, server in enabled.items()}
