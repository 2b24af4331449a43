"""Decides how a project is started, and has the starter do that in the sandbox."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from pydantic import ValidationError

from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import PORT, ROOT_URL, Start
from cli_engineer.core.storage import digest, user_folder, write_atomically
from cli_engineer.errors import Refusal, StorageError, is_installed
from cli_engineer.proof.app.observation import Job, Observation
from cli_engineer.proof.checks.runner import CheckRunner, asking_for_reports, last_message
from cli_engineer.proof.checks.scenarios import ScenarioSuite
from cli_engineer.toolchains.project_files import START_OF_THE_SCENARIOS, ListedOnce, keeps_scenarios, product_files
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
_PAGE_SUFFIXES = (".html", ".css", ".jsx", ".tsx", ".vue", ".svelte", ".jinja", ".j2", ".ejs", ".hbs", ".erb")
_IS_BESIDE_THE_PROGRAM = re.compile(r"(^|/)(docs?|examples?|samples?|fixtures?|bench\w*)/")
_DECLARES_A_ROUTE = re.compile(
    r"""^\s*(@?\w+\.(route|get|post|put|patch|delete|Handle(Func)?)\(\s*["'`]([A-Z]+ )?/|urlpatterns\b)""", re.MULTILINE
)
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


def known_start(project: Workspace) -> Start | None:
    """The one that its scenarios name, or with which it was started when it was built here."""
    for file in (project.root / START_OF_THE_SCENARIOS, _file_for_the_start_of(project.origin)):
        with suppress(OSError, ValidationError):
            return Start.model_validate_json(file.read_bytes(), extra="ignore")
    return None


def remember_start(project: Path, start: Start) -> None:
    with suppress(StorageError):  # it is then worked out from the project's files
        write_atomically(_file_for_the_start_of(project), start.model_dump_json(indent=2).encode())


def _file_for_the_start_of(project: Path) -> Path:
    return user_folder("state") / "starts" / f"{digest(os.fsencode(project))[:16]}.json"


def is_served(path: str, project: Workspace) -> bool:
    """Whether the file is part of a page, or declares routes."""
    if _IS_BESIDE_THE_PROGRAM.search(path):
        return False
    if path.endswith(_PAGE_SUFFIXES):
        return True
    folders = [*PurePosixPath(path).parents, PurePosixPath("public")] if path.endswith((".js", ".mjs", ".ts")) else []
    is_for_a_page = any((project.root / folder / "index.html").is_file() for folder in folders)
    return is_for_a_page or (is_source_code(path) and bool(_DECLARES_A_ROUTE.search(project.text(path))))


def scenario_suite(
    project: Workspace, files: Mapping[str, str], planned: Start | None, run_folder: Path | None
) -> ScenarioSuite | None:
    """Of these files, or else of those that the project keeps. None if there are none."""
    if not files and not keeps_scenarios(project):
        return None
    opening = opening_of(project, planned or known_start(project))
    return ScenarioSuite(files, opening.start if opening else None, _browser(), run_folder)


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
        chromium=_browser(),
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


def _browser() -> str | None:
    return find_chromium() if is_installed("playwright") else None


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
