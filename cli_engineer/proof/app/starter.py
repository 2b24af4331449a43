"""Runs in the sandbox: starts a project, waits for it to answer or to exit, and has its pages loaded.

It is called with a Job as JSON and the file for its Observation. The sandbox's supervisor ends what it has started.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urljoin

from cli_engineer.core.records.checks import PORT, ROOT_URL
from cli_engineer.core.text import clip, printable
from cli_engineer.proof.app.observation import Course, Job, Observation, get

NO_BROWSER = "there is no browser"

_LOCAL_ADDRESS = r"http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0):"
_ANNOUNCEMENT = r"(?:listening|running|serving|started) .{0,20}?(?:port |on |:)"
_PRINTED_PORT = re.compile(rf"(?:{_LOCAL_ADDRESS}|{_ANNOUNCEMENT})(\d{{4,5}})\b", re.IGNORECASE)
_POLL_SECONDS = 0.1
_SECONDS_FOR_A_DAEMON = 3
_LONGEST_OUTPUT = 12_000
_LARGEST_LOG = 1_000_000


class Starter:
    """One start, on a port that is free now."""

    def __init__(self, job: Job, log: Path) -> None:
        self._job = job
        self._log = log
        self.port = _free_port()

    def observe(self) -> Observation:
        url = self._job.url and self._job.url.replace(PORT, self.port)
        if url and get(url):
            return Observation(course=Course.ADDRESS_TAKEN, url=url)
        with self._log.open("wb") as log:
            arguments = [shutil.which("bash") or "/bin/sh", "-c", self._job.command]
            variables = os.environ | {"PORT": self.port, "BROWSER": "none"}
            process = subprocess.Popen(arguments, env=variables, stdout=log, stderr=log)
        observation = self._wait_for(process, url)
        if observation.course is Course.ANSWERED and observation.url:
            observation = self._with_its_pages(observation, observation.url)
        return observation.but(output=clip(self._output(), _LONGEST_OUTPUT))

    def _wait_for(self, process: subprocess.Popen[bytes], url: str | None) -> Observation:
        deadline = time.monotonic() + self._job.seconds
        while time.monotonic() < deadline:
            for address in [url] if url else self._likely_addresses():
                if answer := get(address):
                    return Observation(course=Course.ANSWERED, code=answer.status, url=address)
            code = process.poll()
            if code == 0 and url:  # it may have put the service in the background
                deadline = min(deadline, time.monotonic() + _SECONDS_FOR_A_DAEMON)
            elif code is not None:
                break
            time.sleep(_POLL_SECONDS)
        code = process.poll()
        return Observation(course=Course.SILENT if code is None else Course.EXITED, code=code, url=url)

    def _likely_addresses(self) -> list[str]:
        """Many development servers pay no heed to `$PORT`, but say where they listen."""
        if not self._job.may_serve:
            return []
        printed = _PRINTED_PORT.findall(self._output())
        return [ROOT_URL.replace(PORT, self.port), *(f"http://localhost:{port}/" for port in dict.fromkeys(printed))]

    def _with_its_pages(self, observation: Observation, url: str) -> Observation:
        candidates = [url, *(urljoin(url, path) for path in ("/", *self._job.paths))]
        answers = {page: answer for page in dict.fromkeys(candidates) if (answer := get(page))}
        for page, answer in answers.items():
            if answer.status >= HTTPStatus.INTERNAL_SERVER_ERROR:  # a health check can be fine while the rest is not
                return observation.but(url=page, code=answer.status)
        pages = [page for page, answer in answers.items() if answer.is_a_page]
        if not pages:
            return observation
        if self._job.chromium is None:
            return observation.but(browser_fault=NO_BROWSER)
        from cli_engineer.proof.app.browser import BrowserError, visit_all

        try:
            return observation.but(visits=visit_all(pages, self._job.chromium, home=self._log.parent))
        except BrowserError as error:
            return observation.but(browser_fault=error.message.partition("\n")[0])

    def _output(self) -> str:
        with self._log.open("rb") as log:
            return printable(log.read(_LARGEST_LOG).decode(errors="replace"))


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def main(job: str, report: Path) -> None:
    starter = Starter(Job.model_validate_json(job), report.with_name("output.log"))
    observed = starter.observe().model_dump_json()
    report.write_text(re.sub(rf"(?<=[: ]){starter.port}\b", lambda found: PORT, observed), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
