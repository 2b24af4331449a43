"""Runs in the sandbox: starts pytest on the scenarios, and records what each has shown and which lines it has run.

The fixtures themselves know nothing of us, since they are exported with the project.
"""

import json
import os
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from cli_engineer.proof.app.page_marks import record_marks

NO_BROWSER = "there is no browser"

_OPTIONS = ["-q", "--tb=short", "--no-header", "-p", "no:cacheprovider", "-c", os.devnull, "--disable-plugin-autoload"]


class Recorder:
    """A plugin for pytest."""

    def __init__(self, reports: Path) -> None:
        self._reports = reports
        self._is_traced = bool(os.environ["CLI_ENGINEER_ONLY_TESTS"])
        self._has_a_browser = bool(json.loads(os.environ["SCENARIO_SETTINGS"])["chromium"])

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        for item in items:
            if "browser" in item.fixturenames and not self._has_a_browser:
                item.add_marker(pytest.mark.skip(NO_BROWSER))

    @pytest.fixture(autouse=True)
    def marks_of_the_page(self, request: pytest.FixtureRequest) -> None:
        if self._is_traced and "empty_page" in request.fixturenames:
            record_marks(request.getfixturevalue("empty_page"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Generator[None]:
        try:
            yield
        finally:
            if not self._is_traced:
                self._record_the_end(item.nodeid, item.funcargs["watch"])

    def _record_the_end(self, name: str, watch: Any) -> None:
        number = len(list(self._reports.glob("end-*.json")))
        end = {"name": name, "transcript": "\n".join(watch.transcript)}
        (self._reports / f"end-{number}.json").write_text(json.dumps(end))
        with suppress(Exception):  # the page may be closed, or stuck
            if watch.page:
                watch.page.screenshot(path=self._reports / f"end-{number}.png")


def main(scripts: str, root: str, folder: str, *options: str) -> int:
    """`scripts` has the plugin that reports on each test. The scenarios are in `folder`, under `root`."""
    sys.path.append(scripts)
    sys.dont_write_bytecode = True
    os.environ.pop("PYTEST_ADDOPTS", None)
    os.environ |= {"PYTEST_PLUGINS": "cli_engineer_pytest", "CLI_ENGINEER_TEST_ROOT": os.getcwd()}
    scenarios = os.path.join(root, folder)
    arguments = [scenarios, f"--rootdir={root}", f"--confcutdir={scenarios}", *_OPTIONS, *options]
    return pytest.main(arguments, plugins=[Recorder(Path(os.environ["CLI_ENGINEER_REPORTS"]))])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
