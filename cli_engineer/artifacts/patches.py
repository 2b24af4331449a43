"""A change as a patch that `git apply` takes, exact to the byte."""

import base64
import re
import string
import zlib

from cli_engineer.artifacts.line_diff import unified_hunks
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, Version
from cli_engineer.workspace.git import blob_id, mode_in_git
from cli_engineer.workspace.names import on_disk

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # to git, only a line feed ends a line
_LENGTH_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # A is 1 byte, and z is 52


def git_patch(change: Change, store: VersionStore) -> bytes:
    before = change.before
    after = change.after
    if before and after and before.is_link != after.is_link:  # git has this as a deletion and a creation
        return git_patch(change.but(after=None), store) + git_patch(change.but(before=None), store)

    old = store.content(before)
    new = store.content(after)
    old_name = _quoted(f"a/{on_disk(change.path)}")
    new_name = _quoted(f"b/{on_disk(change.path)}")
    mode_lines = _mode_lines(before, after)
    lines = [f"diff --git {old_name} {new_name}", *mode_lines]
    if old == new:
        return _encoded(lines) if mode_lines else b""
    if b"\0" in old or b"\0" in new:
        lines.append(f"index {_object_id(old, before)}..{_object_id(new, after)}")
        return _encoded([*lines, "GIT binary patch", *_binary_hunk(new), *_binary_hunk(old)])
    lines.append(f"--- {old_name if before else '/dev/null'}")
    lines.append(f"+++ {new_name if after else '/dev/null'}")
    return _encoded(lines) + _text_hunks(old, new)


def _mode_lines(before: Version | None, after: Version | None) -> list[str]:
    if before is None:
        return [f"new file mode {mode_in_git(after)}"]
    if after is None:
        return [f"deleted file mode {mode_in_git(before)}"]
    if mode_in_git(before) != mode_in_git(after):
        return [f"old mode {mode_in_git(before)}", f"new mode {mode_in_git(after)}"]
    return []


def _text_hunks(old: bytes, new: bytes) -> bytes:
    """In Latin-1 each byte is one character, so the bytes come through the comparison as they are."""
    lines = unified_hunks(_LINE.findall(old.decode("latin-1")), _LINE.findall(new.decode("latin-1")), line_end="\n")
    text = "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)
    return text.encode("latin-1")


def _binary_hunk(data: bytes) -> list[str]:
    """Git's binary form: deflated, in base 85, with each line led by a letter for its length."""
    packed = zlib.compress(data)
    lines = [f"literal {len(data)}"]
    for start in range(0, len(packed), len(_LENGTH_LETTERS)):
        chunk = packed[start : start + len(_LENGTH_LETTERS)]
        lines.append(_LENGTH_LETTERS[len(chunk) - 1] + base64.b85encode(chunk, pad=True).decode())
    return [*lines, ""]


def _object_id(data: bytes, version: Version | None) -> str:
    if version is None:
        return "0" * 40
    return blob_id(data)


def _quoted(path: str) -> str:
    if not re.search(r'[\s"\\]', path):
        return path
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", path)
    return f'"{escaped}"'


def _encoded(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
