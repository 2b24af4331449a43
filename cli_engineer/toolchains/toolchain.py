"""The Toolchain record: all that can be said about one ecosystem. Every field may be left out.

A field whose description says "patterns" holds regular expressions.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cli_engineer.toolchains.preparing import Manager, Needs, Provision, Setup
from cli_engineer.toolchains.reports import Recording, Report


class Project(Protocol):
    """A project's files, as far as a toolchain may look at them."""

    @property
    def root(self) -> Path: ...

    def listing(self) -> list[str]:
        """The paths of its text files, relative to the root."""
        ...

    def text(self, name: str) -> str:
        """A file's text, which is empty if there is no such file."""
        ...


@dataclass(frozen=True)
class Site:
    """The place where a command is about to run."""

    project: Path
    origin: Path
    """The user's own folder. That is `project`, unless the whole run works in a copy."""
    folder: Path
    """The project, or the scratch copy of it that the command runs in."""
    seen_at: Path
    """The path that `folder` has for the command. Where the sandbox can, it puts a copy in the project's place."""
    package: str
    """The command's working folder, relative to `folder`."""
    temp: Path
    """A folder that commands may write, and that lasts as long as the run."""
    cache: Path
    """One that they may write too, and that is this project's from run to run."""
    builds: Path | None
    """For a scratch copy, a folder for build output that lasts from one proof to the next."""
    is_isolated: bool
    """Whether it must pick up no settings from above, as it lies in a run's folder or is a clean copy."""
    is_clean: bool = False
    """Whether this is a clean copy, which must find no package but those that it has installed itself."""
    provision: Provision = field(default_factory=Provision)
    is_being_prepared: bool = False
    """Whether the command is to fill the provision's one environment."""
    has_trial_installs: bool = False
    """Whether the command gets what a model has installed by itself. A check has only what the project declares."""


@dataclass(frozen=True, kw_only=True)
class Calling:
    """How the calls of a language's functions are recorded and made again. `differential/runner.py` has the formats."""

    program: tuple[str, ...]
    """Given the file of a job, it makes the job's calls."""
    mark: str
    """A statement that tells that program of an arrival at mark NUMBER."""
    watch_file: Callable[[str, str, list[str]], str] = lambda log, path, names: ""
    """Given the log, a file's path and the names of its functions, code for its end that records their calls."""
    watch_function: Callable[[str, str, str, str], str] = lambda log, path, name, arguments: ""
    """Otherwise, a first statement for each function. `arguments` is an expression for the list of those."""
    constants: tuple[str, str, str]
    """How nothing, false and true are written."""
    has_named_arguments: bool


@dataclass(frozen=True, kw_only=True)
class Instrumentation:
    """How to measure the coverage of a language's code, and how to mutate it. Both happen only in a scratch copy."""

    statements: str
    """A pattern for the grammar's names of the nodes in a block before which a statement can be put."""
    coverage_mark: str
    """A statement that makes the file `mark-NUMBER` in the folder `$CLI_ENGINEER_REPORTS`, cheaply and once.

    If it can tell which test is running, it adds a line with that, as `Recording.read_marks` describes.
    """
    coverage_support: Callable[[str, str], Mapping[str, str]] = lambda path, text: {}
    """Given a source file, the further files that marks in it need, by path."""
    early_return: Callable[[str], str]
    """Given a function's result type as it is written, a statement that leaves it with an empty value."""
    negation: str = "!({})"
    nothing: str = "{}"
    """A statement that does nothing."""
    calling: Calling | None = None
    inline_tests: str = ""
    """The text of an attribute that makes the next item a test, where tests share a file with the code."""


@dataclass(frozen=True, kw_only=True)
class Language:
    """A kind of source file, and the tree-sitter grammar that parses it."""

    name: str
    suffixes: tuple[str, ...]
    """The usual one comes first. The manifest gives files with that suffix the type `name`."""
    grammar: str
    """The grammar's package and function, such as `tree_sitter_go:language`."""
    function_nodes: tuple[str, ...] = ()
    """The grammar's names for functions, where they are not the usual ones such as `function_definition`."""
    type_nodes: tuple[str, ...] = ()
    """The same for classes and other types."""
    syntax_error: Callable[[str, str], str | None] | None = None
    """Given a path and its text, a better check of the syntax than the grammar can make."""
    instrumentation: Instrumentation | None = None
    folder_is_a_package: bool = False
    """Whether the files of one folder use each other without an import."""
    imports: str = ""
    """A tree-sitter query that captures each imported module as `@name`, where no compiler checks them."""


