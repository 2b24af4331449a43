"""The tools that read and write files. Each keeps within its budget, and says what it left out.

Those that write are for models that were trained on them. Each call becomes a block, and is applied as one.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput, tool
from cli_engineer.artifacts.edits.blocks import Action, Block
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import LARGEST_IMAGE, SUFFIXES, Image
from cli_engineer.core.text import Share, counted, joined, listed, size
from cli_engineer.errors import Refusal
from cli_engineer.workspace.context.excerpts import OpenFile, merged, with_a_map
from cli_engineer.workspace.context.readable import Readable, files_under, readable
from cli_engineer.workspace.context.rules import rules_for
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_machine_made, is_prose, is_test
from cli_engineer.workspace.textfile import bare_lines

if TYPE_CHECKING:
    import regex

_MOST_MATCHES = 100
_MOST_PATHS = 300
_MOST_CONTEXT_LINES = 40
_LONGEST_LINE = 240
_SEARCH_SECONDS = 5
_MAP = Share(1, 8, at_most=3000)
_RULES = Share(1, 2)
# Bytes of the budget that are kept for the words around a result.
_AROUND_A_FILE = 400
_AROUND_A_LIST = 1000


def reading_tools(workspace: Workspace) -> list[Tool]:
    """The tools that only read. Each keeps within its budget, and says what it left out."""
    reader = _Reader(workspace)
    return [tool(function, safe_to_repeat=True) for function in (reader.read_file, reader.search, reader.list_files)]


class _Reader:
    """Each public method is a tool, and its docstring is what the model is told about it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def read_file(self, call: CallContext, path: str, start_line: int = 1, end_line: int = 0) -> ToolOutput:
        """Read a file, notebook or image. Give a range for a long file."""
        if path.lower().endswith(SUFFIXES):
            found = readable(self._workspace, path)
            image = Image.of(found.name, found.holder.read_bytes(found.path, LARGEST_IMAGE))
            return ToolOutput(f"The picture {found.name} follows.", images=(image,))

        file = OpenFile(self._workspace, path)
        if start_line > max(len(file.lines), 1) or 0 < end_line < start_line:
            raise Refusal(f"That range is empty. {path} has only {counted(len(file.lines), 'line')}.")
        rules = [found for found in rules_for(self._workspace, [file.name]) if not call.seen.has_met(found.name)]
        if size("".join(map(str, rules))) > _RULES.of(call.budget):
            rules = []  # they come with the step, or with its first write
        budget = call.budget - _AROUND_A_FILE - size("".join(map(str, rules)))

        wanted = file.whole[max(start_line, 1) - 1 : end_line if end_line > 0 else None]
        shown = file.excerpt([wanted], budget - _MAP.of(budget), numbered=True)
        if shown.file_reads[0].last < wanted.stop - 1:
            shown = with_a_map(file, shown, _MAP.of(budget))
        text = joined([shown.text, *map(str, rules)])
        return ToolOutput(text, (*shown.file_reads, *(found.file_read for found in rules)))

    def search(self, call: CallContext, pattern: str, path: str = ".", context: int = 0) -> str:
        """Find lines by regular expression under a path or glob, with `context` lines around each."""
        wanted = _compiled(pattern)
        place, paths = self._files_under(path)
        matches: list[tuple[str, str]] = []
        too_large = []
        for found in sorted(paths, key=_code_first):
            call.span.raise_if_cancelled()
            name = place.name_of(found)
            if place.holder.is_too_large(found):
                too_large.append(name)
                continue
            passages = _passages(self._searchable_text(place.holder, found), wanted, context, self._workspace)
            matches += [(name, _labelled(name, passage)) for passage in passages]

        lines = _as_many_as_fit((passage for _, passage in matches), _MOST_MATCHES, call.budget - _AROUND_A_LIST)
        left_out = Counter(name for name, _ in matches[len(lines) :])
        if left_out:
            lines.append(f"[{left_out.total()} more matches, in {listed(left_out)}. Narrow the pattern or the path.]")
        if not matches:
            searched = counted(len(paths) - len(too_large), "file")
            lines.append(f"No matches in {searched}. Ignored files are searched only if `path` names them.")
        if too_large:
            lines.append(f"[Too large to search, so use grep: {listed(too_large)}]")
        return "\n".join(lines)

    def list_files(self, call: CallContext, path: str = ".") -> str:
        """List the files under a path or glob."""
        place, paths = self._files_under(path)
        shallowest_first = sorted(map(place.name_of, paths), key=lambda name: name.count("/"))
        lines = sorted(_as_many_as_fit(shallowest_first, _MOST_PATHS, call.budget - _AROUND_A_LIST))
        left_out = Counter(name.rpartition("/")[0] or "." for name in shallowest_first[len(lines) :])
        if left_out:
            lines.append(f"[{left_out.total()} more files, in {listed(left_out, 20)}. Narrow the path.]")
        return "\n".join(lines) or "No files."

    def _files_under(self, path: str) -> tuple[Readable, list[str]]:
        place = readable(self._workspace, path or ".")
        paths = files_under(place.holder, place.path)
        if not paths and place.path != ".":
            raise Refusal(f"No files that hold text match {path}.")
        return place, paths

    @staticmethod
    def _searchable_text(holder: Workspace, path: str) -> str:
        """A link is passed over: its target is listed too, or is not ours to read."""
        try:
            return "" if (holder.root / path).is_symlink() else holder.read(path)[0].text.replace("\r\n", "\n")
        except Refusal:
            return ""


def _code_first(path: str) -> tuple[bool, bool, bool]:
    """If there are too many matches to show, it is those in lock files and prose that go."""
    return is_machine_made(path), is_prose(path), is_test(path)


def _passages(text: str, wanted: "regex.Pattern[str]", context: int, workspace: Workspace) -> list[list[str]]:
    """The numbered lines of each match. Matches whose context overlaps share a passage."""
    try:
        if not wanted.search(text, timeout=_SEARCH_SECONDS):
            return []
        lines = bare_lines(workspace.secrets.mask(text))  # before matching, so that a pattern cannot spell a secret out
        found = {number: wanted.search(line, timeout=_SEARCH_SECONDS) for number, line in enumerate(lines, 1)}
    except TimeoutError:
        raise Refusal("That pattern takes too long. Simplify it.") from None
    columns = {number: match.start() for number, match in found.items() if match}
    around = min(max(context, 0), _MOST_CONTEXT_LINES)
    places = [range(max(number - around, 1), min(number + around, len(lines)) + 1) for number in columns]
    return [
        [f"{number}: {_part_around(lines[number - 1], columns.get(number, 0))}" for number in place]
        for place in (merged(places) if around else places)
    ]


def _labelled(name: str, passage: list[str]) -> str:
    if len(passage) == 1:
        return f"{name}:{passage[0]}"
    return "\n".join([f"{name}:", *passage])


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


def writing_tools(apply: Callable[[Span, Block], ToolOutput]) -> list[Tool]:
    """`apply` journals what it does, so a call that a crash cut off can be made again."""

    def edit_file(call: CallContext, path: str, old: str, new: str, replace_all: bool = False) -> ToolOutput:
        """Replace `old`, which must occur once, with `new`."""
        return apply(call.span, Block(path, new, Action.REPLACE, old=old, everywhere=replace_all))

    def write_file(call: CallContext, path: str, content: str) -> ToolOutput:
        """Write a whole file."""
        return apply(call.span, Block(path, content))

    return [tool(function, safe_to_repeat=True) for function in (edit_file, write_file)]
