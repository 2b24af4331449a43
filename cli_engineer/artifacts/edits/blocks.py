"""Finds the `<artifact>` blocks in a model's reply. A block's body is raw text, never XML.

<artifact filename="calc.py" action="edit">
...
</artifact>
"""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from cli_engineer.core.text import without_thinking

_ATTRIBUTE = r"""([\w-]+)\s*=\s*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'>]+))"""
_TAG = rf"<artifact(?P<attributes>(?:\s+{_ATTRIBUTE})+)\s*(?P<self_closing>/?)>"
_NEXT_MARK = re.compile(
    rf"(?<!`){_TAG}"  # a tag in backticks is only being talked about
    r"|(?P<thought_starts><think>)"
    r"|(?P<thought_ends>(?<![^\n])</think>(?=[ \t\r]*\n\s*\S))"
)
_TAG_AT_LINE_START = re.compile(rf"^[ \t]*{_TAG}", re.MULTILINE)
_CLOSING_TAG = re.compile(r"</artifact>(?:[ \t\r]*$|(?=<artifact\s))", re.MULTILINE)
_CDATA_START = re.compile(r"\s*<!\[CDATA\[(?:[ \t]*\r?\n)?")
_CDATA_END = re.compile(r"\]\]>\s*</artifact>[ \t\r]*$", re.MULTILINE)
_ANOTHER_CDATA_BLOCK = re.compile(_TAG + _CDATA_START.pattern)
_LINE_END_AFTER_THE_TAG = re.compile(r"\A[ \t]*\r?\n")
_INDENT_OF_THE_CLOSING_TAG = re.compile(r"(?<=\n)[ \t]+\Z")
_QUOTED_OR_BOLD = re.compile(r"""\A(\*{1,2}|[`"'])(.+)\1\Z""")
_STARTS_WITH_A_HUNK = re.compile(r"\s*<{5,9} ?SEARCH")
_NOT_CLOSED = (
    "The block does not end in exactly one </artifact>. "
    "Send it again, ending with </artifact> on its own line. Wrap content that holds such tags in CDATA."
)

_FENCE_AROUND_ALL = re.compile(
    r"\A\s*(?P<fence>`{3,}|~{3,})(?P<language>[^\n`]*)\n(?P<code>.*?)^[ \t]*(?P=fence)\s*\Z", re.DOTALL | re.MULTILINE
)
_FENCE_IN_PROSE = re.compile(
    r"^(?P<fence>`{3,})(?P<language>[^\n`]*)\n(?P<code>.*?)^(?P=fence)[ \t\r]*$", re.DOTALL | re.MULTILINE
)
_TAG_AROUND_ALL = re.compile(r"\A\s*<(file|content|code)(?:\s[^>\n]*)?>(?:\r?\n)?(?P<code>.*)</\1>\s*\Z", re.DOTALL)
_MARKDOWN_SUFFIXES = (".md", ".mdx", ".markdown")
_MARKDOWN_LANGUAGES = ("md", "markdown")
_MARKUP_SUFFIXES = (".xml", ".html", ".htm", ".svg", ".vue")
_LANGUAGES_OF_USAGE_EXAMPLES = ("console", "text", "output", "diff", "pycon", "sh", "bash", "shell")


class Action(StrEnum):
    """What a block does to its file."""

    WRITE = "write"
    EDIT = "edit"
    DELETE = "delete"
    MOVE = "move"
    PATCH = "patch"
    """Its body is the hunks of a diff."""
    REPLACE = "replace"
    """Its body takes the place of `old`, as the `edit_file` tool asks."""


_ACTION_SPELLINGS = {
    **dict.fromkeys(("write", "create", "replace", "overwrite", "update"), Action.WRITE),
    **dict.fromkeys(("edit", "modify", "patch"), Action.EDIT),
    **dict.fromkeys(("delete", "remove"), Action.DELETE),
    **dict.fromkeys(("move", "rename"), Action.MOVE),
}


@dataclass(frozen=True)
class Block:
    """One `<artifact>` block."""

    name: str
    """The file's name as the model gave it."""
    body: str = ""
    action: Action = Action.WRITE
    force: bool = False
    """The model insists: the removal is meant, or the syntax is right although our parser says not."""
    flaw: str | None = None
    """Why the block cannot be used."""
    to: str = ""
    """Where the file moves."""
    old: str = ""
    everywhere: bool = False
    """Whether every occurrence of `old` is meant."""
    is_a_scenario: bool = False


@dataclass(frozen=True)
class ParsedReply:
    """A reply's blocks, and the words around them."""

    blocks: tuple[Block, ...]
    prose: str


def parse(reply: str, cut_short: bool = False) -> ParsedReply:
    """A reply is parsed only once it is whole, so it cannot matter how the stream was split."""
    text = without_thinking(reply)
    blocks: list[Block] = []
    prose: list[str] = []
    position = 0
    while mark := _NEXT_MARK.search(text, position):
        prose.append(text[position : mark.start()])
        position = mark.end()
        if mark["thought_starts"]:
            position = _end_of_thought(text, position)
        elif mark["thought_ends"]:
            # Some servers open the thought in the prompt, so all that came before was thinking.
            blocks.clear()
            prose.clear()
        else:
            attributes = _attributes(mark["attributes"])
            name = _file_name(attributes)
            body: str | None = ""
            if not mark["self_closing"]:
                body, position = _cdata_body(text, position) or _plain_body(text, position, name, cut_short)
            is_a_scenario = attributes.get("type", "").lower() in ("scenario", "scenarios")
            blocks.append(replace(_block(name, body, attributes), is_a_scenario=is_a_scenario))
    prose.append(text[position:])
    return ParsedReply(tuple(blocks), "".join(prose).strip())


