"""A plugin for pytest. It has the run reach every test, and records each result as soon as it is known."""

from __future__ import annotations

import json
import os
import re
import traceback
from collections.abc import Generator
from os import close, write  # taken now, since a test may replace them
from os import open as open_file
from typing import Any

import pytest
from cli_engineer_marks import now_running

REPORTS = os.environ["CLI_ENGINEER_REPORTS"]
REPORT = os.path.join(REPORTS, "cases.jsonl")
WANTED_FILES = [file for file in json.loads(os.environ.get("CLI_ENGINEER_TEST_FILES", "[]")) if file.endswith(".py")]
WANTED_TESTS = os.path.join(REPORTS, "wanted.json")
IS_TO_FORK = os.path.exists(os.path.join(REPORTS, "requests"))
IS_TRACED = bool(os.environ.get("CLI_ENGINEER_ONLY_TESTS"))
REACH_EVERY_TEST = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "looponfail": False,
    "testmon": False,
    "usepdb": False,
}
QUICK_TRACEBACKS = {"tbstyle": "native"}  # for code that is meant to fail, whose output nobody reads
STOP_AT_A_FAILURE = {"maxfail": 1, "numprocesses": 0, "dist": "no", "reruns": 0, **QUICK_TRACEBACKS}


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: Any) -> None:
    is_for_a_mutant = IS_TO_FORK or os.path.exists(WANTED_TESTS)
    more = STOP_AT_A_FAILURE if is_for_a_mutant else QUICK_TRACEBACKS if IS_TRACED else {}
    for option, value in {**REACH_EVERY_TEST, **more}.items():
        if hasattr(config.option, option):
            setattr(config.option, option, value)


def pytest_configure(config: Any) -> None:
    if WANTED_FILES:
        config.args = WANTED_FILES
        config.option.pyargs = False
    config.pluginmanager.register(Recorder(config))


class Recorder:
    """With pytest-xdist, the workers record what they collect, and the main process records the results."""

    def __init__(self, config: Any) -> None:
        self.root = os.environ.get("CLI_ENGINEER_TEST_ROOT") or str(config.rootdir)
        self.is_a_worker = hasattr(config, "workerinput")
        self.items_by_function: dict[str, list[Any]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """A pytest that a test starts is none of our business."""
        others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name not in ("", __name__)]
        if others:
            os.environ["PYTEST_PLUGINS"] = ",".join(others)
        os.environ["CLI_ENGINEER_IN_RUNNER"] = "1"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        for item in getattr(session, "items", ()):
            self.items_by_function.setdefault(self.function_of(item), []).append(item)
        if IS_TO_FORK:
            from cli_engineer_forks import serve

            serve(REPORTS, lambda: self.run_the_wanted_tests(session))
            return True
        self.choose_the_tests(session)
        return None

    def choose_the_tests(self, session: Any) -> None:
        if os.path.exists(WANTED_TESTS):
            with open(WANTED_TESTS) as file:
                wanted = dict.fromkeys(json.load(file))
            session.items = [item for function in wanted for item in self.items_by_function.get(function, ())]
        for item in getattr(session, "items", ()):
            self.record(item.nodeid, "collected")

    def run_the_wanted_tests(self, session: Any) -> int:
        self.choose_the_tests(session)
        for index, item in enumerate(session.items, 1):
            following = session.items[index] if index < len(session.items) else None
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if session.testsfailed:
                return 1
        return 0

    def function_of(self, item: Any) -> str:
        """The absolute name of a test, without its parameters."""
        file, separator, name = item.nodeid.partition("::")
        return os.path.join(self.root, file) + str(separator + name.partition("[")[0])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        if IS_TRACED:
            now_running(self.function_of(item))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        """What a fixture does once for many tests can matter to any of them."""
        test = os.environ.get("CLI_ENGINEER_TEST") if fixturedef.scope != "function" else None
        if test:
            now_running("*")
        yield
        if test:
            now_running(test)

    def pytest_deselected(self, items: list[Any]) -> None:
        for item in items:
            self.record(item.nodeid, "skipped", text="deselected by pytest's options")

    def pytest_collectreport(self, report: Any) -> None:
        if self.is_a_worker or report.passed:
            return
        if report.skipped:
            self.record(report.nodeid, "skipped", text=reason_in(report))
            return
        errors = re.findall(r"^E +(.*)", report.longreprtext, re.MULTILINE)
        self.record(report.nodeid, "unloaded", text=errors[-1] if errors else report.longreprtext)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo:
            report.cli_engineer_failure = failure_in(call.excinfo, os.path.basename(item.nodeid.partition("::")[0]))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self.is_a_worker:
            return
        if report.failed:
            failure = getattr(report, "cli_engineer_failure", {"text": report.longreprtext})
            self.record(
                report.nodeid, "failed", subtest=subtest_of(report), in_set_up=report.when == "setup", **failure
            )
        elif report.skipped:
            self.record(report.nodeid, "skipped", text=reason_in(report))
        elif report.passed and report.when == "call" and not subtest_of(report):
            self.record(report.nodeid, "passed")

    def record(self, node_id: str, state: str, **details: Any) -> None:
        file, _, name = node_id.partition("::")
        entry = {"file": os.path.join(self.root, file), "name": name, "state": state, **details}
        report = open_file(REPORT, os.O_CREAT | os.O_WRONLY | os.O_APPEND)
        write(report, f"{json.dumps(entry)}\n".encode())
        close(report)


def failure_in(raised: Any, test_file: str) -> dict[str, Any]:
    frames = traceback.walk_tb(raised.tb)
    lines = [line for frame, line in frames if os.path.basename(frame.f_code.co_filename) == test_file]
    is_an_assertion = issubclass(raised.type, (AssertionError, pytest.fail.Exception))
    kind = "" if is_an_assertion else raised.typename
    return {"kind": kind, "line": lines[0] or 0 if lines else 0, "text": raised.exconly()}


def subtest_of(report: Any) -> str:
    context = getattr(report, "context", None)
    if hasattr(context, "kwargs"):
        return f"{getattr(context, 'msg', None) or ''} {getattr(context, 'kwargs', '')}"
    return "teardown" if report.when == "teardown" else ""


def reason_in(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return "expected to fail"
    is_a_place_and_a_reason = isinstance(report.longrepr, (tuple, list))
    return re.sub("^Skipped:? ?", "", report.longrepr[-1]) if is_a_place_and_a_reason else ""
