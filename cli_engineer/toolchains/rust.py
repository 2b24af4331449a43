"""Rust: cargo, with its workspaces, rustfmt and Clippy."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from cli_engineer.core.records.base import Json
from cli_engineer.toolchains.preparing import Manager, Needs, Setup
from cli_engineer.toolchains.project_files import (
    automation_lines,
    folders_with,
    mentions,
    path_dependencies,
    spelled_out,
    table,
    text_in,
    toml_in,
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

_STATES = {"ok": State.PASSED, "failed": State.FAILED, "ignored": State.SKIPPED}
_STARTED_PROGRAM = re.compile(r"\s+Running .*\((.+)\)")
_VERBOSITY = re.compile(r" (-q|-v+|--quiet|--verbose)(?= |$)")
# Only the line that starts a test program says which file its tests are from, so it has to have its plain form.
_PLAIN_OUTPUT = {
    "CARGO_TERM_COLOR": "never",
    "CARGO_TERM_QUIET": "false",
    "CARGO_TERM_VERBOSE": "false",
    "RUST_TEST_NOCAPTURE": "0",
}
_DOCTEST = re.compile(r"(\S+) - (.*?) ?\(line \d+\).*")
_INTEGRATION_TEST = re.compile(r"tests/([\w-]+)\.rs")
_OWN_HARNESS = re.compile(r"\[(\[test\]|lib)\][^\[]*harness\s*=\s*false")
_NEEDS_A_REGISTRY = re.compile(
    r"""dependencies\][^\[]*^[\w-]+ *= *(["']|\{(?!.*\bpath\b))|dependencies\.\w""", re.MULTILINE
)
_TABLES_OF_DEPENDENCIES = (
    ["dependencies"],
    ["dev-dependencies"],
    ["build-dependencies"],
    ["workspace", "dependencies"],
)
_NOT_ALWAYS_FETCHED = ("path", "git", "optional", "workspace")
_FETCH_ANY_CRATE = """cargo init -q --vcs none --name question && echo 'itoa = "1"' >> Cargo.toml && cargo fetch"""
# The test harness writes JSON only if this variable is set. As it names no real crate, the compiler stays stable.
_ALLOW_JSON = "RUSTC_BOOTSTRAP=${RUSTC_BOOTSTRAP:-no_such_crate}"
_COVERAGE_MARK = (
    "{ extern crate std; static MARK: std::sync::Once = std::sync::Once::new(); MARK.call_once(|| { "
    'if let Some(reports) = std::env::var_os("CLI_ENGINEER_REPORTS") { '
    'let _ = std::fs::write(std::path::Path::new(&reports).join("mark-NUMBER"), ""); } }); }'
)


def _test_command(project: Project) -> str | None:
    manifest = project.text("Cargo.toml")
    if not manifest:
        return None
    if "[workspace" in manifest:
        return "cargo test --no-fail-fast --workspace"
    return "cargo test --no-fail-fast"


def _gates(project: Project) -> Iterator[str]:
    if not project.text("Cargo.toml"):
        return
    lines = automation_lines(project)
    if mentions(lines, r"cargo fmt|rustfmt") or any(project.root.glob("*rustfmt.toml")):
        yield "cargo fmt --all --check"
    if mentions(lines, r"\bclippy\b"):
        yield next(iter(spelled_out(lines, "cargo clippy")), "cargo clippy")


def _setup(project: Project) -> Iterator[Setup]:
    manifests = [project.text(path) for path in project.listing() if path.endswith("Cargo.toml")]
    if not project.text("Cargo.toml"):
        return
    if any(map(_NEEDS_A_REGISTRY.search, manifests)):
        yield Setup("cargo fetch", downloads=True)
    yield Setup("cargo build")


def _needs(project: Project, site: Site) -> Needs | None:
    """It goes by names alone, as a lock file also lists what other platforms need."""
    if not project.text("Cargo.toml") or "vendored-sources" in project.text(".cargo/config.toml"):
        return None
    manifests = [toml_in(text_in(project, folder, "Cargo.toml")) for folder in folders_with(project, "Cargo.toml")]
    tables = [table(manifest, *path) for manifest in manifests for path in _TABLES_OF_DEPENDENCIES]
    entries = [(name, table(found, name)) for found in tables for name in found]
    crates = {entry.get("package", name) for name, entry in entries if entry.keys().isdisjoint(_NOT_ALWAYS_FETCHED)}
    if not crates:
        return None
    users = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    store = site.cache / "cargo" if (site.cache / "cargo").exists() else users
    missing = [crate for crate in sorted(crates) if not any(store.glob(f"registry/cache/*/{crate}-[0-9]*.crate"))]
    return Needs(
        steps=(Setup("cargo fetch"),),
        requirements=tuple(sorted(crates)),
        missing=tuple(missing),
        would_gain=True,
        covers_its_packages="workspace" in manifests[0],
    )


def _start(project: Project) -> str | None:
    has_one_program = project.text("src/main.rs") and not (project.root / "src/bin").exists()
    return "cargo run -- --help" if project.text("Cargo.toml") and has_one_program else None


def _with_json(recording: Recording, command: str) -> str:
    if not command.startswith("cargo test") or not is_one_command(command) or _has_its_own_harness(recording.folder):
        return command
    for_cargo, _, for_harness = _VERBOSITY.sub("", command).partition(" -- ")
    log = shlex.quote(str(recording.reports / "cargo.jsonl"))
    return (
        f"{_ALLOW_JSON} {for_cargo} {_targets(recording)} --message-format json-render-diagnostics"
        f" -- {for_harness} -Z unstable-options --format json > {log} 2>&1"
    )


def _has_its_own_harness(folder: Path) -> bool:
    """Such a test program would refuse the options that ask for JSON."""
    manifests = [file for depth in ("", "*/", "*/*/") for file in folder.glob(f"{depth}Cargo.toml")]
    return any(_OWN_HARNESS.search(file.read_text(errors="replace")) for file in manifests)


def _targets(recording: Recording) -> str:
    programs = [found[1] for found in map(_INTEGRATION_TEST.fullmatch, recording.files) if found]
    if len(programs) < len(recording.files):
        return "--tests"
    return " ".join(f"--test {program}" for program in programs)


def _read(recording: Recording) -> Report:
    sources = {}  # by the name of each test program
    source = ""
    unfinished = []  # the sources of the programs that have died
    cases = []
    log = []
    for line in recording.text("cargo.jsonl").splitlines():
        event = json_object(line)
        if not event:
            log.append(line)
        if event.get("executable"):
            sources[Path(event["executable"]).name] = event["target"]["src_path"]
        elif started := _STARTED_PROGRAM.fullmatch(line):
            source = sources.get(Path(started[1]).name, "")
        elif event.get("type") == "suite" and event["event"] == "started":
            unfinished.append(source)
        elif event.get("type") == "suite":
            del unfinished[-1:]
        elif event.get("type") == "test" and event["event"] in _STATES:
            cases.append(_case(recording, source, event))
            if event["event"] == "failed":
                log.append(f"test {event['name']} failed\n{event.get('stdout', '')}")
    cases += [recording.case(source, "", State.UNLOADED, "its test program died") for source in unfinished if source]
    return Report(cases, "\n".join(log))


def _case(recording: Recording, source: str, event: Json) -> Case:
    state = _STATES[event["event"]]
    if doctest := _DOCTEST.fullmatch(event["name"]):  # its line number would change with every edit above it
        return recording.case(doctest[1], f"doctest {doctest[2]}".strip(), state)
    if state is not State.FAILED:
        return recording.case(source, event["name"], state, event.get("message", ""))
    panic = event.get("stdout", "").rpartition("panicked at ")[2].partition("stack backtrace:")[0]
    return recording.case(source, event["name"], state, panic, kind="" if "assertion" in panic else "panic")


def _variables(site: Site, inherited: Mapping[str, str]) -> dict[str, str]:
    return {"CARGO_TARGET_DIR": str(site.builds / "cargo")} if site.builds else {}


_INSTRUMENTATION = Instrumentation(
    statements=r"expression_statement|let_declaration|.*_expression|.*_literal|identifier|macro_invocation",
    coverage_mark=_COVERAGE_MARK,
    early_return=lambda result: "if true { return Default::default(); }",
    inline_tests=r"#\[(cfg\(test\)|(\w+::)?test)\]",
)

TOOLCHAIN = Toolchain(
    order=30,
    marks=("Cargo.toml",),
    languages=(
        Language(name="rust", suffixes=(".rs",), grammar="tree_sitter_rust:language", instrumentation=_INSTRUMENTATION),
    ),
    tests=Tests(
        command=_test_command,
        runners=(r"cargo (run )?test",),
        settings=(r"Cargo\.toml",),
        skips=(r"#\[ignore",),
        declarations=(r"#\[test\]",),
    ),
    reporting=Reporting(command=_with_json, variables=lambda recording, inherited: _PLAIN_OUTPUT, read=_read),
    gates=Gates(commands=_gates, programs=(r"cargo (fmt|clippy|check|build)",)),
    output=RunnerOutput(
        noise=(r"test .* \.\.\. ok$",),
        no_tests=(r"\A(?![\s\S]*(^running [1-9]|^error))[\s\S]*^ +Running unittests",),
        cannot_start=(
            r"you're using offline mode",
            r"--offline was specified",
            r"no such command",
            r"is not installed",
        ),
        missing_package=(r"no matching package named `([\w-]+)`", r"failed to download `([\w-]+)"),
    ),
    packages=Packages(
        installs=(r"\bcargo\s+(fetch|add|update)\b",),
        managers=(Manager(programs=r"\bcargo\b", question=_FETCH_ANY_CRATE, is_watched=True),),
        index_variables=(r"CARGO_REGISTRIES_\w+",),
        proxy_variables=("CARGO_HTTP_PROXY",),
        unreachable=(r"Could not resolve host|Couldn't resolve|spurious network error",),
        manifests={"cargo": "Cargo.toml"},
        manifest_options=("--manifest-path",),
        offline={"CARGO_NET_OFFLINE": "true"},
        stores={"CARGO_HOME": "cargo"},
        borrowed={"CARGO_HOME": (".cargo/config.toml", ".cargo/bin")},
        elsewhere=lambda site: path_dependencies(site.origin / "Cargo.toml", r'\bpath\s*=\s*"([^"]+)"'),
        in_home=("~/.rustup", "$RUSTUP_HOME", "~/.cargo", "$CARGO_HOME"),
        from_above=("rust-toolchain.toml", "rust-toolchain"),
        credentials=(".cargo/credentials", ".cargo/credentials.toml"),
    ),
    preparing=Preparing(name="rust", needs=_needs, manifests=(r"Cargo\.(toml|lock)",), fills_a_store=True),
    running=Running(setup=_setup, start=_start),
    generated=Generated(ignored=("target/",), cache_marks=("CACHEDIR.TAG",), lock_files=(r"Cargo\.lock",)),
    variables=_variables,
)
