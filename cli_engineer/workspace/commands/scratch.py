"""Makes a scratch copy of the project, as a place for commands to run."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from cli_engineer.core.storage import exclusive
from cli_engineer.errors import Busy
from cli_engineer.sandbox.policy import StandIn
from cli_engineer.toolchains.preparing import Provision
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import ProjectCopy, Purpose, detach, surroundings
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.lending import lend_to_a_copy
from cli_engineer.workspace.roots import repository_around


def scratch_place(
    workspace: Workspace,
    shell: Shell,
    cleanup: ExitStack,
    provision: Provision | None = None,
    purpose: Purpose = Purpose.SCRATCH,
) -> tuple[ProjectCopy, Place]:
    """The copy is removed when `cleanup` closes. It has the project's present `provision`, unless it is given one."""
    parent = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=shell.temp, ignore_cleanup_errors=True)))
    top = repository_around(workspace.root) if workspace.git else None
    original = top or workspace.root
    stand_in = StandIn(workspace.root, original, alias=parent / "original" / original.name)
    for folder in (parent / "copy", stand_in.alias.parent):
        folder.mkdir()
    stand_in.alias.symlink_to(original)

    root = surroundings(workspace, parent / "copy")
    tree = ProjectCopy(workspace, root, purpose, through=stand_in.alias / workspace.root.relative_to(original))
    if top and shell.is_confined:  # commands ask git for history, and cannot write there
        (parent / "copy" / top.name / ".git").symlink_to(stand_in.alias / ".git")
    if not shell.is_confined:
        detach(parent / "copy", original, stand_in.alias)
    provision = provision or shell.provision
    if purpose is not Purpose.BARE:
        lend_to_a_copy(provision, root)
    place = Place(root, builds=_build_folder(shell, cleanup), provision=provision)
    return tree, replace(place, stand_in=stand_in) if shell.can_stand_in(root, stand_in) else place


def _build_folder(shell: Shell, cleanup: ExitStack) -> Path:
    """The project's lasting one, so that dependencies are built once, unless another copy is using that."""
    lasting = shell.cache / "builds"
    lasting.mkdir(exist_ok=True)
    try:
        cleanup.enter_context(exclusive(lasting, f"{lasting} is in use."))
    except Busy:
        return shell.temp / "builds"
    return lasting
