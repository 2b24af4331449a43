"""What a Python project's tests need is worked out from its manifests and its CI."""

import pytest

from cli_engineer.config.settings import Settings
from cli_engineer.toolchains.python.needs import needs
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.files import Workspace

PACKAGE = '[build-system]\nrequires = []\n\n[project]\nname = "shop"\ndependencies = ["zzweb>=2"]\n'
EXTRAS = '[project.optional-dependencies]\ntest = ["zzmock"]\ndocs = ["zzbook"]\ncli = ["zzargs"]\n'
CI = ".github/workflows/ci.yml"


@pytest.fixture
def needed(user, tmp_path):
    def by(files):
        user.has(files)
        workspace = Workspace(user.cwd)
        return needs(workspace, Shell(workspace, Settings(), tmp_path / "temp").site())

    (tmp_path / "temp").mkdir()
    return by


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"pyproject.toml": PACKAGE + EXTRAS}, ["pip install -e '.[test]'"]),
        (
            {"pyproject.toml": PACKAGE + EXTRAS, CI: "- run: pip install .[cli,docs]\n- run: pytest\n"},
            ["pip install -e '.[test,cli]'"],
        ),
        (
            {"pyproject.toml": PACKAGE + '[dependency-groups]\na = ["zza"]\ntests = [{include-group = "a"}, "zzb"]\n'},
            ["pip install -e . zzb zza"],
        ),
        ({"pyproject.toml": PACKAGE + EXTRAS, "uv.lock": ""}, ["uv sync --inexact --extra test"]),
        (
            {"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nzzmock = "^1"\n', "poetry.lock": ""},
            ["poetry install --with dev"],
        ),
        (
            {"requirements/base.txt": "zzweb\n", "requirements/test.txt": "-r base.txt\nzzmock\n"},
            ["pip install -r requirements/base.txt -r requirements/test.txt"],
        ),
        (
            {"setup.py": "setup(name='shop')\n", "tox.ini": "[testenv]\ndeps =\n  zzmock\n  old: zzsix\n"},
            ["pip install -e . zzmock"],
        ),
        (
            {"pyproject.toml": PACKAGE, "test_a.py": "import zzmock\n", CI: "- run: pip install -U zzmock; pytest\n"},
            ["pip install -e . zzmock"],
        ),
    ],
    ids=["an extra", "the CI's extras", "groups", "uv", "Poetry", "files", "tox", "named by the CI"],
)
def test_the_projects_own_manager_installs_what_its_tests_use(needed, files, commands):
    assert [step.typed for step in needed(files).steps] == commands


def test_a_word_of_the_ci_that_is_the_projects_own_is_never_fetched_as_a_package(needed):
    files = {"pyproject.toml": PACKAGE, "tests/test_a.py": "import tests.util, zzother\n"}
    found = needed(files | {CI: "- run: poetry run pytest zzother\n- run: pip install tests\n"})
    assert [step.typed for step in found.steps] == ["pip install -e ."]


def test_only_what_the_tests_cannot_do_without_counts_as_missing(needed):
    extras = '[project.optional-dependencies]\ntest = ["zzmock", "zzlint"]\n'
    assert needed({"pyproject.toml": PACKAGE + extras, "test_a.py": "import zzmock\n"}).missing == (
        "zzweb>=2",
        "zzmock",
    )
