"""Python: pytest, unittest and Django's runner; pip, uv and the like."""

from collections.abc import Iterator
from pathlib import Path

from cli_engineer.toolchains.python import checks, environment, installing, running, suite
from cli_engineer.toolchains.toolchain import (
    Calling,
    Gates,
    Generated,
    Instrumentation,
    Language,
    Packages,
    Reporting,
    RunnerOutput,
    Running,
    Tests,
    Toolchain,
)


def _bytecode_of(file: Path) -> Iterator[Path]:
    """Python trusts bytecode whose source has the same size and time to the second, which a quick edit can have."""
    if file.suffix == ".py":
        for cached in (file.parent / "__pycache__").glob("*.pyc"):
            if cached.name.startswith(f"{file.stem}."):
                yield cached


_INSTRUMENTATION = Instrumentation(
    statements=r"(?!import|future).*_statement",
    coverage_mark='__import__("cli_engineer_marks").mark_NUMBER',
    early_return=lambda result: "return",
    negation="not ({})",
    nothing="pass",
    calling=Calling(
        program=("python", str(checks.SCRIPTS / "make_calls.py")),
        mark='__import__("builtins").__dict__.setdefault("cli_engineer_reached", set()).add(NUMBER)',
        watch_file=lambda *given: f'__import__("cli_engineer_calls").watch(globals(), *{given!r})',
        constants=("None", "False", "True"),
        has_named_arguments=True,
    ),
)

TOOLCHAIN = Toolchain(
    order=10,
    marks=("pyproject.toml", "setup.py"),
    languages=(
        Language(
            name="python",
            suffixes=(".py", ".pyi"),
            grammar="tree_sitter_python:language",
            syntax_error=environment.syntax_error,
            instrumentation=_INSTRUMENTATION,
            imports=running.IMPORTS,
        ),
    ),
    tests=Tests(
        command=suite.test_command,
        runners=(r"pytest", r"unittest", r"tox", r"python3? \S*(run_?tests\.py|manage\.py test)"),
        settings=(r"conftest\.py", r"\.?pytest\.(ini|toml)", r"tox\.ini", r"setup\.cfg", r"pyproject\.toml"),
        hooks=("conftest.py",),
        selectors=(r"addopts", r"testpaths", r"python_files", r"norecursedirs"),
        skips=(
            r"(mark|pytest)\.(skip|xfail)",
            r"@(unittest\.)?(skip|expectedFailure)",
            r"skipTest",
            r"collect_ignore|modifyitems|makereport",  # hooks that can drop a test or change its result
        ),
        frameworks={
            "pytest": r"import pytest|^def test_",
            "unittest": r"import unittest|from unittest import|\(\w*TestCase\)",
        },
    ),
    reporting=Reporting(command=checks.command, variables=checks.variables, can_fork=lambda path: path.endswith(".py")),
    gates=Gates(narrowed=checks.narrowed_gate, commands=checks.gates, programs=checks.PROGRAMS),
    output=RunnerOutput(
        noise=(r".* PASSED ", r".* \.\.\. ok$", r"-+ generated xml file: "),
        no_tests=(
            r"no tests ran",
            r"^Ran 0 tests",
            r"^=* ?\d+ (skipped|deselected|warnings?)(, \d+ (skipped|deselected|warnings?))* in ",
        ),
        cannot_start=(
            r"python[\d.]*: (No module named|can't open file)",
            r"ERROR: (file or directory not found|usage:)",
        ),
        missing_package=(r"No module named '(\w+)",),
        missing_program=(r"FileNotFoundError: .* No such file or directory: '([a-z][\w+-]*)'",),
    ),
    packages=Packages(
        installs=(environment.INSTALLS,),
        managers=installing.MANAGERS,
        index_variables=(r"(PIP|UV)_\w*(INDEX|FIND_LINKS)\w*", r"POETRY_HTTP_BASIC_\w+"),
        proxy_variables=("PIP_PROXY",),
        chatter=(
            r"\s*(note|hint): ",
            r"\[notice\]",
            r"WARNING: ",
            r"\s*(\[end of output\]|[│╰].*(exit code|See above))",
        ),
        unreachable=(r"NewConnectionError|ConnectTimeoutError|ProxyError",),
        installed=environment.installed,
        elsewhere=environment.elsewhere,
        lent=running.LENT,
        before_install=environment.before_install,
        offline={"UV_OFFLINE": "1"},
        caches={"PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv"},
        borrowed={"XDG_CACHE_HOME": (".cache/pypoetry", ".cache/pre-commit")},
        in_home=environment.IN_HOME,
        from_above=(".python-version",),
        credentials=(".pypirc",),
        registry_tokens=(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
    ),
    preparing=installing.PREPARING,
    running=Running(
        setup=running.setup,
        start=running.start,
        tests_as_typed=running.tests_as_typed,
        missing_package=running.missing_package,
    ),
    generated=Generated(
        ignored=(".venv/", "__pycache__/", "*.egg-info/", ".pytest_cache/", "build/", "dist/", "htmlcov/"),
        dependency_folders=(".venv", "site-packages"),
        environment_marks=("pyvenv.cfg",),
        name_the_project=("bin/*", "lib/*/site-packages/*.pth", "lib/*/site-packages/__editable__*.py"),
        caches=(
            r"__pycache__|[^/]*\.pyc",
            r"\.(pytest|mypy|ruff)_cache|\.hypothesis|\.coverage",
            r"\.tox|\.nox|[^/]+\.egg-info",
        ),
        cache_marks=("conda-meta",),
        bytecode_folders=("__pycache__",),
        stale_after_write=_bytecode_of,
    ),
    withheld_variables=("PYTEST_ADDOPTS", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER", "PYTHONHOME"),
    variables=environment.variables,
)
