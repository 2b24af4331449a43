"""The tools that only read. Each is bounded, and says what it left out."""

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatch

from cli_engineer.agent.tools.tool import Output, Tool, Use, tool
from cli_engineer.core.text import counted, listed, size
from cli_engineer.errors import Refusal
from cli_engineer.workspace.excerpts import excerpt
from cli_engineer.workspace.files import LARGEST_FILE, Workspace
from cli_engineer.workspace.textfile import TextFile, bare_lines

_MOST_MATCHES, _MOST_PATHS, _LONGEST_LINE = 100, 300, 240


def reading_tools(workspace: Workspace) -> list[Tool]:
    reader = _Reader(workspace)
    return [tool(function, safe_to_repeat=True) for function in (reader.read_file, reader.search, reader.list_files)]


class _Reader:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def read_file(self, use: Use, path: str, start_line: int = 1, end_line: int = 0) -> Output:
        """Read a file, or a range of its lines."""
        part = excerpt(self._workspace, path, use.room - 400, max(start_line, 1), end_line if end_line > 0 else None)
        text, sight = part.text, part.sight
        if sight.first > max(sight.total, 1):
            raise Refusal(f"{path} has only {counted(sight.total, 'line')}.")
        return Output(text, (sight,))

    def search(self, use: Use, pattern: str, path: str = ".") -> str:
        """Find lines by regular expression, under a path or glob."""
        import regex

        try:
            wanted = regex.compile(pattern, regex.MULTILINE)
        except regex.error:
            wanted = regex.compile(regex.escape(pattern))
        matches, unread = list[tuple[str, str]](), []
        try:
            for name in self._under(path):
                use.span.raise_if_cancelled()
                if (text := self._text(name)) is None:
                    unread.append(name)
                elif wanted.search(text, timeout=5):
                    # Masked before it is matched, so that a pattern cannot spell a secret out.
                    lines = enumerate(bare_lines(self._workspace.secrets.mask(text)), 1)
                    found = ((number, line, wanted.search(line, timeout=5)) for number, line in lines)
                    matches += [(name, f"{name}:{n}: {_around(line, hit.start())}") for n, line, hit in found if hit]
        except TimeoutError:
            raise Refusal("That pattern takes too long. Simplify it.") from None
        shown = _fitting((line for _, line in matches), _MOST_MATCHES, use.room - 1000)
        if rest := Counter(name for name, _ in matches[len(shown) :]):
            shown.append(f"[{rest.total()} more matches, in {listed(rest)}. Narrow the pattern or the path.]")
        return "\n".join(
            [*(shown or ["No matches."]), *([f"[Too large to search: {listed(unread)}]"] if unread else [])]
        )

    def list_files(self, use: Use, path: str = ".") -> str:
        """List the files under a path or glob."""
        paths = sorted(self._under(path), key=lambda name: name.count("/"))
        shown = sorted(_fitting(paths, _MOST_PATHS, use.room - 1000))
        if rest := Counter(name.rpartition("/")[0] or "." for name in paths[len(shown) :]):
            shown.append(f"[{rest.total()} more files, in {listed(rest, 20)}. Narrow the path.]")
        return "\n".join(shown) or "No files."

    def _under(self, path: str) -> list[str]:
        names, place = self._workspace.listing(), self._workspace.locate(path or ".")
        globs = (place, f"*/{place}", place.replace("**/", ""))
        inside = [name for name in names if place in (".", name) or name.startswith(f"{place}/")]
        return inside or [name for name in names if any(fnmatch(name, glob) for glob in globs)]

    def _text(self, name: str) -> str | None:
        """None if it is too large. A link is passed over: its target is listed itself, or is not ours to read."""
        path = self._workspace.root / name
        try:
            if path.is_symlink():
                return ""
            if path.stat().st_size > LARGEST_FILE:
                return None
            file = TextFile.decode(path.read_bytes())
        except OSError:
            return ""
        return file.text.replace("\r\n", "\n") if file else ""


def _around(line: str, column: int) -> str:
    start = max(column - _LONGEST_LINE // 2, 0) if len(line) > _LONGEST_LINE else 0
    return "…" * bool(start) + line[start : start + _LONGEST_LINE] + "…" * (len(line) > start + _LONGEST_LINE)


def _fitting(lines: Iterable[str], most: int, room: int) -> list[str]:
    kept: list[str] = []
    for line in lines:
        if len(kept) == most or (room := room - size(line) - 1) < 0:
            break
        kept.append(line)
    return kept
