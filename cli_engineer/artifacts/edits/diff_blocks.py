"""Reads unified diffs and `*** Begin Patch` envelopes as blocks, so that they go through the same checks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from cli_engineer.artifacts.edits.blocks import Action, Block
from cli_engineer.workspace.textfile import bare_lines

_STARTS_AS_A_DIFF = re.compile(r"\s*(diff --git |--- .*\r?\n\+\+\+ |@@ -\d|\*\*\* (Begin Patch|Update File:))")
_ENVELOPE = re.compile(r"^\*\*\* Begin Patch\s*$.*?(?:^\*\*\* End Patch\s*$|\Z)", re.DOTALL | re.MULTILINE)
_FENCED_DIFF = re.compile(r"^```(?:diff|patch)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_ENVELOPE_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): *(.+)")
_GIT_HEADER = re.compile(r"diff --git a/(.+) b/(.+)")
_FILES_THAT_HOLD_DIFFS = (".diff", ".patch", ".rej")
_NOWHERE = "/dev/null"
_UNFINISHED = "The patch has no `*** End Patch` line. Send it again, whole."
_NO_CHANGE = "The diff changes no line. Changes of mode or of binary files need a command."


@dataclass
class _FileDiff:
    """One file's part of a diff."""

    old: str
    new: str
    lines: list[str] = field(default_factory=list)


def with_diffs_read(block: Block) -> list[Block]:
    """The block itself, unless its body is a diff. Of a diff that is about one file, the block's name counts."""
    is_content = block.force or block.name.endswith(_FILES_THAT_HOLD_DIFFS)
    is_a_diff = _STARTS_AS_A_DIFF.match(block.body) or (block.action is Action.EDIT and block.body.startswith("@@"))
    if (
        not is_a_diff
        or block.action not in (Action.WRITE, Action.EDIT)
        or (is_content and block.action is Action.WRITE)
    ):
        return [block]
    blocks = [replace(found, force=block.force) for found in _blocks(block.body, block.name)]
    if len(blocks) == 1 and block.name:
        return [replace(blocks[0], name=block.name)]
    return blocks


def envelopes_in(prose: str) -> list[Block]:
    return [block for envelope in _ENVELOPE.findall(prose) for block in _blocks(envelope)]


def unified_diffs_in(prose: str) -> list[Block]:
    """Those in `diff` fences, or a reply that is nothing but a diff."""
    diffs = filter(_STARTS_AS_A_DIFF.match, _FENCED_DIFF.findall(prose) or [prose])
    return [block for diff in diffs for block in _blocks(diff) if block.name]


def _blocks(diff: str, default_name: str = "") -> Iterator[Block]:
    is_unfinished = diff.lstrip().startswith("*** Begin Patch") and "\n*** End Patch" not in diff
    for file in _files(bare_lines(diff.strip("\r\n")), default_name):
        if is_unfinished:
            yield Block(file.old if file.new == _NOWHERE else file.new, flaw=_UNFINISHED)
        elif file.new == _NOWHERE:
            yield Block(file.old, action=Action.DELETE)
        elif file.old == _NOWHERE:
            yield _new_file(file)
        else:
            if file.old != file.new:
                yield Block(file.old, action=Action.MOVE, to=file.new)
            if file.lines:
                yield Block(file.new, "\n".join(file.lines), Action.PATCH)
            elif file.old == file.new:
                yield Block(file.new, flaw=_NO_CHANGE)


def _new_file(file: _FileDiff) -> Block:
    lines = [line for line in file.lines if not line.startswith(("@@", "\\"))]
    if any(line and not line.startswith("+") for line in lines):
        return Block(file.new, flaw="In a diff, each line of a new file starts with +.")
    return Block(file.new, "".join(f"{line[1:]}\n" for line in lines))


def _files(lines: list[str], default_name: str) -> list[_FileDiff]:
    """Models miscount the lines of a hunk, so only the next header ends one."""
    files = [_FileDiff(default_name, default_name)]
    is_in_a_git_header = False
    while lines:
        line = lines.pop(0)
        if header := _ENVELOPE_HEADER.fullmatch(line):
            _add_envelope_header(files, header[1], header[2].strip())
        elif header := _GIT_HEADER.fullmatch(line):
            files.append(_FileDiff(header[1], header[2]))
            is_in_a_git_header = True
        elif line.startswith("--- ") and lines and lines[0].startswith("+++ "):
            if is_in_a_git_header:
                files.pop()
            files.append(_FileDiff(*_names(line, lines.pop(0))))
            is_in_a_git_header = False
        elif line.startswith("@@") or not (is_in_a_git_header or line.startswith("*** ")):
            files[-1].lines.append(line)
            is_in_a_git_header = False
    return files if files[0].lines or len(files) == 1 else files[1:]


def _add_envelope_header(files: list[_FileDiff], kind: str, name: str) -> None:
    match kind:
        case "Add File":
            files.append(_FileDiff(_NOWHERE, name))
        case "Delete File":
            files.append(_FileDiff(name, _NOWHERE))
        case "Update File":
            files.append(_FileDiff(name, name))
        case _:
            files[-1].new = name


def _names(old_line: str, new_line: str) -> tuple[str, str]:
    """Only git's `rename` or an envelope's `Move to` moves a file, so `x.orig` before `x` is just a label."""
    old, new = (line[4:].partition("\t")[0].strip() for line in (old_line, new_line))
    if old.startswith(("a/", _NOWHERE)) and new.startswith(("b/", _NOWHERE)):
        return old.removeprefix("a/"), new.removeprefix("b/")
    return (old, new) if _NOWHERE in (old, new) else (new, new)
