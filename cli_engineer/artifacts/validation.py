"""Works out what a reply's blocks would make of each file, before anything is written."""

import html
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import assert_never

from cli_engineer.artifacts import edits, loss
from cli_engineer.artifacts.blocks import Action, Block
from cli_engineer.artifacts.files_seen import FilesSeen
from cli_engineer.artifacts.line_ends import rewrite
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, Rejection, Sight, Version
from cli_engineer.core.records.task import is_documentation
from cli_engineer.core.text import listed
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked
from cli_engineer.workspace.excerpts import Excerpt, excerpt
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.syntax import syntax_error
from cli_engineer.workspace.textfile import TextFile


class _NotSeen(Refusal):
    """The model would replace or delete a file that it has not seen as it is now. The refusal shows it the file."""

    def __init__(self, why: str, shown: Excerpt) -> None:
        super().__init__(f"The file {why}. Keep what is there, best with an edit. It now holds:\n{shown.text}")
        self.sight = shown.sight


@dataclass(frozen=True)
class BlockValidator:
    """Turns blocks into changes that are safe to land, or into rejections. A file takes all of its blocks or none."""

    workspace: Workspace
    store: VersionStore
    seen: FilesSeen | None = None
    """What the model has been shown. With None, the author is trusted to know every file."""
    intent: str = ""
    """The request and the step's description, which may explain a removal."""
    planned: Sequence[str] = ()
    """The files that the step names."""
    disposable: Sequence[str] = ()
    """Files that may be replaced unseen, and by something shorter."""
    claim: Callable[[str], None] = lambda path: None
    """Raises Refusal for a path that may not be written now."""
    notice: Callable[[str], None] = lambda message: None
    excerpt_budget: int = 20_000
    """How many bytes are shown of a file that the model should have seen."""

    def validate(self, blocks: Sequence[Block]) -> BlocksChecked:
        changes: list[Change] = []
        rejections: list[Rejection] = []
        sights: list[Sight] = []
        by_path: dict[str, list[Block]] = defaultdict(list)
        for block in blocks:
            try:
                by_path[self._path_meant(block)].append(block)
            except Refusal as refusal:
                rejections.append(Rejection(path=block.name, reason=str(refusal)))

        for path, own_blocks in by_path.items():
            other_blocks = "\n".join(block.body for block in blocks if block not in own_blocks)
            try:
                self.claim(path)
                _refuse_file_and_folder(path, changes)
                change = self._change(path, own_blocks, other_blocks)
            except Refusal as refusal:
                rejections.append(Rejection(path=path, reason=str(refusal)))
                if isinstance(refusal, _NotSeen):
                    sights.append(refusal.sight)
                continue
            changes.append(change)
            if change.after and self._is_known(path, change.before):
                sights.append(Sight(path=path, sha256=change.after.sha256))
        return BlocksChecked(changes=tuple(changes), rejections=tuple(rejections), sights=tuple(sights))

    def _path_meant(self, block: Block) -> str:
        """A name that leaves out its folders is taken for the one file that it can mean, except in a deletion."""
        workspace = self.workspace
        path = workspace.locate(block.name)
        as_named = workspace.root / block.name
        if block.action is Action.DELETE and as_named.is_symlink():  # the link goes, and not its target
            return os.path.normpath(f"{workspace.locate(str(as_named.parent))}/{as_named.name}")
        if path in self.planned or (workspace.root / path).exists():
            return path
        if block.action is Action.WRITE:
            candidates = [planned for planned in self.planned if planned.endswith(f"/{path}")]
            return workspace.locate(candidates[0]) if len(candidates) == 1 else path
        candidates = workspace.namesakes(path)
        if not candidates:
            return path
        if len(candidates) > 1 or block.action is Action.DELETE:
            raise Refusal(f"There is no such file. Give the whole path: {listed(candidates)}.")
        return workspace.locate(candidates[0])

    def _change(self, path: str, blocks: list[Block], other_blocks: str) -> Change:
        for block in blocks:
            if block.flaw:
                raise Refusal(block.flaw)
        before = self._keep_for_undo(path)
        if blocks[-1].action is Action.DELETE:
            if before and not before.is_link:
                self._check_deletion(path, before)
            return Change(path=path, before=before, after=None)

        file = self.workspace.read(path)[0] if before else TextFile()
        text = file.text
        for block in blocks:
            if block.action is Action.WRITE and before and not self._is_known(path, before):
                raise self._not_seen(path, before)
            text = self._apply(block, path, text, other_blocks, exists=before is not None or bool(text))
        if not any(block.force for block in blocks):
            text = self._with_valid_syntax(path, file.text, text)
        return Change(path=path, before=before, after=self.store.add(file.encode(text), replacing=before))

    def _keep_for_undo(self, path: str) -> Version | None:
        """Store the file's present content, having made sure that it can be written at all."""
        full = self.workspace.root / path
        nearest_existing = next(parent for parent in full.parents if parent.exists())
        is_no_file = full.exists() and not full.is_file() and not full.is_symlink()
        if is_no_file or not nearest_existing.is_dir():
            raise Refusal("A folder is in the way of this file, or a file in the way of its folder.")
        if not os.access(nearest_existing, os.W_OK) or (full.exists() and not os.access(full, os.W_OK)):
            raise Refusal("The file or its folder is read-only.")
        try:
            return self.store.keep(path)
        except OSError as error:
            raise Refusal(f"The old content cannot be kept for undo: {error}.") from None

    def _check_deletion(self, path: str, current: Version) -> None:
        """A file that the plan names may be deleted unseen, unless it has changed since the model saw it."""
        if self.seen is None or self.seen.saw_whole(path, current.sha256):
            return
        if path not in self.planned or self.seen.is_stale(path, current.sha256):
            raise self._not_seen(path, current)

    def _is_known(self, path: str, current: Version | None) -> bool:
        """Whether the file holds nothing that the model would overwrite without knowing."""
        if self.seen is None or current is None or current.size == 0 or path in self.disposable:
            return True
        return self.seen.saw_whole(path, current.sha256)

    def _not_seen(self, path: str, current: Version) -> _NotSeen:
        shown = excerpt(self.workspace, path, self.excerpt_budget)
        if self.seen and self.seen.is_stale(path, current.sha256):
            return _NotSeen("has changed since you saw it", shown)
        return _NotSeen("exists, and you had not seen it all", shown)

    def _apply(self, block: Block, path: str, old: str, other_blocks: str, exists: bool) -> str:
        body = self.workspace.secrets.unmask(block.body, old)
        match block.action:
            case Action.DELETE:
                return ""
            case Action.EDIT:
                new = _edited(path, old, body, exists)
            case Action.WRITE:
                new = rewrite(old, body)
            case _:
                assert_never(block.action)
        if old and path not in self.disposable:
            loss.refuse_placeholders(path, old, new, block.force)
            if block.action is Action.WRITE and not block.force:
                edits.refuse_markers(old, new)
                loss.refuse_fragment(path, old, new, self.intent, other_blocks)
        return new

    def _with_valid_syntax(self, path: str, old: str, new: str) -> str:
        """A file that our parser could not read before is not held against the change."""
        error = syntax_error(path, new)
        if error is None or (old and syntax_error(path, old)):
            return new
        decoded = html.unescape(new)
        if not old and syntax_error(path, decoded) is None:
            self.notice(f"{path} parsed only with its HTML entities decoded, so they were.")
            return decoded
        raise Refusal(f'Syntax error, {error}\nMend it. If it is right as it is, add force="true" to the tag.')


def _edited(path: str, old: str, hunks: str, exists: bool) -> str:
    try:
        return edits.apply_hunks(old, hunks, is_prose=is_documentation(path) or path.endswith(".txt"))
    except Refusal:
        if exists:
            raise
        raise Refusal("There is no such file to edit. To create it, send the whole file.") from None


def _refuse_file_and_folder(path: str, accepted: Sequence[Change]) -> None:
    for change in accepted:
        if path.startswith(f"{change.path}/") or change.path.startswith(f"{path}/"):
            raise Refusal("This reply uses one path both as a file and as a folder.")
