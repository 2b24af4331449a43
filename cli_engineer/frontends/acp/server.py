"""Answers an editor's requests on standard input and output."""

import asyncio
import os
import re
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import acp
from acp import schema

from cli_engineer import __version__
from cli_engineer.config import sources
from cli_engineer.core.records.base import Json
from cli_engineer.core.secrets import is_secret_file
from cli_engineer.errors import EngineerError, NoCredentials, is_installed
from cli_engineer.frontends.acp.session import Session
from cli_engineer.frontends.signals import signals_to_stop
from cli_engineer.models.endpoints import download_by_default
from cli_engineer.runs.chat.prompt import mention_of
from cli_engineer.workspace.roots import existing_folder

_SESSION_ID = re.compile(r"[0-9a-f]{12}")
_INTERNAL_ERROR = -32603
_AUTHENTICATION_REQUIRED = -32000
_LONGEST_REQUEST = 50_000_000  # bytes

_CHATGPT = schema.AuthMethodAgent(
    id="chatgpt", name="Continue with ChatGPT", description="Sign in in your browser, and use your Plus or Pro plan."
)
_EMBEDDED = schema.AuthMethodAgent(
    id="embedded", name="Use the embedded model", description="Download a small model that runs on this machine."
)

PromptPart = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
EditorsServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer

_LINES = re.compile(r"L(\d+)(?:[:-]L?(\d+))?")


def serve(flags: Mapping[str, object], config: Path | None) -> None:
    """Until the editor closes standard input, or a signal comes."""
    asyncio.run(_serve(Server(flags, config)))


async def _serve(server: "Server") -> None:
    """A signal stops every turn at once, and then ends the connection as the editor would."""
    reader, writer = await _private_streams()
    stopped = asyncio.Event()

    def stop() -> None:
        server.cancel_all()
        stopped.set()
        reader.feed_eof()

    for number in signals_to_stop():
        asyncio.get_running_loop().add_signal_handler(number, stop)
    try:
        await acp.run_agent(cast(acp.Agent, server), writer, reader)
    finally:
        await server.close()
    if stopped.is_set():
        raise KeyboardInterrupt


async def _private_streams() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Moves the protocol to descriptors of its own, so that no library or child process can read or write in it."""
    sys.stdin = os.fdopen(os.dup(0))
    with redirect_stdout(os.fdopen(os.dup(1), "w")):
        streams = await acp.stdio_streams(_LONGEST_REQUEST)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return streams


class Server:
    """The methods of the protocol's Agent that we offer. The library answers that it lacks the others."""

    def __init__(self, flags: Mapping[str, object], config: Path | None) -> None:
        self._flags = flags
        self._config = config
        self._sessions: dict[str, Session] = {}
        self._may_download = False
        self._one_opening_at_a_time = asyncio.Lock()

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
        )
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            agent_info=schema.Implementation(name="cli-engineer", title="CLI Engineer", version=__version__),
            auth_methods=[_CHATGPT, *([_EMBEDDED] if is_installed("xllamacpp") else [])],
        )

    async def authenticate(self, method_id: str, **_: Any) -> schema.AuthenticateResponse:
        if method_id == _EMBEDDED.id:
            self._may_download = True
        elif method_id == _CHATGPT.id:
            with _errors_for_the_editor():
                await _sign_in()
        else:
            raise acp.RequestError.invalid_params({"methodId": method_id})
        return schema.AuthenticateResponse()

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[EditorsServer] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        session = await self._open(uuid.uuid4().hex[:12], cwd, mcp_servers, is_new=True)
        session.offer_the_commands()
        return schema.NewSessionResponse(session_id=session.id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[EditorsServer] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = self._sessions.get(session_id) or await self._open(session_id, cwd, mcp_servers, is_new=False)
        await session.replay()
        session.offer_the_commands()
        return schema.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: Sequence[PromptPart], **_: Any) -> schema.PromptResponse:
        if session_id not in self._sessions:
            raise acp.RequestError.resource_not_found(session_id)
        session = self._sessions[session_id]
        with _errors_for_the_editor():
            stop_reason = await session.prompt(_as_a_message(prompt, session.project))
        return schema.PromptResponse(stop_reason=stop_reason)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    def cancel_all(self) -> None:
        for session in self._sessions.values():
            session.cancel()

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))

    async def _open(self, session_id: str, cwd: str, servers: Sequence[EditorsServer] | None, is_new: bool) -> Session:
        async with self._one_opening_at_a_time:
            with _errors_for_the_editor():
                project = existing_folder(Path(cwd))
                os.chdir(project)  # its settings, keys and `artifacts` are found as a command that ran there would
                configuration = sources.load(self._flags, self._config)
                self._require_a_model(configuration)
                session = Session(session_id, self._editor, project)
                is_stored = _SESSION_ID.fullmatch(session_id) and session.is_stored(configuration)
                if not is_new and not is_stored:
                    raise acp.RequestError.resource_not_found(session_id)
                await asyncio.to_thread(session.open, configuration, _servers_of(servers or ()))
        self._sessions[session_id] = session
        return session

    def _require_a_model(self, configuration: sources.Configuration) -> None:
        """Nothing is downloaded before the user has had the choice."""
        if not self._may_download and (
            download := download_by_default(configuration.settings, configuration.credentials)
        ):
            raise NoCredentials(f"No model is set up. Sign in with ChatGPT, set a key, or download {download}.")


