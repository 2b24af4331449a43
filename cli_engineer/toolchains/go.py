"""Go: modules, `go test`, `go vet` and gofmt."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.base import Json
from cli_engineer.toolchains.preparing import Manager, Needs, Setup
from cli_engineer.toolchains.project_files import (
    automation_lines,
    folders_with,
    mentions,
    path_dependencies,
    product_files,
    text_in,
)
from cli_engineer.toolchains.reports import Case, Recording, Report, State, is_one_command, json_object
from cli_engineer.toolchains.toolchain import (
    Gates,
    Generated,
    Instrumentation,
    Language,
    Packages,
    Preparing,
    Project,
    Reporting,
    RunnerOutput,
    Running,
    Site,
    Tests,
    Toolchain,
)

_STATES = {"pass": State.PASSED, "fail": State.FAILED, "skip": State.SKIPPED}
_TEST_FUNCTION = re.compile(r"^func (?!TestMain\()((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)
_REQUIREMENT = re.compile(r"^(?:require |\t)(\S+) (v\S+)( // indirect)?$", re.MULTILINE)
_COMPLAINT = re.compile(r" +[\w.-]+\.go:\d+: ")
_FAILED_BUILD = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")  # before Go 1.24, this line is not JSON
_COVERAGE_SUPPORT = """
import (
	markOS "os"
	markSync "sync"
)

var cliEngineerMarks markSync.Map

func cliEngineerMark(name string) {
	if _, seen := cliEngineerMarks.LoadOrStore(name, true); !seen {
		markOS.WriteFile(cliEngineerReports+"/mark-"+name, nil, 0600)
	}
}

var cliEngineerReports = markOS.Getenv("CLI_ENGINEER_REPORTS")
"""


def _test_command(project: Project) -> str | None:
    if (project.root / "go.mod").is_file():
        return "go test ./..."
    return None


def _gates(project: Project) -> Iterator[str]:
    if not (project.root / "go.mod").is_file():
        return
    yield "go vet ./..."
    lines = automation_lines(project)
    if mentions(lines, r"\b(gofmt|go fmt)\b"):
        yield "! gofmt -l . | grep ."
    if any(project.root.glob(".golangci.*")):
        yield "golangci-lint run"


def _setup(project: Project) -> Iterator[Setup]:
    for folder in folders_with(project, "go.mod"):
        if re.search(r"^require\b", text_in(project, folder, "go.mod"), re.MULTILINE):
            yield Setup("go mod tidy", folder=folder, downloads=True)
        yield Setup("go build ./...", folder=folder)


def _needs(project: Project, site: Site) -> Needs | None:
    """Go fetches an indirect requirement only if some package needs it, so the lack of one proves nothing."""
    manifest = project.text("go.mod")
    is_direct = {
        f"{module}@{version}": not comment
        for module, version, comment in _REQUIREMENT.findall(manifest)
        if f"{module} =>" not in manifest
    }
    if not is_direct or (project.root / "vendor").is_dir():
        return None
    users = os.environ.get("GOMODCACHE") or Path(os.environ.get("GOPATH") or Path.home() / "go", "pkg/mod")
    store = site.cache / "go/pkg/mod" if (site.cache / "go/pkg/mod").exists() else Path(users)
    absent = [one for one in is_direct if not (store / _as_a_folder(one)).exists()]
    return Needs(
        steps=(Setup("go mod download"),),
        requirements=tuple(filter(is_direct.get, is_direct)),
        missing=tuple(filter(is_direct.get, absent)),
        would_gain=bool(absent),
    )


def _as_a_folder(module: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", module)


def _start(project: Project) -> str | None:
    if not project.text("go.mod"):
        return None
    for path in product_files(project):
        if path.endswith(".go") and re.search(r"^func main\(", project.text(path), re.MULTILINE):
            folder = path.rpartition("/")[0]
            return f"go run {shlex.quote(f'./{folder}') if folder else '.'} --help"
    return None


def _with_json(recording: Recording, command: str) -> str:
    if not command.startswith("go test") or not is_one_command(command):
        return command
    arguments = " -failfast=false" + command.removeprefix("go test")
    if recording.only_tests:
        arguments = " -count=1" + arguments  # a cached result would leave no marks
    if wanted := _wanted_tests(recording):
        names = "|".join(dict.fromkeys(name for _, name in wanted))
        packages = sorted({f"./{os.path.relpath(file.parent, recording.folder)}" for file, _ in wanted})
        arguments = arguments.replace("./...", shlex.join(["-run", f"^({names})$", *packages]))
    return f"go test -json{arguments} > {shlex.quote(str(recording.reports / 'go.jsonl'))} 2>&1"


def _wanted_tests(recording: Recording) -> list[tuple[Path, str]]:
    """Each with its file. Empty if all are wanted."""
    if recording.tests:
        return [(recording.root / file, name) for file, _, name in (test.partition("::") for test in recording.tests)]
    files = [recording.folder / file for file in recording.files]
    return [(file, name) for file in files for name in _tests_in(file)]


@dataclass
class _Package:
    """What `go test` has said about one package. Its own result and output are those of a test with no name."""

    states: dict[str, State] = field(default_factory=dict)
    output: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    running: str = ""

    def hear(self, event: Json) -> None:
        test = event.get("Test", "")
        self.output[test].append(event.get("Output", ""))
        if event["Action"] in _STATES:
            self.states[test] = _STATES[event["Action"]]
        elif event["Action"] in ("run", "cont"):
            self.running = test

    @property
    def has_crashed(self) -> bool:
        """A panic ends the package's run, and so does a test that exits. Otherwise a line says only FAIL."""
        return self.states.get("") is State.FAILED and bool(self.running) and "FAIL\n" not in self.output[""]