@dataclass(frozen=True, kw_only=True)
class Tests:
    """Where an ecosystem keeps its tests, and how they are run."""

    command: Callable[[Project], str | None] = lambda project: None
    """The project's test command, or None if it has no tests of this ecosystem."""
    title: str = ""
    """What to call the command, if it is too long to show."""
    runners: tuple[str, ...] = ()
    """Patterns for a command that runs a suite."""
    files: tuple[str, ...] = ()
    """Patterns for the paths of tests, beyond the usual `tests/`, `test_x` and `x_test`."""
    settings: tuple[str, ...] = ()
    """Patterns for the names of files that decide how tests run."""
    hooks: tuple[str, ...] = ()
    """The names of files whose code the runner loads by itself, and which can therefore change any result."""
    scripts: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    """By a file's name in lower case, a function that finds the test script in its text."""
    selectors: tuple[str, ...] = ()
    """Patterns for a setting that chooses which tests run."""
    skips: tuple[str, ...] = ()
    """Patterns for code that skips a test."""
    declarations: tuple[str, ...] = ()
    """Patterns for code that declares a test, other than a function whose name starts with `test`."""
    frameworks: Mapping[str, str] = field(default_factory=dict)
    """By a framework's name, a pattern that shows a test file to use it."""


@dataclass(frozen=True, kw_only=True)
class Reporting:
    """How an ecosystem's runners are made to report test by test. It applies to checks, not to a model's commands."""

    command: Callable[[Recording, str], str] = lambda recording, command: command
    """The command with the options that ask for a report. One of another ecosystem is left as it is."""
    variables: Callable[[Recording, Mapping[str, str]], Mapping[str, str]] = lambda recording, inherited: {}
    """Environment variables that do the same, and reach a runner that a script starts."""
    read: Callable[[Recording], Report] = lambda recording: Report()
    can_fork: Callable[[str], bool] = lambda path: False
    """Whether the runner, once loaded, can be forked for each mutant of this file. `mutation/resident.py` says how."""


@dataclass(frozen=True, kw_only=True)
class Gates:
    """An ecosystem's linters, formatter checks, type checkers and builds."""

    commands: Callable[[Project], Iterable[str]] = lambda project: ()
    """The ones that this project uses."""
    programs: tuple[str, ...] = ()
    """Patterns for a command that runs one."""
    narrowed: Callable[[str, Sequence[str]], str | None] = lambda command, changed: None
    """The command for these changed files alone, if it is slow and judges each file by itself."""


@dataclass(frozen=True, kw_only=True)
class RunnerOutput:
    """Patterns for what runners print. They never decide a test's result. `^` and `$` match at each line."""

    noise: tuple[str, ...] = ()
    """The start of a line that only says that a test ran or passed. Models are not shown such lines."""
    no_tests: tuple[str, ...] = ()
    """The runner found nothing to run."""
    cannot_start: tuple[str, ...] = ()
    """The runner, or the script that should start it, is missing."""
    missing_package: tuple[str, ...] = ()
    """A package that is not installed. The one group is its name."""
    missing_program: tuple[str, ...] = ()
    """The same for a program that a test starts."""
    refused_download: tuple[str, ...] = ()
    """A package manager has had to fetch something first, and was told that it is offline."""


@dataclass(frozen=True, kw_only=True)
class Packages:
    """How an ecosystem installs packages, and what its package managers need from the sandbox."""

    installs: tuple[str, ...] = ()
    """Patterns for a command that installs packages, and so needs an index."""
    managers: tuple[Manager, ...] = ()
    index_variables: tuple[str, ...] = ()
    """Patterns for the names of the variables that say where its indexes are, or hold the credentials for them."""
    proxy_variables: tuple[str, ...] = ()
    """Those that name a proxy, and outrank `HTTPS_PROXY`."""
    chatter: tuple[str, ...] = ()
    """Patterns for the start of a line that a failed install prints whatever the reason."""
    unreachable: tuple[str, ...] = ()
    """Patterns for what such a command prints if it cannot reach its registry."""
    installed: Callable[[Site], Iterable[Path]] = lambda site: ()
    """A file or folder for each package that is installed. Only their names are looked at."""
    elsewhere: Callable[[Site], Iterable[Path]] = lambda site: ()
    """The folders outside the project from which it loads packages, and which the sandbox must therefore show."""
    lent: tuple[str, ...] = ()
    """The packages that we bring ourselves."""
    before_install: Callable[[Site, str], str] = lambda site, command: ""
    """Shell commands to put in front of this install command, ending in `;`."""
    manifests: Mapping[str, str] = field(default_factory=dict)
    """The file that each program needs, as `npm` needs `package.json`. Without it, npm would use a parent folder's."""
    manifest_options: tuple[str, ...] = ()
    """Options that point such a program at a manifest elsewhere."""
    offline: Mapping[str, str] = field(default_factory=dict)
    """Variables that keep its tools from trying the network."""
    caches: Mapping[str, str] = field(default_factory=dict)
    """Variables that name a cache, each with the subfolder of our cache for the project that it is to point at."""
    stores: Mapping[str, str] = field(default_factory=dict)
    """Like `caches`, but set only once something is installed. Until then the user's own store serves, read-only."""
    borrowed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What to link from the user's home into a cache or store of ours, as `.cargo/bin` is linked into `CARGO_HOME`."""
    unpacked: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Like `borrowed`, for downloads in folders that the tool writes too: their usual home, and a glob in that."""
    in_home: tuple[str, ...] = ()
    """What its tools need of the user's home, which is otherwise hidden. Each starts with `~` or with a `$VARIABLE`."""
    from_above: tuple[str, ...] = ()
    """The names that its tools look for in each folder above a project."""
    credentials: tuple[str, ...] = ()
    """Paths under the user's home that commands must not read."""
    registry_tokens: tuple[str, ...] = ()
    """Like `credentials`, but readable while a command may reach the registry."""


