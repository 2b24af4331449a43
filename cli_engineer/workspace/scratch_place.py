"""A scratch copy of the project in which commands can run as they would in the project itself."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from cli_engineer.core.storage import exclusive
from cli_engineer.errors import Busy
from cli_engineer.workspace.copies import ProjectCopy, surroundings
from cli_engineer.workspace.environment import Place
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import repository_top
from cli_engineer.workspace.shell import Shell


def scratch_place(workspace: Workspace, shell: Shell, cleanup: ExitStack) -> tuple[ProjectCopy, Place]:
    """The copy is removed when `cleanup` closes."""
    parent = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=shell.temp, ignore_cleanup_errors=True)))
    tree = ProjectCopy(workspace, surroundings(workspace, parent))
    top = repository_top(workspace.root)
    if top and workspace.git and shell.is_confined:  # commands ask git for history, and cannot write there
        (parent / top.name / ".git").symlink_to(top / ".git")
    return tree, Place(tree.root, builds=_build_folder(shell, cleanup))


def _build_folder(shell: Shell, cleanup: ExitStack) -> Path:
    """The project's lasting one, so that dependencies are built once, unless another copy is using that."""
    lasting = shell.cache / "builds"
    lasting.mkdir(exist_ok=True)
    try:
        cleanup.enter_context(exclusive(lasting, f"{lasting} is in use."))
    except Busy:
        return shell.temp / "builds"
    return lasting
