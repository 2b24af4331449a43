"""Decides what a reply's blocks would make of each file, before anything lands. A file takes all of them or none."""

import html
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import assert_never

from cli_engineer.artifacts import edits, loss
from cli_engineer.artifacts.blocks import Action, Block
from cli_engineer.artifacts.files_seen import Sights
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.files import Change, Rejection, Sight
from cli_engineer.core.records.task import is_documentation
from cli_engineer.core.text import listed
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked
from cli_engineer.workspace.excerpts import excerpt
from cli_engineer.workspace.syntax import syntax_error
from cli_engineer.workspace.textfile import TextFile


@dataclass(frozen=True)
class Vetting:
    artifacts: ArtifactManager
    sights: Sights
    intent: str = ""
    """The request and the step's description."""
    planned: Sequence[str] = ()
    disposable: Sequence[str] = ()
    """Files that may be replaced unseen, by something shorter."""
    claim: Callable[[str], None] = lambda _: None
    """Raises Refusal for a path that this step may not write."""
    notice: Callable[[str], None] = lambda _: None
    room: int = 20_000
    """For showing a file that the model should have seen."""

    def check(self, blocks: Sequence[Block]) -> BlocksChecked:
        by_path: dict[str, list[Block]] = defaultdict(list)
        changes, rejections, sights = list[Change](), list[Rejection](), list[Sight]()
        for block in blocks:
            try:
                by_path[self._path(block)].append(block)
            except Refusal as refusal:
                rejections.append(Rejection(path=block.name, reason=str(refusal)))
        for path, own in by_path.items():
            try:
                self.claim(path)
                if any(path.startswith(f"{done.path}/") or done.path.startswith(f"{path}/") for done in changes):
                    raise Refusal("This reply uses one path both as a file and as a folder.")
                elsewhere = "\n".join(block.body for block in blocks if block not in own)
                changes.append(self._change(path, own, elsewhere, sights))
            except Refusal as refusal:
                rejections.append(Rejection(path=path, reason=str(refusal)))
        return BlocksChecked(changes=tuple(changes), rejections=tuple(rejections), sights=tuple(sights))

    def _path(self, block: Block) -> str:
        workspace = self.artifacts.workspace
        path = workspace.locate(block.name)
        if block.action is Action.DELETE and (link := workspace.root / block.name).is_symlink():
            return os.path.normpath(f"{workspace.locate(str(link.parent))}/{link.name}")
        if path in self.planned or (workspace.root / path).exists():
            return path
        if block.action is Action.WRITE:
            meant = [planned for planned in self.planned if planned.endswith(f"/{path}")]
            return workspace.locate(meant[0]) if len(meant) == 1 else path
        if len(namesakes := workspace.namesakes(path)) > 1 or (namesakes and block.action is Action.DELETE):
            raise Refusal(f"There is no such file. Give the whole path: {listed(namesakes)}.")
        return workspace.locate(namesakes[0]) if namesakes else path

    def _change(self, path: str, blocks: list[Block], elsewhere: str, sights: list[Sight]) -> Change:
        if flaw := next((block.flaw for block in blocks if block.flaw), None):
            raise Refusal(flaw)
        before = self.artifacts.keep_writable(path)
        if blocks[-1].action is Action.DELETE:
            if before and not before.is_link and (path not in self.planned or self._went_stale(path, before.sha256)):
                self._require_seen(path, before.sha256, sights)
            return Change(path=path, before=before, after=None)
        file = self.artifacts.workspace.read(path)[0] if before else TextFile()
        knows_all = (
            not before or not before.size or path in self.disposable or self.sights.saw_whole(path, before.sha256)
        )
        text = file.text
        for block in blocks:
            if block.action is Action.WRITE and before and not knows_all:
                self._require_seen(path, before.sha256, sights)
            text = self._applied(path, text, block, elsewhere, exists=before is not None or bool(text))
        if not any(block.force for block in blocks):
            text = self._parsing(path, file.text, text)
        after = self.artifacts.version_for(file.encode(text), before)
        if knows_all:
            sights.append(Sight(path=path, sha256=after.sha256))
        return Change(path=path, before=before, after=after)

    def _applied(self, path: str, old: str, block: Block, elsewhere: str, exists: bool) -> str:
        body = self.artifacts.workspace.secrets.unmask(block.body, old)
        match block.action:
            case Action.DELETE:
                return ""
            case Action.EDIT:
                try:
                    new = edits.apply_hunks(old, body, is_documentation(path) or path.endswith(".txt"))
                except Refusal:
                    if exists:
                        raise
                    raise Refusal("There is no such file to edit. To create it, send the whole file.") from None
            case Action.WRITE:
                new = edits.rewrite(old, body)
            case _:
                assert_never(block.action)
        if old and path not in self.disposable:
            loss.refuse_placeholders(path, old, new, block.force)
            if block.action is Action.WRITE and not block.force:
                edits.refuse_markers(old, new)
                loss.refuse_fragment(path, old, new, self.intent, elsewhere)
        return new

    def _went_stale(self, path: str, sha256: str) -> bool:
        return self.sights.saw_another_version(path, sha256)

    def _require_seen(self, path: str, sha256: str, sights: list[Sight]) -> None:
        if not self.sights.saw_whole(path, sha256):
            part = excerpt(self.artifacts.workspace, path, self.room)
            shown, sight = part.text, part.sight
            sights.append(sight)
            why = (
                "has changed since you saw it"
                if self._went_stale(path, sha256)
                else "exists, and you had not seen it all"
            )
            raise Refusal(f"The file {why}. Keep what is there, best with an edit. It now holds:\n{shown}")

    def _parsing(self, path: str, old: str, new: str) -> str:
        """A file that our parser could not read before is not held against the change."""
        if not (error := syntax_error(path, new)) or (old and syntax_error(path, old)):
            return new
        if not old and not syntax_error(path, decoded := html.unescape(new)):
            self.notice(f"{path} parsed only with its HTML entities decoded, so they were.")
            return decoded
        raise Refusal(f'Syntax error, {error}\nMend it. If it is right as it is, add force="true" to the tag.')
