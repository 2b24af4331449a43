"""However a reply is split, the user is shown the same."""

import io
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from support.replies import FIX

from cli_engineer.frontends.chatting.display import ProseFilter
from cli_engineer.frontends.cli.ui.live_chat import MarkdownStream

REPLY = f'<think>hm</think>If a < b, use `<artifact filename="x">` or <art>.\n{FIX}<artifact filename="b" />Done <'
MARKDOWN = (
    "Some *words*\non two lines.\n\n1. one\n2. two\n\n|a|b|\n|-|-|\n|1|2|\n\n````md\n```\n\n# no title\n````\nEnd"
)


def pieces(text, cuts):
    places = sorted({0, len(text), *(cut % len(text) for cut in cuts)})
    return [text[start:end] for start, end in pairwise(places)]


@given(st.lists(st.integers(0, 500), max_size=80))
def test_blocks_and_thoughts_are_left_out_and_nothing_else(cuts):
    prose = ProseFilter()
    shown = "".join(map(prose.feed, pieces(REPLY, cuts))) + prose.finish()
    assert shown == 'If a < b, use `<artifact filename="x">` or <art>.\n\nDone <'


@given(st.lists(st.integers(0, 500), max_size=40))
def test_markdown_is_printed_once_and_in_order(cuts):
    stream = MarkdownStream(Console(file=io.StringIO(), width=40))
    lines = [line for piece in pieces(MARKDOWN, cuts) for line in stream.feed(piece)]
    shown = [" ".join(line.plain.split()) for line in lines]
    assert shown[:5] == ["Some words on two lines.", "", "1 one", "2 two", ""] and "1 2" in shown
    assert shown[-3:] == ["```", "", "# no title"] and [line.plain for line in stream.finish()] == ["End"]
