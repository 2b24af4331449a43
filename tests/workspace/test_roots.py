"""Every command finds the same project around a folder."""

from pathlib import Path

import pytest
from support.replies import ONE, WHOLE

from cli_engineer.workspace.roots import project_root


@pytest.mark.parametrize(
    ("files", "folder", "root"),
    [
        (["lib/src/a.py"], "lib/src", "."),
        (["lib/src/a.py", "pyproject.toml"], "lib/src", "."),
        (["lib/src/a.py", "pyproject.toml", "lib/go.mod"], "lib/src", "lib"),
        (["lib/package.json", "pyproject.toml"], "lib", "lib"),
        (["ignored/a.py", "pyproject.toml"], "ignored", "ignored"),
    ],
)
def test_it_is_the_nearest_folder_with_a_manifest_or_else_the_repository(user, files, folder, root):
    user.has({".gitignore": "ignored\n", **dict.fromkeys(files, "")}, git=True)
    assert project_root(user.cwd / folder) == user.cwd / root


@pytest.mark.parametrize("home_is_a_repository", [False, True])
def test_a_folder_in_no_repository_of_its_own_stands_alone(user, home_is_a_repository):
    folder = Path.home() / "code/app"
    folder.mkdir(parents=True)
    (folder.parent / "pyproject.toml").touch()
    if home_is_a_repository:
        user.git("init", "-q", Path.home())
    assert project_root(folder) == folder


def test_verify_judges_the_project_that_a_run_has_changed(user, monkeypatch):
    user.has({"a.py": "x = 0\n", "docs/notes.md": ""}, git=True)
    monkeypatch.chdir(user.cwd / "docs")
    user.script(planner=ONE, executor=WHOLE)
    ran = user.types("fix a.py", "--json").json
    assert (ran["workspace"], ran["files"]) == (str(user.cwd), ["a.py"])
    assert user.verifies().json["files"] == ["a.py"]
