"""The fixtures of the scenarios, which use the running program from outside, as a person would.

    pip install pytest playwright     # pages also need Chromium: your own, or `playwright install chromium`
    pytest tests/scenarios

    run(command, stdin="")   a shell command in the project; gives `returncode`, `stdout` and `stderr`
    url                      the address of the service that `start.json` starts
    page                     a Playwright page, already at `url`

Each scenario gets a fresh copy of the project, an empty home folder and a service of its own. It also fails if the
program has an uncaught error or answers with a server error meanwhile, whatever it asserts.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPResponse
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import pytest

if TYPE_CHECKING:
    from playwright.sync_api import Browser, ConsoleMessage, Page, Request, Response

HERE = Path(__file__).resolve().parent
INSTALLED = ("node_modules", ".venv", ".env")
NO_DATA_IN = (*INSTALLED, ".git", "target", "__pycache__")
TOOLS_IN_HOME = {
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "GOPATH": "go",
    "PYENV_ROOT": ".pyenv",
    "PYTHONUSERBASE": ".local",
    "VOLTA_HOME": ".volta",
    "XDG_CACHE_HOME": ".cache",
}
UNCAUGHT = re.compile(r"^(Traceback \(most recent|Node\.js v\d|panic: |thread '.*panicked|Exception in thread)", re.M)
PRINTED_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|port)[: ](?:\x1b\[\d+m)?(\d{4,5})\b", re.I)
SECONDS_TO_START = 60
SECONDS_FOR_A_COMMAND = 300
SECONDS_FOR_LAST_REQUESTS = 1
LARGEST_PUT_BACK = 2_000_000
LONGEST_SHOWN = 3000


@dataclass
class Settings:
    """What `start.json` says, or else the variable SCENARIO_SETTINGS."""

    command: str | None = None
    url: str | None = None
    patience: float = 10
    """The seconds for which a page is given to meet a condition."""
    chromium: str | None = field(default_factory=lambda: shutil.which("chromium") or shutil.which("google-chrome"))
    is_in_a_copy: bool = False
    minds_errors: bool = True


SETTINGS = Settings(**json.loads(os.environ.get("SCENARIO_SETTINGS") or (HERE / "start.json").read_text()))


@dataclass
class Watch:
    """What the program does during one scenario."""

    errors: list[str] = field(default_factory=list)
    """Any of these fails it."""
    remarks: list[str] = field(default_factory=list)
    transcript: list[str] = field(default_factory=list)
    service: subprocess.Popen[bytes] | None = None
    log: Path | None = None
    page: "Page | None" = None
    open_requests: set["Request"] = field(default_factory=set)

    def finish(self) -> None:
        """The last click may have sent a request that nothing has waited for."""
        deadline = time.monotonic() + SECONDS_FOR_LAST_REQUESTS
        with suppress(Exception):
            while self.page and self.page.evaluate("true") and self.open_requests and time.monotonic() < deadline:
                self.page.wait_for_timeout(20)
        if self.service and self.service.poll():
            self.errors.append(f"The service has exited with code {self.service.returncode}.")

    def as_a_person_sees_it(self, with_the_log: bool = False) -> str:
        parts = [*dict.fromkeys([*self.errors, *self.remarks]), *self.transcript]
        with suppress(Exception):  # the page may be closed, or stuck
            if self.page:
                text = self.page.locator("body").aria_snapshot()
                parts.append(f"The page {urlsplit(self.page.url).path} shows:\n{text[:LONGEST_SHOWN]}")
        if with_the_log and self.log and (printed := self.log.read_text(errors="replace").strip()):
            parts.append(f"The service printed:\n{printed[-LONGEST_SHOWN:]}")
        return "\n".join(parts)


def pytest_ignore_collect(config: pytest.Config) -> bool | None:
    """A plain `pytest` is for the project's own tests, which need no browser."""
    return None if any(Path(given).resolve().is_relative_to(HERE) for given in config.args) else True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None]:
    watch: Any = item.funcargs["watch"]
    has_failed = True
    try:
        yield
        has_failed = False
    finally:
        watch.finish()
        item.add_report_section("call", "transcript of", watch.as_a_person_sees_it(has_failed or bool(watch.errors)))
    if watch.errors and SETTINGS.minds_errors:
        pytest.fail(watch.errors[0], pytrace=False)


@pytest.fixture(autouse=True)
def watch() -> Watch:
    return Watch()


