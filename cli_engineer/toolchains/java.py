"""Java: Maven and Gradle, which both leave JUnit's XML in the project's build folders."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath

from cli_engineer.toolchains.reports import Case, JUnitTest, Recording, Report, is_one_command, read_junit
from cli_engineer.toolchains.toolchain import (
    Gates,
    Generated,
    Instrumentation,
    Language,
    Packages,
    Project,
    Reporting,
    RunnerOutput,
    Site,
    Tests,
    Toolchain,
)

_GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_MARKS = ("pom.xml", *_GRADLE_FILES)
_MAVEN = re.compile(r"(\./mvnw|mvn) ")
_REPORT_FOLDERS = ("target/surefire-reports", "build/test-results/*")
_MODULE_DEPTHS = ("", "*/", "*/*/", "*/*/*/")
_EMPTY_VALUES = {"": "", "void": "", "boolean": "false"} | dict.fromkeys(
    ("byte", "short", "char", "int", "long", "float", "double"), "0"
)
_COVERAGE_MARK = (
    'try { if (System.getProperties().putIfAbsent("mark-NUMBER", "") == null) '
    'new java.io.File(System.getenv("CLI_ENGINEER_REPORTS"), "mark-NUMBER").createNewFile(); } '
    "catch (java.io.IOException markFailure) {}"
)


def _test_command(project: Project) -> str | None:
    """Offline, since checks have no network, and both tools would otherwise look for updates."""
    if (project.root / "pom.xml").is_file():
        return f"{_program(project, 'mvnw', 'mvn')} --offline --batch-mode --quiet --fail-at-end test"
    if any((project.root / name).is_file() for name in _GRADLE_FILES):
        return f"{_program(project, 'gradlew', 'gradle')} --offline --no-daemon --continue cleanTest test"
    return None


def _program(project: Project, wrapper: str, installed: str) -> str:
    return f"./{wrapper}" if (project.root / wrapper).is_file() else installed


def _gates(project: Project) -> Iterator[str]:
    if "spotless" in project.text("pom.xml"):
        yield f"{_program(project, 'mvnw', 'mvn')} --offline --batch-mode --quiet spotless:check"
    if any("spotless" in project.text(name) for name in _GRADLE_FILES):
        yield f"{_program(project, 'gradlew', 'gradle')} --offline --no-daemon spotlessCheck"


def _narrowed(recording: Recording, command: str) -> str:
    """Gradle is not narrowed, because it fails in each module that has none of the wanted tests."""
    if not recording.files or not _MAVEN.match(command) or not is_one_command(command):
        return command
    classes = shlex.quote(",".join(PurePosixPath(file).stem for file in recording.files))
    return f"{command} -Dtest={classes} -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"


def _read(recording: Recording) -> Report:
    if not any((recording.folder / mark).is_file() for mark in _MARKS):
        return Report()
    cases: list[Case] = []
    for module in _modules(recording.folder):
        files = [file for folder in _REPORT_FOLDERS for file in module.glob(f"{folder}/TEST-*.xml")]
        for file in files:
            if file.stat().st_mtime >= recording.began:  # those of earlier runs stay where they were
                cases += read_junit(file, partial(_case, recording, module))
    return Report(cases)


def _modules(folder: Path) -> list[Path]:
    return [found.parent for depth in _MODULE_DEPTHS for found in folder.glob(f"{depth}src")]


def _case(recording: Recording, module: Path, test: JUnitTest) -> Case:
    outer_class, _, inner_class = test.class_name.partition("$")
    file = next(module.glob(f"src/*/*/{outer_class.replace('.', '/')}.*"), None)
    name = test.name.removesuffix("()")
    if file is None:
        return recording.case("", f"{test.class_name}::{name}", test.state, test.text)
    return recording.case(file, f"{inner_class}::{name}" if inner_class else name, test.state, test.text)


def _variables(site: Site, inherited: Mapping[str, str]) -> dict[str, str]:
    """Gradle has to write its home, so it gets one of ours, and reads the user's dependencies where they are."""
    caches = Path(os.environ.get("GRADLE_USER_HOME") or Path.home() / ".gradle") / "caches"
    return {"GRADLE_RO_DEP_CACHE": str(caches)} if (caches / "modules-2").is_dir() else {}


_INSTRUMENTATION = Instrumentation(
    statements=r".*_statement|local_variable_declaration",
    coverage_mark=_COVERAGE_MARK,
    early_return=lambda result: f"if (true) return {_EMPTY_VALUES.get(result, 'null')}",
)

TOOLCHAIN = Toolchain(
    marks=_MARKS,
    languages=(
        Language(
            name="java", suffixes=(".java",), grammar="tree_sitter_java:language", instrumentation=_INSTRUMENTATION
        ),
    ),
    tests=Tests(
        command=_test_command,
        runners=(r"(mvnw?|gradlew?) (.* )?test\b",),
        files=(r"Tests?\.(java|kt)$",),
        settings=(r"pom\.xml", r"build\.gradle(\.kts)?"),
        selectors=(r"skipTests", r"<exclude>"),
        skips=(r"@Disabled", r"@Ignore"),
        declarations=(r"@Test\b",),
        frameworks={"JUnit": r"org\.junit"},
    ),
    reporting=Reporting(command=_narrowed, read=_read),
    gates=Gates(commands=_gates, programs=(r"(mvnw?|gradlew?) .*spotless",)),
    output=RunnerOutput(cannot_start=(r"in offline mode", r"available for offline mode")),
    packages=Packages(
        caches={"GRADLE_USER_HOME": "gradle"},
        borrowed={"GRADLE_USER_HOME": (".gradle/init.d", ".gradle/jdks")},
        in_home=(
            "~/.m2/repository",
            "~/.m2/wrapper",
            "~/.m2/settings.xml",
            "~/.m2/toolchains.xml",
            "~/.gradle/caches",
            "~/.gradle/wrapper",
            "~/.sdkman",
            "~/.jenv",
            "~/.jdks",
            "$JAVA_HOME",
            "$ANDROID_HOME",
            "$CLASSPATH",
        ),
        unpacked={"GRADLE_USER_HOME": (".gradle", "wrapper/dists/*/*/*")},
    ),
    generated=Generated(
        ignored=("target/", "build/", ".gradle/", "*.class"),
        caches=(r"\.gradle",),
        cache_marks=("maven-status",),
        build_folders=("build", "target"),
    ),
    variables=_variables,
)
