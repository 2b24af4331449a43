"""Which command runs a Python project's tests.

Its CI, tox, nox or Makefile knows best which runner it has, and where tests lie that a plain pytest would not find.
Their other options serve their own setting, with its plugins and its share of the tests, and are left behind.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from cli_engineer.core.text import joined
from cli_engineer.toolchains.project_files import automation_lines, spelled_out
from cli_engineer.toolchains.python.environment import environment_of, has_package, has_pytest_settings
from cli_engineer.toolchains.toolchain import Project

PLAIN_PYTEST = "python -m pytest -q"

_NEEDS_PYTEST = re.compile(r"\bpytest\b|^(async )?def test|^class Test\w*(\(\))?:", re.MULTILINE)
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_SETTINGS_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_OWN_RUNNERS = ("runtests.py", "run_tests.py", "tests/runtests.py", "tests/run_tests.py")

_VARIABLES = r"(?:\w+=\S+ )*"
_PYTHON = r"(?:python[\d.]*(?: -W ?\S+| -X ?\w+| -[bBu]+)* |coverage run(?: --?(?!m )[\w=.,/-]+)* )"
_PYTEST = re.compile(rf"{_VARIABLES}(?:{_PYTHON}-m )?py\.?test(?= |$)")
_ANOTHER_RUNNER = re.compile(
    rf"({_VARIABLES})(?:{_PYTHON}(?:-m )?|\./)?"
    r"((?:unittest|django test|django-admin test|(?:\S*/)?manage\.py test|(?:\S*/)?(?:run_?)?tests?\.py)(?: .*)?)$"
)
_FINDS_MORE = re.compile(r"--doctest-(modules|glob)\b|--pyargs$|python_(files|classes|functions)=")
_NEEDED_OPTIONS = re.compile(r"--(doctest-modules|pyargs)|(--(doctest-glob|ds|import-mode|ignore)|-o|-c)([= ].*)?")
_TAKES_A_VALUE = re.compile(r"-[ocmknpW]|--(doctest-glob|ds|import-mode|ignore|deselect|cov[\w-]*|junit-?xml)")
_SETTINGS_MODULE = re.compile(r"""DJANGO_SETTINGS_MODULE ?[=:] ?["']?([\w.]+)["']?( |$)""")


def test_command(project: Project) -> str | None:
    paths = project.listing()
    if not any(path.endswith(".py") for path in paths):
        return None
    lines = automation_lines(project)
    test_files = [path for path in paths if _TEST_FILE.search(path)]
    calls_of_pytest = spelled_out(lines, _PYTEST.pattern)
    command = None
    if not calls_of_pytest and not has_pytest_settings(project.root):
        command = min(_other_runners(project, lines), key=len, default=None) or _own_runner(project, test_files)
    command = command or _wider_pytest(project, calls_of_pytest, test_files) or _usual_runner(project, test_files)
    return command and joined([_django_settings(lines, command), command], " ")


def _other_runners(project: Project, lines: list[str]) -> Iterator[str]:
    """One that is started in another folder is of no use here."""
    for line in spelled_out(lines, _ANOTHER_RUNNER.pattern):
        if found := _ANOTHER_RUNNER.match(line):
            variables, runner = found.groups()
            program = runner.split()[0]
            if not program.endswith(".py"):
                yield f"{variables}python -m {runner.replace('django-admin', 'django', 1)}"
            elif (project.root / program).is_file():
                yield f"{variables}python {runner}"


def _own_runner(project: Project, test_files: Sequence[str]) -> str | None:
    if test_files and "django" in project.text("manage.py").lower():
        return "python manage.py test"
    return next((f"python {script}" for script in _OWN_RUNNERS if (project.root / script).is_file()), None)


def _wider_pytest(project: Project, calls: list[str], test_files: Sequence[str]) -> str | None:
    """The first call that finds tests which a plain one would not, with every folder that holds the usual ones."""
    for call in calls:
        options, targets = _options_and_targets(_PYTEST.sub("", call))
        if "--pyargs" not in options:
            targets = [target for target in targets if (project.root / target).exists()]
        names_an_unusual_file = any(target.endswith(".py") and not _TEST_FILE.search(target) for target in targets)
        if names_an_unusual_file or any(map(_FINDS_MORE.search, options)):
            usual = [path.partition("/")[0] for path in test_files if path.startswith("test")] if targets else []
            words = [*options, *map(shlex.quote, dict.fromkeys([*(target.rstrip("/") for target in targets), *usual]))]
            return joined(["python -m pytest -q", *words], " ")
    return None


def _options_and_targets(arguments: str) -> tuple[list[str], list[str]]:
    """Of the options, only those that decide which tests there are."""
    words = re.findall(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""", arguments)
    options = []
    targets = []
    while words:
        word = words.pop(0)
        if _TAKES_A_VALUE.fullmatch(word) and words and not words[0].startswith("-"):
            word += f" {words.pop(0)}"
        if _NEEDED_OPTIONS.fullmatch(word):
            options.append(word)
        elif not word.startswith("-"):
            targets.append(word.strip("\"'"))
    return options, targets


def _usual_runner(project: Project, test_files: Sequence[str]) -> str | None:
    if not test_files:
        return _pytest_for_unusual_names(project)
    environment = environment_of(project.root)
    if environment and not has_package(environment, "pytest") and "unittest" in project.text(test_files[0]):
        is_no_package = test_files[0].startswith("tests/") and not (project.root / "tests/__init__.py").exists()
        return "python -m unittest discover -s tests" if is_no_package else "python -m unittest discover"
    if all(path.endswith("tests.py") for path in test_files):
        return "python -m pytest -q -o 'python_files=tests.py'"
    return PLAIN_PYTEST


def with_unittest_alone(project: Project) -> str | None:
    """The command, if all its tests lie in one folder and are of the kind that unittest finds."""
    files = [PurePosixPath(path) for path in project.listing() if _TEST_FILE.search(path)]
    folders = {str(file.parent) for file in files}
    are_found = all(
        file.name.startswith("test") and not _NEEDS_PYTEST.search(project.text(str(file))) for file in files
    )
    if len(folders) != 1 or not are_found or any(path.endswith("conftest.py") for path in project.listing()):
        return None
    [folder] = folders
    is_found_from_the_top = folder == "." or f"{folder}/__init__.py" in project.listing()
    return "python -m unittest discover" + ("" if is_found_from_the_top else f" -s {shlex.quote(folder)}")


def _pytest_for_unusual_names(project: Project) -> str | None:
    if has_pytest_settings(project.root):
        has_tests = any(path.endswith(".py") and "test" in path.replace("conftest", "") for path in project.listing())
        has_doctests = any("--doctest" in project.text(name) for name in _SETTINGS_FILES)
        return "python -m pytest -q" if has_tests or has_doctests else None
    return "python -m pytest -q test.py" if "def test" in project.text("test.py") else None


def _django_settings(lines: list[str], command: str) -> str:
    """The assignment that tells Django its settings, if the project has the one value for that."""
    modules = {found[1] for found in map(_SETTINGS_MODULE.search, lines) if found}
    is_needed = len(modules) == 1 and "manage.py" not in command and "DJANGO_SETTINGS_MODULE" not in command
    return f"DJANGO_SETTINGS_MODULE={modules.pop()}" if is_needed else ""
