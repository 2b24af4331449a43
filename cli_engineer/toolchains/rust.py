"""Rust: cargo."""

from cli_engineer.toolchains.toolchain import Generated, Language, Packages, Project, RunnerOutput, Tests, Toolchain


def _test_command(project: Project) -> str | None:
    if (project.root / "Cargo.toml").is_file():
        return "cargo test --no-fail-fast"
    return None


TOOLCHAIN = Toolchain(
    order=30,
    marks=("Cargo.toml",),
    languages=(Language(name="rust", suffixes=(".rs",), grammar="tree_sitter_rust:language"),),
    tests=Tests(
        command=_test_command,
        runners=(r"cargo (run )?test",),
        settings=(r"Cargo\.toml",),
        skips=(r"#\[ignore",),
        declarations=(r"#\[test\]",),
    ),
    output=RunnerOutput(
        results=(r"^test (?P<name>\S+) \.\.\. (?:(?P<passed>ok)|FAILED)$",),
        noise=(r"test .* \.\.\. ok$",),
        no_tests=(r"^running 0 tests",),
        some_passed=(r"\b[1-9]\d* passed",),
    ),
    packages=Packages(
        installs=(r"\bcargo\s+(fetch|add|update)\b",),
        manifests={"cargo": "Cargo.toml"},
        manifest_options=("--manifest-path",),
        offline={"CARGO_NET_OFFLINE": "true"},
        stores={"CARGO_HOME": "cargo"},
        borrowed={"CARGO_HOME": (".cargo/config.toml", ".cargo/bin")},
        credentials=(".cargo/credentials", ".cargo/credentials.toml"),
    ),
    generated=Generated(cache_marks=("CACHEDIR.TAG",), lock_files=(r"Cargo\.lock",)),
)
