"""What an editor sends, in our own terms."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from cli_engineer.core.records.base import Json
from cli_engineer.runs.chat.mentions import mention_of

PromptPart = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
EditorsServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer

_LINES = re.compile(r"L(\d+)(?:[:-]L?(\d+))?")


def as_a_message(parts: Sequence[PromptPart], project: Path) -> str:
    """A file of the project becomes a mention, so that it is read under the same rules as in a terminal."""
    words = []
    attachments = []
    for part in parts:
        match part:
            case schema.TextContentBlock():
                words.append(part.text)
            case schema.ResourceContentBlock():
                words.append(_mention(part.uri, project) or part.uri)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                mention = _mention(resource.uri, project)
                words.append(mention or resource.uri)
                if not mention:
                    attachments.append(f"\n\n{resource.uri}:\n```\n{resource.text}\n```")
            case _:
                words.append("[an attachment that you cannot be shown]")
    return " ".join(word.strip(" ") for word in words).strip() + "".join(attachments)


def servers_of(servers: Sequence[EditorsServer]) -> dict[str, Json]:
    """By name, each as the `mcp` setting has it."""
    tables: dict[str, Json] = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            variables = {variable.name: variable.value for variable in server.env}
            tables[server.name] = {"command": server.command, "args": server.args, "env": variables}
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in server.headers}
            tables[server.name] = {"url": server.url, "headers": headers, "type": server.type}
    return tables


def _mention(uri: str, project: Path) -> str | None:
    address = urlsplit(uri)
    file = Path(unquote(address.path)).resolve()
    if address.scheme != "file" or not file.is_relative_to(project) or not file.exists():
        return None
    lines = _LINES.fullmatch(address.fragment)
    return mention_of(str(file.relative_to(project)) + (f":{lines[1]}-{lines[2] or lines[1]}" if lines else ""))
