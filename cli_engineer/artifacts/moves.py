"""Sorts a reply's blocks by the file that they make. A moved file takes its edits with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cli_engineer.artifacts.blocks import Action, Block
from cli_engineer.core.records.files import Rejection
from cli_engineer.errors import Refusal


@dataclass
class FileWork:
    """All that one reply does to one path."""

    blocks: list[Block] = field(default_factory=list)
    moved_from: str | None = None
    """The file whose bytes this one starts as."""


def sort_by_file(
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
