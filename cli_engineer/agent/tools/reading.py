"""The tools that only read. Each keeps within its budget, and says what it left out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from typing import TYPE_CHECKING

from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput, tool
from cli_engineer.core.text import counted, listed, size
from cli_engineer.errors import Refusal
from cli_engineer.workspace.excerpts import excerpt
from cli_engineer.workspace.files import LARGEST_FILE, Workspace
from cli_engineer.workspace.textfile import TextFile, bare_lines

if TYPE_CHECKING:
    import regex

_MOST_MATCHES = 100
_MOST_PATHS = 300
_LONGEST_LINE = 240
_SEARCH_SECONDS = 5
# Bytes of the budget that are kept for the words around a result.
_AROUND_A_FILE = 400
_AROUND_A_LIST = 1000


def reading_tools(workspace: Workspace) -> list[Tool]:
    reader = _Reader(workspace)
    return [tool(function, safe_to_repeat=True) for function in (reader.read_file, reader.search, reader.list_files)]


class _Reader:
    """Each public method is a tool, and its docstring is what the model is told about it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def read_file(self, context: CallContext, path: str, start_line: int = 1, end_line: int = 0) -> ToolOutput:
        """Read a file, or a range of its lines."""
        last = end_line if end_line > 0 else None
        shown = excerpt(self._workspace, path, context.budget - _AROUND_A_FILE, max(start_line, 1), last)
        if start_line > max(shown.sight.total, 1):
            raise Refusal(f"{path} has only {counted(shown.sight.total, 'line')}.")
        return ToolOutput(shown.text, (shown.sight,))

    def search(self, context: CallContext, pattern: str, path: str = ".") -> str:
        """Find lines by regular expression, under a path or glob."""
        wanted = _compiled(pattern)
        matches: list[tuple[str, str]] = []
        too_large = []
        for name in self._files_under(path):
            context.span.raise_if_cancelled()
            text = self._searchable_text(name)
            if text is None:
                too_large.append(name)
                continue
            try:
                matches += [(name, f"{name}:{line}") for line in self._matching_lines(text, wanted)]
            except TimeoutError:
                raise Refusal("That pattern takes too long. Simplify it.") from None

        lines = _as_many_as_fit((line for _, line in matches), _MOST_MATCHES, context.budget - _AROUND_A_LIST)
        left_out = Counter(name for name, _ in matches[len(lines) :])
        if left_out:
            lines.append(f"[{left_out.total()} more matches, in {listed(left_out)}. Narrow the pattern or the path.]")
        if not matches:
            lines.append("No matches.")
        if too_large:
            lines.append(f"[Too large to search: {listed(too_large)}]")
        return "\n".join(lines)

    def list_files(self, context: CallContext, path: str = ".") -> str:
        """List the files under a path or glob."""
        shallowest_first = sorted(self._files_under(path), key=lambda name: name.count("/"))
        lines = sorted(_as_many_as_fit(shallowest_first, _MOST_PATHS, context.budget - _AROUND_A_LIST))
        left_out = Counter(name.rpartition("/")[0] or "." for name in shallowest_first[len(lines) :])
        if left_out:
            lines.append(f"[{left_out.total()} more files, in {listed(left_out, 20)}. Narrow the path.]")
        return "\n".join(lines) or "No files."

    def _files_under(self, path: str) -> list[str]:
        """The path is taken for a glob only if no file or folder has that name."""
        names = self._workspace.listing()
        place = self._workspace.locate(path or ".")
        if place == ".":
            return names
        if inside := [name for name in names if name == place or name.startswith(f"{place}/")]:
            return inside
        globs = (place, f"*/{place}", place.replace("**/", ""))
        return [name for name in names if any(fnmatch(name, glob) for glob in globs)]

    def _searchable_text(self, name: str) -> str | None:
        """None if the file is too large. A link is passed over: its target is listed too, or is not ours to read."""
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

    def _matching_lines(self, text: str, wanted: "regex.Pattern[str]") -> Iterator[str]:
        if not wanted.search(text, timeout=_SEARCH_SECONDS):
            return
        masked = self._workspace.secrets.mask(text)  # before matching, so that a pattern cannot spell a secret out
        for number, line in enumerate(bare_lines(masked), 1):
            if found := wanted.search(line, timeout=_SEARCH_SECONDS):
                yield f"{number}: {_part_around(line, found.start())}"


def _compiled(pattern: str) -> "regex.Pattern[str]":
    """With `regex`, which unlike `re` can time out. What is no valid expression is searched for literally."""
    import regex

    try:
        return regex.compile(pattern, regex.MULTILINE)
    except regex.error:
        return regex.compile(regex.escape(pattern))


def _part_around(line: str, column: int) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    start = max(column - _LONGEST_LINE // 2, 0)
    end = start + _LONGEST_LINE
    before = "…" if start > 0 else ""
    after = "…" if end < len(line) else ""
    return before + line[start:end] + after


def _as_many_as_fit(lines: Iterable[str], most: int, budget: int) -> list[str]:
    kept: list[str] = []
    for line in lines:
        budget -= size(line) + 1
        if len(kept) == most or budget < 0:
            break
        kept.append(line)
    return kept