@pytest.fixture(scope="session")
def copy_of_the_project(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Without what git ignores, such as your own data."""
    if SETTINGS.is_in_a_copy:
        return Path.cwd()
    original = HERE.parents[1]
    copy = tmp_path_factory.mktemp("project") / original.name
    ignored = [word.strip("/") for file in original.glob(".gitignore") for word in file.read_text().splitlines()]
    shutil.copytree(original, copy, symlinks=True, ignore=shutil.ignore_patterns(*NO_DATA_IN, *ignored))
    for name in INSTALLED:
        if (original / name).exists():
            (copy / name).symlink_to(original / name)
    return copy


@pytest.fixture
def project(copy_of_the_project: Path) -> Iterator[Path]:
    """Whatever the program has saved there is taken back afterwards."""
    found = {file: file.stat() for file in files_in(copy_of_the_project)}
    contents = {file: file.read_bytes() for file, stat in found.items() if stat.st_size <= LARGEST_PUT_BACK}
    yield copy_of_the_project
    for file in set(files_in(copy_of_the_project)) - found.keys():
        file.unlink()
    for file, content in contents.items():
        if not file.exists() or file.stat().st_mtime_ns != found[file].st_mtime_ns:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)


def files_in(project: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(project):
        subfolders[:] = [name for name in subfolders if name not in NO_DATA_IN]
        yield from (file for name in names if not (file := Path(folder, name)).is_symlink() and file.is_file())


@pytest.fixture
def variables(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    tools = {name: str(Path.home() / usual) for name, usual in TOOLS_IN_HOME.items()}
    inherited = {name: value for name, value in os.environ.items() if not re.match("XDG_(DATA|CONFIG|STATE)", name)}
    return tools | inherited | {"HOME": str(tmp_path_factory.mktemp("home")), "BROWSER": "none"}


@pytest.fixture
def run(project: Path, variables: dict[str, str], watch: Watch) -> Callable[..., subprocess.CompletedProcess[str]]:
    def run_a_command(command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            ["bash", "-c", command],
            input=stdin,
            cwd=project,
            env=variables,
            capture_output=True,
            errors="replace",
            timeout=SECONDS_FOR_A_COMMAND,
        )
        given = f"[standard input: {stdin[:LONGEST_SHOWN]!r}]" if stdin else ""
        ending = f"[exit code {done.returncode}]" if done.returncode else ""
        lines = [f"$ {command}", given, (done.stdout + done.stderr).rstrip()[-LONGEST_SHOWN:], ending]
        watch.transcript += filter(None, lines)
        if done.returncode and UNCAUGHT.search(done.stderr):
            watch.errors.append(f"`{command}` ends in an uncaught error.")
        return done

    return run_a_command


@pytest.fixture
def url(
    project: Path, variables: dict[str, str], watch: Watch, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[str]:
    if not SETTINGS.command:
        pytest.fail("Nothing says how the service is started. That takes a `start`, with its `url`.", pytrace=False)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    address = (SETTINGS.url or "http://127.0.0.1:$PORT/").replace("$PORT", port)
    if is_listening(address):
        pytest.skip(f"Something else answers at {address}. Stop that, or have the service listen on $PORT.")

    watch.log = tmp_path / "service.log"
    with watch.log.open("wb") as log:
        watch.service = service = subprocess.Popen(
            ["bash", "-c", SETTINGS.command],
            cwd=project,
            env=variables | {"PORT": port, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        note_server_errors(watch, monkeypatch)
        yield wait_for(service, address, watch.log)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(service.pid, signal.SIGKILL)
        service.wait()


def wait_for(service: subprocess.Popen[bytes], address: str, log: Path) -> str:
    """Where it listens. Many development servers pay no heed to $PORT, but say so. Returns no final slash."""
    deadline = time.monotonic() + SECONDS_TO_START
    while service.poll() is None and time.monotonic() < deadline:
        ports = [] if SETTINGS.url else PRINTED_PORT.findall(log.read_text(errors="replace"))
        for candidate in (address, *(f"http://localhost:{port}" for port in ports)):
            if is_listening(candidate):
                return candidate.removesuffix("/")
        time.sleep(0.02)
    printed = log.read_text(errors="replace")[-LONGEST_SHOWN:]
    pytest.fail(f"`{SETTINGS.command}` does not answer at {SETTINGS.url or '$PORT'}.\n{printed}", pytrace=False)


def is_listening(address: str) -> bool:
    parts = urlsplit(address)
    with suppress(OSError), socket.create_connection((parts.hostname, parts.port or 80), timeout=1):
        return True
    return False


def note_server_errors(watch: Watch, monkeypatch: pytest.MonkeyPatch) -> None:
    """In the answers to the scenario's own requests, as `urllib` makes them."""
    begin = HTTPResponse.begin

    def begin_and_note(response: HTTPResponse) -> None:
        begin(response)
        if response.status >= 500:
            watch.errors.append(f"The service answers with {response.status}.")

    monkeypatch.setattr(HTTPResponse, "begin", begin_and_note)


@pytest.fixture(scope="session")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator["Browser"]:
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=SETTINGS.patience * 1000)
    home = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(tmp_path_factory.mktemp("browser")))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=SETTINGS.chromium, env={**os.environ, **home})


@pytest.fixture
def empty_page(browser: "Browser", watch: Watch) -> Iterator["Page"]:
    def note_the_answer(response: "Response") -> None:
        path = urlsplit(response.url).path
        answer = f"{response.request.method} {path} is answered with {response.status}."
        if response.status >= 400 and path != "/favicon.ico":
            (watch.errors if response.status >= 500 else watch.remarks).append(answer)

    def note_the_failure(request: "Request") -> None:
        watch.open_requests.discard(request)
        if request.failure != "net::ERR_ABORTED":
            watch.remarks.append(f"{request.method} {request.url} fails: {request.failure}")

    def note_the_message(message: "ConsoleMessage") -> None:
        is_about_a_request = message.text.startswith("Failed to load resource")  # which has been noted, with its path
        if message.type == "error" and not is_about_a_request:
            watch.remarks.append(f"Console: {message.text}")

    context = browser.new_context(viewport={"width": 1024, "height": 640})
    context.set_default_timeout(SETTINGS.patience * 1000)
    context.set_default_navigation_timeout(SECONDS_TO_START * 1000)
    context.on("request", lambda request: watch.open_requests.add(request))
    context.on("requestfinished", lambda request: watch.open_requests.discard(request))
    context.on("requestfailed", note_the_failure)
    context.on("response", note_the_answer)
    context.on("weberror", lambda raised: watch.errors.append(f"The page throws {raised.error.stack or raised.error}"))
    context.on("console", note_the_message)
    watch.page = context.new_page()
    yield watch.page
    context.close()


@pytest.fixture
def page(url: str, empty_page: "Page") -> "Page":
    empty_page.goto(url)
    return empty_page
