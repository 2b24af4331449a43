"""Results from JavaScript's runners. A script can start one in any way, so `preload.cjs` meets it inside Node."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from cli_engineer.core.records.base import Json
from cli_engineer.core.text import joined
from cli_engineer.toolchains.node.scripts import test_script
from cli_engineer.toolchains.reports import (
    Case,
    JUnitTest,
    Recording,
    Report,
    State,
    is_one_command,
    json_object,
    read_junit,
)

_PRELOAD = Path(__file__).with_name("preload.cjs")
_STATES = {"passed": State.PASSED, "failed": State.FAILED}
_ENDS_IN_BUNS_RUNNER = re.compile(r"(^|&& )bun test\b[^|;&]*$")


def variables(recording: Recording, inherited: Mapping[str, str]) -> dict[str, str]:
    preload = f"--require {json.dumps(str(_PRELOAD), ensure_ascii=False)}"
    return {"NODE_OPTIONS": joined([inherited.get("NODE_OPTIONS", ""), preload], " ")}


def with_junit_for_bun(recording: Recording, command: str) -> str:
    """Bun's own runner is not Node, so it gets its options on the command line."""
    manifest = recording.folder / "package.json"
    script = command
    if command == "bun run test" and manifest.is_file():
        script = test_script(manifest.read_text(errors="replace"))
    if not is_one_command(command) or not _ENDS_IN_BUNS_RUNNER.search(script):
        return command
    options = ["--reporter=junit", f"--reporter-outfile={recording.reports / 'bun.xml'}"]
    return f"{command} {shlex.join([*options, *(f'./{file}' for file in recording.files)])}"


def read(recording: Recording) -> Report:
    cases = list(read_junit(recording.reports / "bun.xml", lambda test: _from_bun(recording, test)))
    for report in recording.reports.glob("jest-*.json"):  # vitest writes the same format
        for file in json_object(recording.text(report.name)).get("testResults", ()):
            cases += _from_jest(recording, file)
    return Report(cases)


def _from_bun(recording: Recording, test: JUnitTest) -> Case:
    return recording.case(test.file, joined([test.class_name, test.name], "::"), test.state)


def _from_jest(recording: Recording, file: Json) -> Iterator[Case]:
    tests = file["assertionResults"]
    if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
        yield recording.case(file["name"], "", State.UNLOADED)
    for test in tests:
        name = joined([*test["ancestorTitles"], test["title"]], "::")
        yield recording.case(file["name"], name, _STATES.get(test["status"], State.SKIPPED))