def _read(recording: Recording) -> Report:
    packages: dict[str, _Package] = defaultdict(_Package)
    log = []
    for line in recording.text("go.jsonl").splitlines():
        event = json_object(line)
        log.append(event.get("Output", "") if event else f"{line}\n")
        if "Package" in event and "Action" in event:
            packages[event["Package"]].hear(event)
        elif failed := _FAILED_BUILD.match(line):
            packages[failed[1]].states[""] = State.FAILED
    cases = [case for name, package in packages.items() for case in _cases_of(recording, name, package)]
    return Report(cases, "".join(log), can_go_on=any(package.has_crashed for package in packages.values()))


def _cases_of(recording: Recording, import_path: str, package: _Package) -> Iterator[Case]:
    folder = _folder_of(recording, import_path)
    files = {test: file for file in sorted(folder.glob("*_test.go")) for test in _tests_in(file)}
    states = {name: state for name, state in package.states.items() if name}
    if package.has_crashed:
        if State.FAILED not in states.values() or package.running not in states:
            states |= dict.fromkeys([package.running.partition("/")[0], package.running], State.FAILED)
        wanted = {name for _, name in _wanted_tests(recording)} or files.keys()
        states = {name: State.COLLECTED for name in files if name in wanted} | states
    elif package.states.get("") is State.FAILED and State.FAILED not in states.values():
        yield recording.case(folder, "", State.UNLOADED, "".join(package.output[""][:-1]))
    for name, state in states.items():
        yield from _entries_for(recording, files.get(name.partition("/")[0], folder), name, state, package.output[name])


def _entries_for(recording: Recording, file: Path, name: str, state: State, output: list[str]) -> list[Case]:
    """A test goes on after `t.Error`, so each line that it has printed with its place is one failure."""
    complaints = [line.strip() for line in output if _COMPLAINT.match(line)] if state is not State.PASSED else []
    cases = [recording.case(file, name, state, complaint) for complaint in complaints]
    if panic := next((line for line in output if line.startswith("panic: ")), None):
        cases.append(recording.case(file, name, state, "".join(output), kind="panic", message=panic.strip()))
    return cases or [recording.case(file, name, state)]


