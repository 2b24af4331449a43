"""Works out what a reply's blocks would make of each file, before anything is written."""

import html
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cli_engineer.artifacts.edits import loss
from cli_engineer.artifacts.edits.blocks import Action, Block
from cli_engineer.artifacts.edits.diff_blocks import with_diffs_read
from cli_engineer.artifacts.edits.hunks import apply_diff, apply_hunks, refuse_markers
from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.artifacts.edits.matching import replace_text, rewrite
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, FileRead, Rejection, Version
from cli_engineer.core.records.task import is_documentation
from cli_engineer.core.text import clip, listed
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked
from cli_engineer.workspace.context.excerpts import OpenFile
from cli_engineer.workspace.context.rules import rules_for, warnings_about
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.syntax import syntax_error
from cli_engineer.workspace.textfile import Notebook, TextFile, bare_lines

_HELD_BACK = "It waits, so that nothing is lost while another block of this reply is refused. Send it again with that."


class _NotSeen(Refusal):
    """The model has not seen something that it must know before this write. The refusal shows it."""

    def __init__(self, message: str, file_reads: Sequence[FileRead]) -> None:
        super().__init__(message)
        self.file_reads = file_reads


@dataclass
class FileWork:
    """All that one reply does to one path."""

    blocks: list[Block] = field(default_factory=list)
    moved_from: str | None = None
    """The file whose bytes this one starts as."""