async def _sign_in() -> None:
    from cli_engineer.models.chatgpt.sign_in import SignIn

    with await asyncio.to_thread(SignIn) as sign_in:
        sys.stderr.write(f"Continue with ChatGPT at {sign_in.address}\n")  # for the editor's log
        sign_in.open_a_browser()
        try:
            await asyncio.to_thread(sign_in.finish)
        finally:
            sign_in.cancel()  # so that the thread does not outlast an editor that has gone


@contextmanager
def _errors_for_the_editor() -> Iterator[None]:
    """The library would hide the message behind "Internal error"."""
    try:
        yield
    except NoCredentials as error:
        raise acp.RequestError(_AUTHENTICATION_REQUIRED, str(error)) from None
    except EngineerError as error:
        raise acp.RequestError(_INTERNAL_ERROR, str(error)) from None


def _as_a_message(parts: Sequence[PromptPart], project: Path) -> str:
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
                if not mention or _is_unsaved(resource, project):
                    heading = f"The editor has this unsaved text for {mention.lstrip('@')}" if mention else resource.uri
                    attachments.append(f"\n\n{heading}:\n```\n{resource.text}\n```")
            case _:
                words.append("[an attachment that you cannot be shown]")
    return " ".join(word.strip(" ") for word in words).strip() + "".join(attachments)


def _is_unsaved(resource: schema.TextResourceContents, project: Path) -> bool:
    """Whether the file lacks the attached text. What a secret file holds is never passed on, saved or not."""
    file = _file_at(resource.uri)
    if not file.is_file() or is_secret_file(file.relative_to(project).as_posix()):
        return False
    saved = file.read_text("utf-8-sig", errors="replace")
    attached = resource.text.replace("\r\n", "\n")
    is_a_selection = bool(urlsplit(resource.uri).fragment)
    return attached not in saved if is_a_selection else attached.rstrip() != saved.rstrip()


def _file_at(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path)).resolve()


def _servers_of(servers: Sequence[EditorsServer]) -> dict[str, Json]:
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
    file = _file_at(uri)
    if address.scheme != "file" or not file.is_relative_to(project) or not file.exists():
        return None
    lines = _LINES.fullmatch(address.fragment)
    return mention_of(str(file.relative_to(project)) + (f":{lines[1]}-{lines[2] or lines[1]}" if lines else ""))
