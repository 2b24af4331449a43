"""Markdown that arrives in pieces, as lines that can be printed for good."""

import re

from markdown_it import MarkdownIt
from rich.console import Console
from rich.markdown import Markdown
from rich.syntax import Syntax
from rich.text import Text

from cli_engineer.core.text import printable

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^\s`]*)[^`]*")
_STARTS_A_BLOCK = re.compile(r"([-*+]|\d+[.)]|#+) ")
_THEME = "ansi_dark"  # the terminal's own colours, which suit its background
_LINES_THAT_SET_THE_COLOUR = 60


class MarkdownStream:
    """Gives a paragraph, a table or an item once it is whole, and code a line at a time."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        self._partial_line = ""
        self._block: list[str] = []
        self._fence = ""
        self._language = ""
        self._has_printed = False
        self._owes_a_blank_line = False

    @property
    def pending(self) -> str:
        """What has arrived and has not been given yet."""
        return "\n".join([*([] if self._fence else self._block), self._partial_line])

    def feed(self, piece: str) -> list[Text]:
        *lines, self._partial_line = (self._partial_line + piece).split("\n")
        return [shown for line in lines for shown in self._take(printable(line.rstrip("\r")))]

    def finish(self) -> list[Text]:
        """The rest. The stream is then ready for another text."""
        lines = self.feed("\n") if self._partial_line else []
        if not self._fence:
            lines += self._end_the_block()
        self._block = []
        self._fence = ""
        self._has_printed = self._owes_a_blank_line = False
        return lines

    def _take(self, line: str) -> list[Text]:
        if self._fence:
            return self._take_code(line)
        fence = _FENCE.fullmatch(line)
        finished = self._end_the_block() if fence or not line.strip() or _STARTS_A_BLOCK.match(line) else []
        if fence:
            self._fence, self._language = fence.groups()
        elif line.strip():
            self._block.append(line)
        else:
            self._owes_a_blank_line = self._has_printed
        return finished

    def _take_code(self, line: str) -> list[Text]:
        if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
            self._fence = ""
            self._block = []
            return []
        self._block.append(line)
        code = "\n".join(self._block[-_LINES_THAT_SET_THE_COLOUR:])
        highlighted = Syntax("", self._language or "text", theme=_THEME).highlight(f"{code}\n")
        return self._spaced([Text("  ") + highlighted.split("\n")[-1]])

    def _end_the_block(self) -> list[Text]:
        markdown = Markdown("", code_theme=_THEME, hyperlinks=False)
        markdown.parsed = self._parser.parse("\n".join(self._block))  # rich's own parser would drop `<anything>`
        self._block = []
        lines = []
        for segments in self._console.render_lines(markdown, pad=False):
            line = Text.assemble(*((printable(segment.text), segment.style or "") for segment in segments))
            line.rstrip()
            lines.append(line)
        return self._spaced([line for line in lines if line])

    def _spaced(self, lines: list[Text]) -> list[Text]:
        if lines and self._owes_a_blank_line:
            self._owes_a_blank_line = False
            return [Text(), *lines]
        self._has_printed = self._has_printed or bool(lines)
        return lines
