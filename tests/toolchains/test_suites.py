"""Which command is taken for a project's suite."""

import pytest

from cli_engineer.proof.checks.discovery import project_checks
from cli_engineer.workspace.files import Workspace

CODE = {"shop/__init__.py": "", "shop/tests/sums.py": "def test_sum():\n    pass\n"}
USUAL = {"shop/__init__.py": "", "tests/test_sums.py": "def test_sum():\n    pass\n"}


def ci(*lines):
    return {
        ".github/workflows/ci.yml": "jobs:\n  test:\n    steps:\n" + "".join(f"      - run: {line}\n" for line in lines)
    }


SUITES = {
    "a script": (CODE | {"runtests.py": ""}, "python runtests.py"),
    "a script in CI": (
        CODE | {"tools/tests.py": ""} | ci("coverage run --source=shop tools/tests.py -v"),
        "python tools/tests.py -v",
    ),
    "unittest in CI": (CODE | ci("python -m unittest discover -p '*.py'"), "python -m unittest discover -p '*.py'"),
    "tox": (
        USUAL | {"tox.ini": "[testenv]\ncommands = pytest --cov shop --doctest-modules {toxinidir}/shop {posargs}\n"},
        "python -m pytest -q --doctest-modules shop tests",
    ),
    "nox": (
        CODE | {"noxfile.py": "session.run(\n    'pytest', '-n', '4', 'shop/tests/sums.py', *session.posargs\n)\n"},
        "python -m pytest -q shop/tests/sums.py",
    ),
    "Django's settings": (
        USUAL | {"tox.ini": "setenv =\n  DJANGO_SETTINGS_MODULE = tests.settings\ncommands = django-admin test\n"},
        "DJANGO_SETTINGS_MODULE=tests.settings python -m django test",
    ),
    "a share of the tests is not the suite": (
        USUAL | ci("uv run --frozen pytest tests/unit -m 'not slow' --cov"),
        "python -m pytest -q",
    ),
    "a script of another folder": (USUAL | ci("python manage.py test"), "python -m pytest -q"),
    "a lone test.py": ({"shop.py": "", "test.py": "def test_sum():\n    pass\n"}, "python -m pytest -q test.py"),
    "only doctests": ({"shop.py": "", "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}, "python -m pytest -q"),
    "a shell script": ({"calc.c": "", "run_tests.sh": ""}, "bash run_tests.sh"),
    "another npm script": ({"package.json": "{}"} | ci("npm ci", "npm run test:unit"), "npm run test:unit"),
    "none": ({"shop.py": ""} | ci("pip install pytest", "node build.js"), None),
}


@pytest.mark.parametrize(("files", "expected"), SUITES.values(), ids=SUITES)
def test_the_suite_is_the_one_that_the_project_has(user, files, expected):
    user.has(files)
    assert [check.command for check in project_checks(Workspace(user.cwd))] == ([expected] if expected else [])