def _folder_of(recording: Recording, package: str) -> Path:
    manifest = recording.folder / "go.mod"
    text = manifest.read_text(errors="replace") if manifest.is_file() else ""
    module = re.search(r'^module\s+"?([^\s"]+)', text, re.MULTILINE)
    return recording.folder / package.removeprefix(module[1] if module else "").lstrip("/")


def _tests_in(file: Path) -> list[str]:
    return _TEST_FUNCTION.findall(file.read_text(errors="replace")) if file.is_file() else []


def _coverage_support(path: str, text: str) -> dict[str, str]:
    package = re.search(r"^package \w+", text, re.MULTILINE)
    if package is None:
        return {}
    return {str(PurePosixPath(path).with_name("cli_engineer_marks.go")): f"{package[0]}\n{_COVERAGE_SUPPORT}"}


def _early_return(result: str) -> str:
    types = [part.strip() for part in result.removeprefix("(").removesuffix(")").split(",") if part]
    if any(re.match(r"(?!chan |func)\w+ ", part) for part in types):  # the results have names
        return "return"
    return "return " + ", ".join(f"*new({part})" for part in types)


def _variables(site: Site, inherited: Mapping[str, str]) -> dict[str, str]:
    # Go makes its module cache read-only by default, and then the user could not delete it.
    variables = {"GOFLAGS": f"{inherited.get('GOFLAGS', '')} -modcacherw".strip()}
    if site.is_isolated:
        variables["GOWORK"] = "off"
    return variables


_INSTRUMENTATION = Instrumentation(
    statements=r"(?!empty|labeled).*_statement|short_var_declaration",
    coverage_mark='cliEngineerMark("NUMBER")',
    coverage_support=_coverage_support,
    early_return=_early_return,
)

TOOLCHAIN = Toolchain(
    order=40,
    marks=("go.mod",),
    languages=(
        Language(
            name="go",
            suffixes=(".go",),
            grammar="tree_sitter_go:language",
            instrumentation=_INSTRUMENTATION,
            folder_is_a_package=True,
        ),
    ),
    tests=Tests(
        command=_test_command,
        runners=(r"go (run )?test",),
        settings=(r"go\.mod",),
        skips=(r"\bt\.Skip",),
    ),
    reporting=Reporting(command=_with_json, read=_read),
    gates=Gates(commands=_gates, programs=(r"go (vet|build|fmt)", r"gofmt", r"golangci-lint")),
    output=RunnerOutput(
        noise=(r" *--- PASS", r" *=== (RUN|PAUSE|CONT)", r"exit status \d+$"),
        no_tests=(r"\A(\?.*\[no test files\]\s*)+\Z",),
        cannot_start=(r"module lookup disabled by GOPROXY=off",),
        missing_package=(r"(?m)^\S+: ([\w./-]+)@\S+: module lookup disabled",),
        missing_program=(r'exec: "([^"]+)": executable file not found',),
    ),
    packages=Packages(
        installs=(r"\bgo\s+(get|mod\s+(download|tidy|vendor))\b",),
        managers=(
            Manager(programs=r"\bgo\b", question='go env GOPROXY | tr ",|" "  "; echo "https://$(go env GOSUMDB)"'),
        ),
        index_variables=("GOPROXY",),
        unreachable=(r"dial tcp|proxyconnect",),
        offline={"GOPROXY": "off"},
        caches={"GOCACHE": "go-build"},
        stores={"GOPATH": "go", "GOMODCACHE": "go/pkg/mod"},
        elsewhere=lambda site: path_dependencies(site.origin / "go.mod", r"=>\s*([./]\S+)"),
        in_home=("~/go/pkg", "$GOPATH/pkg", "$GOMODCACHE", "$GOROOT", "~/.config/go/env", "~/.goenv", "~/.gvm"),
        from_above=(".go-version",),
    ),
    preparing=Preparing(name="go", needs=_needs, manifests=(r"go\.(mod|sum)",), fills_a_store=True),
    running=Running(setup=_setup, start=_start),
    generated=Generated(lock_files=(r"\.sum",)),
    variables=_variables,
)
