"""Changes as a patch for `git apply`, and as a diff for reading."""

import base64
import difflib
import hashlib
import re
import zlib
from collections.abc import Iterator

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.files import Change, Version
from cli_engineer.workspace.textfile import bare_lines

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")  # to git, only a line feed ends a line


def readable(change: Change, artifacts: ArtifactManager, context: int = 3) -> str:
    """A unified diff, decoded and with secrets masked."""
    old, new = artifacts.text_of(change.before), artifacts.text_of(change.after)
    names = (change.path if change.before else "/dev/null", change.path if change.after else "/dev/null")
    hunks = list(difflib.unified_diff(bare_lines(old or ""), bare_lines(new or ""), n=context, lineterm=""))[2:]
    note = "(binary)" if None in (old, new) else "(no line changed)"
    return "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *(hunks or [note])])


def patch(change: Change, artifacts: ArtifactManager) -> bytes:
    """Exact to the byte."""
    before, after = change.before, change.after
    if before and after and before.is_link != after.is_link:
        return patch(change.but(after=None), artifacts) + patch(change.but(before=None), artifacts)
    old, new = (artifacts.objects.get(version.sha256) if version else b"" for version in (before, after))
    a, b = _quoted(f"a/{change.path}"), _quoted(f"b/{change.path}")
    head = [f"diff --git {a} {b}"]
    if not before or not after:
        head.append(f"{'deleted' if before else 'new'} file mode {_mode(before or after)}")
    elif _mode(before) != _mode(after):
        head += [f"old mode {_mode(before)}", f"new mode {_mode(after)}"]
    elif old == new:
        return b""
    body = b""
    if old != new and b"\0" in old + new:
        head += [
            f"index {_git_id(old, before)}..{_git_id(new, after)}",
            "GIT binary patch",
            *_literal(new),
            *_literal(old),
        ]
    elif old != new:
        head += [f"--- {a if before else '/dev/null'}", f"+++ {b if after else '/dev/null'}"]
        lines = list(difflib.diff_bytes(difflib.unified_diff, _LINE.findall(old), _LINE.findall(new)))
        body = b"".join(
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines[2:]
        )
    return "".join(f"{line}\n" for line in head).encode() + body


def _quoted(path: str) -> str:
    if not re.search(r'[\s"\\]', path):
        return path
    return '"' + re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", path) + '"'


def _mode(version: Version | None) -> str:
    return "120000" if version and version.is_link else "100755" if version and version.mode & 0o100 else "100644"


def _git_id(data: bytes, version: Version | None) -> str:
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest() if version else "0" * 40


def _literal(data: bytes) -> Iterator[str]:
    """Git's binary form: deflated, in base 85, each line led by a letter for its length."""
    packed = zlib.compress(data)
    yield f"literal {len(data)}"
    for chunk in (packed[at : at + 52] for at in range(0, len(packed), 52)):
        yield chr(len(chunk) + (64 if len(chunk) <= 26 else 70)) + base64.b85encode(chunk, pad=True).decode()
    yield ""
