"""Runs a project's git hooks on a commit that is about to be made.

A model may have edited them, so they run in the sandbox, in a clone that has the commit's files staged.
"""

import os
import shlex
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.artifacts.working_copy import make_working_copy
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.text import clip, listed
from cli_engineer.errors import Refusal
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.prepare.preparer import Preparer
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import Purpose, detach, temporary_folder
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Branches, Git, repository_top
from cli_engineer.workspace.lending import lend_to_a_copy

_MESSAGE_FILE = ".git/COMMIT_EDITMSG"
_ARGUMENTS = {"pre-commit": [], "prepare-commit-msg": [_MESSAGE_FILE, "message"], "commit-msg": [_MESSAGE_FILE]}
_AS_GIT_SETS_THEM = "GIT_INDEX_FILE=.git/index GIT_EDITOR=:"
_CANNOT_START = (126, 127)
_LONGEST_OUTPUT = 400


@dataclass(frozen=True)
class CommitHooks:
    """Those that git runs before a commit, for one run's files."""

    span: Span
    project: Workspace
    """The user's own folder."""
    store: VersionStore
    settings: Settings

    def pass_on(self, state: FileStates, parent: str | None, branch: str | None, message: str) -> str:
        """Returns the message as the hooks leave it. Raises Refusal if one refuses, or cannot start."""
        top = repository_top(self.project.root)
        assert top
        folder = Git(top).hooks_folder()
        names = [name for name in _ARGUMENTS if os.access(top / folder / name, os.X_OK)]
        if not names:
            return message
        with temporary_folder() as temp, ExitStack() as cleanup:
            shell = Shell(self.project, self.settings, temp)
            clone = self._stage(state, parent, branch, Path(tempfile.mkdtemp(dir=shell.temp)))
            preparer = Preparer(shell, self.settings, cleanup, only_reuses=True)
            lend_to_a_copy(preparer.prepare(self.span, ChangeSet([], self.project, self.store)).provision, clone.root)
            clones_top = repository_top(clone.root)
            assert clones_top
            if not shell.is_confined:
                detach(clones_top, top)
            (clones_top / _MESSAGE_FILE).write_text(message, "utf-8", errors="replace")
            for name in names:
                hook = clones_top / folder / name
                self._run(hook if hook.exists() else top / folder / name, shell, clone.root, clones_top)
            if rewritten := clone.differing_from(state):
                self.span.notice(f"The commit has {listed(rewritten)} as proved, and not as a hook has rewritten it.")
            return Workspace(clones_top / ".git").text("COMMIT_EDITMSG") or message

    def _stage(self, state: FileStates, parent: str | None, branch: str | None, folder: Path) -> Workspace:
        """Git is never run in the clone again outside the sandbox, as a hook may change its settings."""
        clone = Workspace(make_working_copy(self.project, parent, folder, Purpose.SCRATCH))
        git = Git(clone.root)
        VersionStore(clone, self.store.objects.folder).lay_out(state)
        contents = {
            path: (version, self.store.content(version)) if version else None for path, version in state.items()
        }
        git.require("read-tree", Branches(git).tree_with(contents, parent or git.require("mktree")))
        git.run("update-index", "-q", "--refresh")
        if branch:
            if parent:
                git.require("update-ref", f"refs/heads/{branch}", parent)
            git.require("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        git.require("config", "include.path", str(Git(self.project.root).folders()[-1] / "config"))
        return clone

    def _run(self, hook: Path, shell: Shell, place: Path, top: Path) -> None:
        """It is approved by its name, since its path and arguments would look like a write to git's folder."""
        command = f"cd {shlex.quote(str(top))} && {_AS_GIT_SETS_THEM} {shlex.join([str(hook), *_ARGUMENTS[hook.name]])}"
        finished = shell.run(
            self.span,
            f"./{hook.name}",
            self.settings.check_timeout,
            place=Place(place),
            adjust=lambda _, variables: (command, variables),
        )
        if finished.code == 0:
            return
        said = clip(finished.output.strip(), _LONGEST_OUTPUT) or f"exit code {finished.code}"
        if finished.code is None:
            raise Refusal(f"the {hook.name} hook did not finish in {self.settings.check_timeout:g} s")
        if finished.code in _CANNOT_START:
            raise Refusal(f"the {hook.name} hook cannot start in the sandbox ({said})")
        raise Refusal(f"the {hook.name} hook refused ({said})")