@dataclass(frozen=True, kw_only=True)
class Preparing:
    """How an environment is made for a project's tests. `proof/prepare` does it."""

    name: str = ""
    needs: Callable[[Project, Site], Needs | None] = lambda project, site: None
    """None if the project declares nothing."""
    groundwork: Callable[[Project, str], Iterable[Setup]] = lambda project, commands: ()
    """Fetches into `$TOOLS` the managers that these commands use and the user lacks. It runs far from the project."""
    first_steps: Callable[[Project], Iterable[Setup]] = lambda project: ()
    """They make the empty environment."""
    manifests: tuple[str, ...] = ()
    """Patterns for the names of the files that an environment is made from."""
    essence: Callable[[str, str], str] = lambda name, text: text
    """Of such a file, the part that an install depends on."""
    generates: tuple[str, ...] = ()
    """Patterns for the names of ignored files that an install may make in the project, and that the tests need."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For the commands of an install."""
    fills_a_store: bool = False
    """Whether packages go into one of the `stores`, which holds all their versions. There is then nothing to keep."""


@dataclass(frozen=True, kw_only=True)
class Running:
    """What a new project's manifest implies."""

    setup: Callable[[Project], Iterable[Setup]] = lambda project: ()
    """The commands that install and build it, in order."""
    start: Callable[[Project], str | None] = lambda project: None
    """A command that either exits with 0 or starts a service."""
    tests_as_typed: Callable[[Project, str], str] = lambda project, command: command
    """Given the command with which we run its tests, the one that its owner needs."""
    missing_package: Callable[[Project, str, str], str | None] = lambda project, importer, module: None
    """Given an installed project, a file and a module that it imports, the package that is lacking, if one is."""


@dataclass(frozen=True, kw_only=True)
class Generated:
    """What an ecosystem's tools leave in a project."""

    dependency_folders: tuple[str, ...] = ()
    """The names of folders that hold installed packages. A scratch copy links to them."""
    environment_marks: tuple[str, ...] = ()
    """Files that mark a folder of any name as holding installed packages."""
    name_the_project: tuple[str, ...] = ()
    """Globs for the files in such a folder that hold the project's absolute path, and are rewritten in a copy."""
    caches: tuple[str, ...] = ()
    """Patterns for the names of files and folders that are never listed or recorded."""
    cache_marks: tuple[str, ...] = ()
    """Files that mark a folder of any name as a cache."""
    build_folders: tuple[str, ...] = ()
    """The names of folders that a build writes. A scratch copy does without one that is too large to copy."""
    ignored: tuple[str, ...] = ()
    """Lines for a `.gitignore`. In a new project, what commands make there is no artifact."""
    bytecode_folders: tuple[str, ...] = ()
    """The names of caches that a scratch copy leaves out, since it may hold other code."""
    stale_after_write: Callable[[Path], Iterable[Path]] = lambda file: ()
    """The cached files to delete when this source file is replaced."""
    lock_files: tuple[str, ...] = ()
    """Patterns for the ends of the names of lock files and bundles, which are recorded but not shown to a model."""


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """One ecosystem: its languages, tests, packages and generated files."""

    order: int = 50
    """A project with several suites has them run in rising order."""
    marks: tuple[str, ...] = ()
    """Files that mark the root of a project."""
    languages: tuple[Language, ...] = ()
    delegates_to: Callable[[Project, str], str] = lambda project, command: ""
    """The script behind one of its commands, such as a Makefile's recipe. If that calls pytest, pytest runs once."""
    tests: Tests = Tests()
    reporting: Reporting = Reporting()
    gates: Gates = Gates()
    output: RunnerOutput = field(default_factory=RunnerOutput)
    packages: Packages = Packages()
    preparing: Preparing = Preparing()
    running: Running = Running()
    generated: Generated = Generated()
    withheld_variables: tuple[str, ...] = ()
    """The starts of the names of variables that commands do not inherit."""
    variables: Callable[[Site, Mapping[str, str]], Mapping[str, str]] = lambda site, inherited: {}
    """Environment variables to set for every command, given those that it has so far."""
