"""Go: modules and `go test`."""

from collections.abc import Mapping

from cli_engineer.toolchains.toolchain import (
    Generated,
    Language,
    Packages,
    Project,
    RunnerOutput,
    Site,
    Tests,
    Toolchain,
)


def _test_command(project: Project) -> str | None:
    if (project.root / "go.mod").is_file():
        return "go test -v ./..."
    return None


def _variables(site: Site, inherited: Mapping[str, str]) -> dict[str, str]:
    # Go makes its module cache read-only by default, and then the user could not delete it.
    variables = {"GOFLAGS": f"{inherited.get('GOFLAGS', '')} -modcacherw".strip()}
    if site.is_new:
        variables["GOWORK"] = "off"
    return variables


TOOLCHAIN = Toolchain(
    order=40,
    marks=("go.mod",),
    languages=(Language(name="go", suffixes=(".go",), grammar="tree_sitter_go:language"),),
    tests=Tests(
        command=_test_command,
        runners=(r"go (run )?test",),
        settings=(r"go\.mod",),
        skips=(r"\bt\.Skip",),
    ),
    output=RunnerOutput(
        results=(
            r"^ *--- (?:(?P<passed>PASS)|FAIL): (?P<name>\S+)",
            r"^FAIL\s+(?P<name>\S+) \[(?:build|setup) failed\]",
        ),
        noise=(r" *--- PASS", r" *=== RUN"),
        no_tests=(r"\[no test files\]",),
        some_passed=(r"^ok\s",),
    ),
    packages=Packages(
        installs=(r"\bgo\s+(get|mod\s+(download|tidy|vendor))\b",),
        offline={"GOPROXY": "off"},
        caches={"GOCACHE": "go-build"},
        stores={"GOPATH": "go", "GOMODCACHE": "go/pkg/mod"},
    ),
    generated=Generated(lock_files=(r"\.sum",)),
    variables=_variables,
)
