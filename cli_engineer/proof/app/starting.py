"""Decides how a project is started, and has the starter do that in the sandbox."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import PORT, ROOT_URL, Start
from cli_engineer.errors import Refusal, is_installed
from cli_engineer.proof.app.observation import Job, Observation
from cli_engineer.proof.checks.runner import CheckRunner, asking_for_reports, last_message
from cli_engineer.toolchains.project_files import ListedOnce, product_files
from cli_engineer.toolchains.registry import is_source_code, toolchains
from cli_engineer.toolchains.reports import Recording
from cli_engineer.toolchains.toolchain import Project
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.files import Workspace

_STARTER = [sys.executable, "-E", "-P", "-m", "cli_engineer.proof.app.starter"]
_NAMES_OF_CHROMIUM = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FOLDERS_OF_FRAGMENTS = {"views", "partials", "components", "layouts", "includes", "_layouts", "_includes"}
_SECONDS_TO_ANSWER = 30
_SECONDS_TO_EXIT = 60
_SECONDS_FOR_THE_PAGES = 300


@dataclass(frozen=True)
class Opening:
    """A way to start a project, and the pages to look for."""

    start: Start
    is_a_guess: bool = False
    """Whether it comes from the manifest, which does not say if the command is a service."""
    paths: Sequence[str] = ()


def opening_of(project: Workspace, planned: Start | None) -> Opening | None:
    """The plan's, or else what a manifest implies, or else a server for plain pages. None for a library."""
    files = ListedOnce(project)
    pages = _plain_pages(files)
    folder = PurePosixPath(pages[0]).parent if pages else PurePosixPath()
    paths = [quote(f"/{PurePosixPath(page).relative_to(folder)}") for page in pages if _is_in(page, folder)]
    if planned:
        return Opening(planned, paths=paths)
    for toolchain in toolchains():
        if command := toolchain.running.start(files):
            return Opening(Start(command=command), is_a_guess=True, paths=paths)
    if not pages:
        return None
    command = f"python3 -m http.server {PORT} --bind 127.0.0.1"
    if folder.name:
        command += f" --directory {shlex.quote(str(folder))}"
    url = ROOT_URL + paths[0].removeprefix("/").removesuffix("index.html")
    return Opening(Start(command=command, url=url), paths=paths)


def observe(
    span: Span, runner: CheckRunner, opening: Opening, place: Place, recording: Recording | None = None
) -> Observation:
    """Raises Refusal if it is not allowed, or if the starter itself fails. Instrumented code needs a `recording`."""
    start = opening.start
    job = Job(
        command=start.command,
        url=start.url,
        may_serve=opening.is_a_guess,
        paths=tuple(opening.paths),
        seconds=min(runner.timeout, _SECONDS_TO_ANSWER if start.url or opening.is_a_guess else _SECONDS_TO_EXIT),
        chromium=find_chromium() if is_installed("playwright") else None,
    )
    shell = runner.shell
    with tempfile.TemporaryDirectory(dir=shell.temp, ignore_cleanup_errors=True) as folder:
        report = Path(folder, "observation.json")
        through_the_starter = shlex.join([*_STARTER, job.model_dump_json(), str(report)])

        def adjust(command: str, variables: dict[str, str]) -> tuple[str, dict[str, str]]:
            return through_the_starter, asking_for_reports(recording, "", variables)[1] if recording else variables

        finished = shell.run(
            span,
            start.command,
            job.seconds + _SECONDS_FOR_THE_PAGES,
            place=place,
            adjust=adjust,
        )
        if finished.code != 0:
            raise Refusal(f"It could not be watched to its end: {last_message(finished.output)}")
        observation = Observation.model_validate_json(report.read_bytes())
    return observation.but(output=shell.without_secrets(observation.output).replace(f"{place.seen_at}/", ""))


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, _NAMES_OF_CHROMIUM)), None)


def _plain_pages(project: Project) -> list[str]:
    """The main one comes first. Beside a program in another language, only an `index.html` makes a site."""
    files = product_files(project)
    pages = [path for path in files if path.endswith(".html") and _FOLDERS_OF_FRAGMENTS.isdisjoint(path.split("/"))]
    has_an_index = any(PurePosixPath(page).name == "index.html" for page in pages)
    has_a_program = any(is_source_code(path) and not path.endswith((".js", ".mjs")) for path in files)
    is_a_browser_extension = "manifest_version" in project.text("manifest.json")
    if is_a_browser_extension or (has_a_program and not has_an_index):
        return []
    return sorted(pages, key=lambda page: (page.count("/"), PurePosixPath(page).name != "index.html"))


def _is_in(page: str, folder: PurePosixPath) -> bool:
    return PurePosixPath(page).is_relative_to(folder)
