"""A scratch tree is cheap, and nothing that is done in it reaches the project."""

from cli_engineer import ArtifactManager
from cli_engineer.workspace.copies import ProjectCopy
from cli_engineer.workspace.files import Workspace


def test_ignored_data_and_dependencies_are_linked_and_never_written_through(user, tmp_path):
    user.has({"a.js": "1\n", ".gitignore": "node_modules\ndata\nbuilt\n"}, git=True)
    user.has({"node_modules/lib/index.js": "old\n", "data/big.bin": bytes(11_000_000), "built/version.js": "2\n"})
    (user.cwd / "shortcut").symlink_to(user.cwd / "built")
    store = ArtifactManager(user.cwd, tmp_path / "records").store
    copy = tmp_path / "copy"

    store.replace_in(
        ProjectCopy(Workspace(user.cwd), copy), {"node_modules/lib/index.js": store.add(b"new\n"), "a.js": None}
    )
    (copy / "shortcut/version.js").write_text("3\n")

    assert (copy / "data").is_symlink() and not (copy / "a.js").exists()
    assert (copy / "node_modules/lib/index.js").read_text() == "new\n"
    assert [user.reads(name) for name in ("node_modules/lib/index.js", "built/version.js")] == ["old\n", "2\n"]


def test_a_source_folder_with_the_name_of_a_secret_file_is_copied(user, tmp_path):
    user.has({"app/credentials/store.py": "x = 1\n", "credentials": "key = 1\n"})
    ProjectCopy(Workspace(user.cwd), tmp_path / "copy")
    assert not (tmp_path / "copy/app/credentials").is_symlink() and (tmp_path / "copy/credentials").is_symlink()
