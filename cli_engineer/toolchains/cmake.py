"""CMake and CTest. The build goes outside the project, so that the user's own build folder is left as it is."""

import os
import re
import shlex
from collections.abc import Mapping

from cli_engineer.core.storage import digest
from cli_engineer.toolchains.reports import Recording, Report, read_junit
from cli_engineer.toolchains.toolchain import Generated, Project, Reporting, RunnerOutput, Site, Tests, Toolchain

_HAS_TESTS = re.compile(r"enable_testing\s*\(|include\s*\(\s*CTest", re.IGNORECASE)
_ENDS_IN_CTEST = re.compile(r"(^|&& )ctest\b[^|;&<>]*$")
_BUILD_AND_TEST = (
    'cmake -S . -B "$CMAKE_BUILD" --log-level=WARNING && cmake --build "$CMAKE_BUILD" --parallel 4'
    ' && ctest --test-dir "$CMAKE_BUILD" --output-on-failure'
)


def _test_command(project: Project) -> str | None:
    return _BUILD_AND_TEST if _HAS_TESTS.search(project.text("CMakeLists.txt")) else None


def _with_junit(recording: Recording, command: str) -> str:
    if not _ENDS_IN_CTEST.search(command):
        return command
    return f"{command} --output-junit {shlex.quote(str(recording.reports / 'ctest.xml'))}"


def _read(recording: Recording) -> Report:
    return Report(
        read_junit(recording.reports / "ctest.xml", lambda test: recording.case("", test.name, test.state, test.text))
    )


def _variables(site: Site, inherited: Mapping[str, str]) -> dict[str, str]:
    """A build folder belongs to one source folder."""
    return {"CMAKE_BUILD": str(site.temp / f"cmake-{digest(os.fsencode(site.folder))[:8]}")}


TOOLCHAIN = Toolchain(
    order=60,
    tests=Tests(command=_test_command, title="ctest", runners=(r"ctest",), settings=(r"CMakeLists\.txt",)),
    reporting=Reporting(command=_with_junit, read=_read),
    output=RunnerOutput(
        noise=(r"\[ *\d+%\] ", r" +Start +\d+: ", r" *\d+/\d+ Test .* Passed "),
        no_tests=(r"No tests were found",),
    ),
    generated=Generated(cache_marks=("CMakeCache.txt",)),
    variables=_variables,
)
