"""Fits lines to the terminal's width."""

import re
import textwrap

from rich.text import Text

_MARGIN = re.compile(r"^( *)(\S+ {2,})?")  # an indent, and any label that a column of text stands beside


def fitted(text: Text, width: int) -> Text:
    """`overflow="ellipsis"` cuts each line, and `"fold"` wraps it between words. A long path stays in one piece."""
    lines = text.split("\n", allow_blank=True)
    if text.overflow == "ellipsis":
        for line in lines:
            line.expand_tabs()
            line.truncate(width, overflow="ellipsis")
        return Text("\n").join(lines)
    if text.overflow == "fold":
        return Text("\n").join(_wrapped(line, width) for line in lines)
    return text


def _wrapped(line: Text, width: int) -> Text:
    indent, label = _MARGIN.findall(line.plain)[0]
    hanging = " " * min(len(indent) + len(label or indent[:2]), width // 2)
    words = textwrap.fill(line.plain, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False)
    return Text(words, line.style)