@dataclass(frozen=True)
class BlockValidator:
    """Turns blocks into changes that are safe to apply, or into rejections. A file takes all of its blocks or none."""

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
    follows_rules: bool = False
    """Whether a write waits until the model has seen the rules of its folder."""
    claim: Callable[[str], None] = lambda path: None
    """Raises Refusal for a path that may not be written now."""
    notice: Callable[[str], None] = lambda message: None
    excerpt_budget: int = 20_000
    """How many bytes are shown of a file that the model should have seen."""

    def validate(self, blocks: Sequence[Block]) -> BlocksChecked:
        blocks = [read for block in blocks for read in with_diffs_read(block)]
        work, rejections = _sort_by_file(blocks, self._path_meant, self.workspace.locate)
        leaving = [path for path, own in work.items() if any(block.action is Action.DELETE for block in own.blocks)]
        changes: dict[str, Change] = {}
        file_reads: list[FileRead] = []
        for path, own in work.items():
            other_blocks = "\n".join(block.body for block in blocks if block not in own.blocks)
            try:
                self.claim(path)
                _refuse_file_and_folder(path, changes)
                self._refuse_unknown_rules(path, file_reads)
                changes[path] = self._change(path, own, other_blocks, leaving)
            except Refusal as refusal:
                rejections.append(Rejection(path=path, reason=str(refusal)))
                if isinstance(refusal, _NotSeen):
                    file_reads += refusal.file_reads

        for path in _held_back(work, changes) if rejections else ():
            del changes[path]
            rejections.append(Rejection(path=path, reason=_HELD_BACK))
        for path, change in changes.items():
            if change.after:
                source = work[path].moved_from or path
                is_known = self._is_known(source, changes[source].before)
                file_reads.append(FileRead(path=path, sha256=change.after.sha256, has_cuts=not is_known))
        return BlocksChecked(changes=tuple(changes.values()), rejections=tuple(rejections), sights=tuple(file_reads))

    def _refuse_unknown_rules(self, path: str, just_shown: Sequence[FileRead]) -> None:
        if self.seen is None or not self.follows_rules:
            return
        all_rules = rules_for(self.workspace, [path])
        for warning in warnings_about(all_rules):
            self.notice(warning)
        unknown = [rules for rules in all_rules if not self.seen.has_met(rules.name)]
        if not unknown:
            return
        texts = [clip(str(rules), self.excerpt_budget) for rules in unknown if rules.file_read not in just_shown]
        message = "Its folder has rules that you had not seen. Send it again if it keeps them."
        raise _NotSeen("\n".join([message, *texts]), [rules.file_read for rules in unknown])

    def _path_meant(self, block: Block) -> str:
        """A name that leaves out its folders is taken for the one file that it can mean, unless that file is to go."""
        workspace = self.workspace
        path = workspace.locate(block.name)
        as_named = workspace.root / block.name
        takes_it_away = block.action in (Action.DELETE, Action.MOVE)
        if takes_it_away and as_named.is_symlink():  # the link goes, and not its target
            return os.path.normpath(f"{workspace.locate(str(as_named.parent))}/{as_named.name}")
        if path in self.planned or (workspace.root / path).exists():
            return path
        if block.action is Action.WRITE:
            candidates = [planned for planned in self.planned if planned.endswith(f"/{path}")]
            return workspace.locate(candidates[0]) if len(candidates) == 1 else path
        candidates = workspace.namesakes(path)
        if not candidates:
            return path
        if len(candidates) > 1 or takes_it_away:
            raise Refusal(f"There is no such file. Give the whole path: {listed(candidates)}.")
        return workspace.locate(candidates[0])

    def _change(self, path: str, work: FileWork, other_blocks: str, leaving: Sequence[str]) -> Change:
        """`leaving` are the files that the reply deletes or moves."""
        blocks = work.blocks
        for block in blocks:
            if block.flaw:
                raise Refusal(block.flaw)
        before = self._keep_for_undo(path)
        if work.moved_from:
            moved = self._version_to_move(work.moved_from, is_in_the_way=before is not None)
            after = self._written(path, work.moved_from, moved, blocks, other_blocks) if blocks else moved
            return Change(path=path, before=None, after=after)

        has_moved_away = bool(blocks[0].to)
        if blocks[-1].action is Action.DELETE:
            if before and not before.is_link and not has_moved_away:
                self._check_deletion(path, before)
            return Change(path=path, before=before, after=None)
        start = None if has_moved_away else before
        return Change(path=path, before=before, after=self._written(path, path, start, blocks, other_blocks, leaving))

    def _version_to_move(self, source: str, is_in_the_way: bool) -> Version:
        if is_in_the_way:
            raise Refusal(f"It exists, so {source} cannot move there. Delete it first, in a reply of its own.")
        if (self.workspace.root / source).is_dir():
            raise Refusal(f"{source} is a folder. Move each of its files, or use `mv`.")
        version = self._keep_for_undo(source)
        if version is None:
            raise Refusal(f"There is no {source} to move.")
        return version

    def _written(
        self,
        path: str,
        source: str,
        start: Version | None,
        blocks: list[Block],
        others: str,
        leaving: Sequence[str] = (),
    ) -> Version:
        """What the blocks make of the `start` version, which `source` holds now."""
        file = self.workspace.read(source)[0] if start else TextFile()
        text = file.text
        for block in blocks:
            if block.action is Action.WRITE and start and not self._is_known(source, start):
                raise self._not_seen(source, start)
            text = self._apply(block, path, text, others, exists=start is not None or bool(text))
        if not any(block.force for block in blocks):
            text = self._with_valid_syntax(path, file.text, text)
        if isinstance(file, Notebook):
            return self.store.add(file.encode(text), replacing=start)
        if start is None and (original := self._original_of(path, text, leaving)):
            start, file = original
            text = rewrite(file.text, text)
        return self.store.add(file.as_declared_in(text).encode(text), replacing=start)

    def _original_of(self, new_path: str, text: str, leaving: Iterable[str]) -> tuple[Version, TextFile] | None:
        """Deleting a file and writing most of its lines under another name is a move, and keeps the file's form."""
        lines = set(filter(str.strip, bare_lines(text)))
        for path in leaving:
            with suppress(Refusal, OSError):
                file, _ = self.workspace.read(path)
                is_the_same = path == new_path or 2 * len(lines.intersection(bare_lines(file.text))) >= len(lines) > 0
                if is_the_same and isinstance(file, TextFile) and (version := self.store.keep(path)):
                    return None if version.is_link else (version, file)
        return None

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
        file = OpenFile(self.workspace, path)
        shown = file.excerpt([file.whole], self.excerpt_budget)
        is_stale = self.seen and self.seen.is_stale(path, current.sha256)
        why = "has changed since you saw it" if is_stale else "exists, and you had not seen it all"
        advice = "Keep what is there, best with an edit."
        return _NotSeen(f"The file {why}. {advice} It now holds:\n{shown.text}", shown.file_reads)

    def _apply(self, block: Block, path: str, old: str, other_blocks: str, exists: bool) -> str:
        body = self.workspace.secrets.unmask(block.body, old)
        if block.action is Action.DELETE:
            return ""
        if block.action is Action.WRITE:
            new = rewrite(old, body)
        else:
            unmasked = replace(block, body=body, old=self.workspace.secrets.unmask(block.old, old))
            new = edited(path, old, unmasked, exists)
        if old and path not in self.disposable:
            loss.refuse_placeholders(path, old, new, block.force)
            if block.action is Action.WRITE and not block.force:
                refuse_markers(old, new)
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