def _end_of_thought(text: str, start: int) -> int:
    """A thought that is never closed is read as part of the reply."""
    closing = text.find("</think>", start)
    return start if closing < 0 else closing + len("</think>")


def _attributes(source: str) -> dict[str, str]:
    return {
        name.lower(): double_quoted or single_quoted or bare
        for name, double_quoted, single_quoted, bare in re.findall(_ATTRIBUTE, source)
    }


def _file_name(attributes: dict[str, str]) -> str:
    given = attributes.get("filename") or attributes.get("path") or attributes.get("name") or ""
    name = given.strip().replace("\\", "/")
    return _QUOTED_OR_BOLD.sub(r"\2", name).removeprefix("./")


def _cdata_body(text: str, start: int) -> tuple[str, int] | None:
    """The body and the end of a block that is properly wrapped in CDATA, inside which any tag is content."""
    opening = _CDATA_START.match(text, start)
    closing = _CDATA_END.search(text, opening.end()) if opening else None
    if not opening or not closing:
        return None
    body = text[opening.end() : closing.start()]
    if _ANOTHER_CDATA_BLOCK.search(body):
        return None  # that end belongs to a later block
    return body, closing.end()


def _plain_body(text: str, start: int, name: str, cut_short: bool) -> tuple[str | None, int]:
    """The body, or None if it is not clear where it ends, and the place where parsing goes on."""
    closing = _CLOSING_TAG.search(text, start)
    next_block = _TAG_AT_LINE_START.search(text, start, closing.start() if closing else len(text))
    if next_block or not closing:
        end = next_block.start() if next_block else len(text)
        # Small models open a block, put one closed fence in it and stop. That is whole, if nothing cut the reply.
        return None if cut_short else _sole_fence(text[start:end], name), end
    if _CDATA_START.match(text, start):
        return None, closing.end()
    if second_closing := _second_closing_tag(text, closing):
        return None, second_closing.end()
    body = _LINE_END_AFTER_THE_TAG.sub("", text[start : closing.start()])
    return _without_wrapper(_INDENT_OF_THE_CLOSING_TAG.sub("", body), name), closing.end()


def _second_closing_tag(text: str, first: re.Match[str]) -> re.Match[str] | None:
    """More text and another closing tag with no new block before it, which means that the first was content."""
    second = _CLOSING_TAG.search(text, first.end())
    if second is None or not text[first.end() : second.start()].strip():
        return None
    if _NEXT_MARK.search(text, first.start(), second.start()):
        return None
    return second


def _block(name: str, body: str | None, attributes: dict[str, str]) -> Block:
    if body is None:
        return Block(name, flaw=_NOT_CLOSED)
    action = _ACTION_SPELLINGS.get(attributes.get("action", "write").lower())
    if action is None:
        return Block(name, flaw='The action must be "edit", "move" or "delete", or be left out for a whole file.')
    if action is Action.MOVE:
        if body.strip() or not attributes.get("to"):
            return Block(name, flaw='A move has to="the new path" and no body. Edit the file in a block of its own.')
        return Block(name, action=action, to=_file_name({"filename": attributes["to"]}))
    if action is Action.WRITE and _STARTS_WITH_A_HUNK.match(body):
        action = Action.EDIT
    return Block(name, body, action, force=attributes.get("force", "").lower() in ("true", "yes"))


def _without_wrapper(body: str, name: str) -> str:
    """Take off one wrapper that encloses the whole body, unless it could be part of a file of this kind."""
    if _is_markdown(name):
        fenced = _FENCE_AROUND_ALL.match(body)
        if fenced and fenced["language"].strip() in _MARKDOWN_LANGUAGES:
            return fenced["code"]
        return body
    code = _sole_fence(body, name)
    if code is not None:
        return code
    tagged = _TAG_AROUND_ALL.match(body)
    if tagged and not name.lower().endswith(_MARKUP_SUFFIXES):
        return tagged["code"]
    return body


def _sole_fence(body: str, name: str) -> str | None:
    """The code of a body that is one closed fence and nothing else."""
    fenced = _FENCE_AROUND_ALL.match(body)
    if fenced is None or _is_markdown(name):
        return None
    has_further_fences = re.search(rf"^{fenced['fence']}", fenced["code"], re.MULTILINE)
    return None if has_further_fences else fenced["code"]


def fence_in_place_of_a_block(prose: str, name: str) -> str | None:
    """The code of a reply that gave the file `name` in a bare fence, if only one fence can be that file."""
    fences = list(_FENCE_IN_PROSE.finditer(prose))
    if _is_markdown(name):
        is_the_file = len(fences) == 1 and _language(fences[0]) in _MARKDOWN_LANGUAGES
        return fences[0]["code"] if is_the_file else None
    if not name.endswith((".sh", ".txt")):
        fences = [fence for fence in fences if _language(fence) not in _LANGUAGES_OF_USAGE_EXAMPLES]
    return fences[0]["code"] if len(fences) == 1 else None


def _is_markdown(name: str) -> bool:
    return name.lower().endswith(_MARKDOWN_SUFFIXES)


def _language(fence: re.Match[str]) -> str:
    return fence["language"].strip().lower()
