"""A JavaScript project's checks: which scripts test, lint and build, and how each runner is made to report.

A script can start a runner in any way, so `preload.cjs` meets it inside Node.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from cli_engineer.core.records.base import Json
from cli_engineer.core.text import joined
from cli_engineer.toolchains.reports import (
    Case,
    JUnitTest,
    Launch,
    Recording,
    Report,
    State,
    always_adding,
    is_one_command,
    json_object,
    read_junit,
)
from cli_engineer.toolchains.toolchain import Project

_MANAGERS_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PINNED_MANAGER = re.compile(r"(npm|pnpm|yarn|bun)@(\d+\.\d+\.\d+)")
_PLACEHOLDER_SCRIPT = "no test specified"  # what `npm init` writes
GATE_SCRIPT = r"lint|type-?check|check[:-](types|format)|(types|format|fmt|prettier)[:-]check|test:types|build"

_PRELOAD = Path(__file__).with_name("preload.cjs")
_OF_ONE_RUN = re.compile(r"CLI_ENGINEER_.*|TMPDIR|NODE_V8_COVERAGE")
_STATES = {"passed": State.PASSED, "failed": State.FAILED}
_ENDS_IN_BUNS_RUNNER = re.compile(r"(^|&& )bun test\b[^|;&]*$")


def scripts_in(package_json: str) -> dict[str, str]:
    try:
        return {name: str(script) for name, script in json.loads(package_json)["scripts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def test_script(package_json: str) -> str:
    return scripts_in(package_json).get("test", "")


def test_command(project: Project) -> str | None:
    script = test_script(project.text("package.json"))
    if not script or _PLACEHOLDER_SCRIPT in script:
        return None
    manager = manager_of(project.root)
    if manager == "bun":
        return "bun run test"  # `bun test` would start bun's own runner, whatever the script says
    return f"{manager} test"


def script_behind(project: Project, command: str) -> str:
    return scripts_in(project.text("package.json")).get(command.split()[-1], "")


def gates(project: Project) -> Iterator[str]:
    scripts = scripts_in(project.text("package.json"))
    manager = manager_of(project.root)
    for name in scripts:
        is_part_of_the_tests = re.search(rf"\b(run|pnpm|yarn) {re.escape(name)}( |$)", scripts.get("test", ""))
        if re.fullmatch(GATE_SCRIPT, name) and not is_part_of_the_tests:
            yield f"{manager} run {name}"
    has_a_compiler = (project.root / "node_modules/.bin/tsc").exists() and project.text("tsconfig.json")
    if has_a_compiler and not re.search(r"tsc\b|tsd\b|typecheck", " ".join(scripts.values())):
        yield "node_modules/.bin/tsc --noEmit"


def pinned_manager(package_json: str) -> tuple[str, str]:
    """Its name and its version, which are empty if the project pins none."""
    found = _PINNED_MANAGER.match(str(json_object(package_json).get("packageManager")))
    return (found[1], found[2]) if found else ("", "")


def manager_of(package: Path) -> str:
    """A member of a monorepo has its lock file further up."""
    for folder in (package, *package.parents):
        manifest = folder / "package.json"
        if manifest.is_file() and (pinned := pinned_manager(manifest.read_text(errors="replace"))[0]):
            return pinned
        for lock_file, manager in _MANAGERS_BY_LOCK_FILE.items():
            if (folder / lock_file).exists():
                return manager
        if (folder / ".git").exists() or (folder / "package-lock.json").exists():
            break
    return "npm"


def variables(recording: Recording, inherited: Mapping[str, str]) -> dict[str, str]:
    preload = f"--require {json.dumps(str(_PRELOAD), ensure_ascii=False)}"
    return always_adding(recording, inherited, "NODE_OPTIONS", preload, " ", ("node",))


def with_junit_for_bun(recording: Recording, command: str) -> str:
    """Bun's own runner is not Node, so it gets its options on the command line."""
    manifest = recording.folder / "package.json"
    script = command
    if command == "bun run test" and manifest.is_file():
        script = test_script(manifest.read_text(errors="replace"))
    if not is_one_command(command) or not _ENDS_IN_BUNS_RUNNER.search(script):
        return command
    options = ["--reporter=junit", f"--reporter-outfile={recording.reports / 'bun.xml'}"]
    if "--bail" in script:
        options.append("--bail=1000000")  # it cannot be switched off
    return f"{command} {shlex.join([*options, *(f'./{file}' for file in recording.files)])}"


def read(recording: Recording) -> Report:
    cases = list(read_junit(recording.reports / "bun.xml", lambda test: _from_bun(recording, test)))
    for report in recording.reports.glob("jest-*.json"):  # vitest writes the same format
        for file in json_object(recording.text(report.name)).get("testResults", ()):
            cases += _from_jest(recording, file)
    return Report(cases, launch=_launch(recording))


def _launch(recording: Recording) -> Launch | None:
    match [json_object(recording.text(file.name)) for file in recording.reports.glob("launch-*.json")]:
        case [{"words": words, "folder": folder, "variables": variables, "canStay": can_stay}]:
            kept = {name: value for name, value in variables.items() if not _OF_ONE_RUN.fullmatch(name)}
            is_in_the_checks_folder = recording.path_of(folder) == recording.path_of(".")
            return Launch(shlex.join(words), kept, can_stay) if is_in_the_checks_folder else None
    return None


def _from_bun(recording: Recording, test: JUnitTest) -> Case:
    return recording.case(test.file, joined([test.class_name, test.name], "::"), test.state, test.text)


def _from_jest(recording: Recording, file: Json) -> Iterator[Case]:
    tests = file["assertionResults"]
    if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
        yield recording.case(file["name"], "", State.UNLOADED, _without_a_heading(file.get("message", "")))
    for test in tests:
        name = joined([*test["ancestorTitles"], test["title"]], "::")
        state = _STATES.get(test["status"], State.SKIPPED)
        for message in test.get("failureMessages") or [""]:
            yield recording.case(file["name"], name, state, message)


def _without_a_heading(message: str) -> str:
    return message.rpartition("Test suite failed to run")[2]