def edited(path: str, old: str, block: Block, exists: bool) -> str:
    try:
        if block.action is Action.PATCH:
            return apply_diff(old, block.body)
        if block.action is Action.REPLACE:
            return replace_text(old, block.old, block.body, block.everywhere)
        return apply_hunks(old, block.body, is_prose=is_documentation(path) or path.endswith(".txt"))
    except Refusal:
        if exists:
            raise
        raise Refusal("There is no such file to edit. To create it, send the whole file.") from None


def _held_back(work: Mapping[str, FileWork], accepted: Mapping[str, Change]) -> list[str]:
    """In a reply with a refusal: every deletion and every move, as the refused file may be what takes their place."""
    moving = {path for target, own in work.items() if own.moved_from for path in (target, own.moved_from)}
    return [path for path, change in accepted.items() if path in moving or (change.before and not change.after)]


def _refuse_file_and_folder(path: str, accepted: Iterable[str]) -> None:
    for other in accepted:
        if path.startswith(f"{other}/") or other.startswith(f"{path}/"):
            raise Refusal("This reply uses one path both as a file and as a folder.")


def _sort_by_file(
    blocks: Sequence[Block], locate: Callable[[Block], str], locate_target: Callable[[str], str]
) -> tuple[dict[str, FileWork], list[Rejection]]:
    """`locate` and `locate_target` turn a block's name and a move's `to` into paths, or raise Refusal."""
    work: dict[str, FileWork] = {}
    rejections = []
    moves_first = sorted(blocks, key=lambda block: block.action is not Action.MOVE)
    for block in moves_first:
        try:
            if block.action is Action.MOVE and not block.flaw:
                _add_move(work, locate(block), locate_target(block.to))
            else:
                _add(work, block.name if block.name in work else locate(block), block)
        except Refusal as refusal:
            rejections.append(Rejection(path=block.name, reason=str(refusal)))
    return work, rejections


def _add_move(work: dict[str, FileWork], source: str, target: str) -> None:
    if source == target or source in work or target in work:
        raise Refusal("A file can take part in only one move in a reply, and cannot move to where it is.")
    work[target] = FileWork(moved_from=source)
    work[source] = FileWork([Block(source, action=Action.DELETE, to=target)])


def _add(work: dict[str, FileWork], path: str, block: Block) -> None:
    """Under the old name, an edit is to the file that moves, and a whole file is one to leave in its place."""
    moved_to = next((target for target, planned in work.items() if planned.moved_from == path), None)
    if moved_to and block.action not in (Action.WRITE, Action.DELETE):
        path = moved_to
    work.setdefault(path, FileWork()).blocks.append(block)
