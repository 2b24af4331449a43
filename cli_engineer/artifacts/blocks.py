"""Finds `<artifact>` blocks in a reply. Bodies are raw text, never XML."""

import re
from dataclasses import dataclass
from enum import StrEnum

from cli_engineer.core.text import without_thinking

_ATTRIBUTE = r"""([\w-]+)\s*=\s*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'>]+))"""
_TAG = rf"<artifact(?P<attributes>(?:\s+{_ATTRIBUTE})+)\s*(?P<empty>/?)>"
_OPENING = re.compile(rf"(?<!`){_TAG}|(?P<thought><think>)|(?P<thought_ends>(?<![^\n])</think>(?=[ \t\r]*\n\s*\S))")
_OPENING_A_LINE = re.compile(rf"^[ \t]*{_TAG}", re.MULTILINE)
_CLOSING = re.compile(r"</artifact>(?:[ \t\r]*$|(?=<artifact\s))", re.MULTILINE)
_CDATA_OPENING = re.compile(r"\s*<!\[CDATA\[(?:[ \t]*\r?\n)?")
_CDATA_CLOSING = re.compile(r"\]\]>\s*</artifact>[ \t\r]*$", re.MULTILINE)
_FENCED = re.compile(r"\A\s*(`{3,}|~{3,})([^\n`]*)\n(.*?)^[ \t]*\1\s*\Z", re.DOTALL | re.MULTILINE)
_FENCES = re.compile(r"^(`{3,})([^\n`]*)\n(.*?)^\1[ \t\r]*$", re.DOTALL | re.MULTILINE)
_TAGGED = re.compile(r"\A\s*<(file|content|code)(?:\s[^>\n]*)?>(?:\r?\n)?(.*)</\1>\s*\Z", re.DOTALL)
_MARKDOWN = (".md", ".mdx", ".markdown")
_MARKUP = (".xml", ".html", ".htm", ".svg", ".vue")
_NOT_A_FILE = ("console", "text", "output", "diff", "pycon", "sh", "bash", "shell")


class Action(StrEnum):
    WRITE = "write"
    EDIT = "edit"
    DELETE = "delete"


_ACTIONS = {
    **dict.fromkeys(("write", "create", "replace", "overwrite", "update"), Action.WRITE),
    **dict.fromkeys(("edit", "modify", "patch"), Action.EDIT),
    **dict.fromkeys(("delete", "remove"), Action.DELETE),
}


@dataclass(frozen=True)
class Block:
    name: str
    body: str = ""
    action: Action = Action.WRITE
    force: bool = False
    """The model insists: the removal is meant, or the syntax is right though our parser says not."""
    flaw: str | None = None
    """Why the block cannot be used."""


@dataclass(frozen=True)
class Parsed:
    blocks: tuple[Block, ...]
    prose: str


def parse(reply: str, cut_short: bool = False) -> Parsed:
    """A reply is parsed only once it is whole, so how the stream was split cannot matter."""
    text, at = without_thinking(reply), 0
    blocks, prose = list[Block](), list[str]()
    while opening := _OPENING.search(text, at):
        prose.append(text[at : opening.start()])
        if opening["thought"]:
            at = max(text.find("</think>", opening.end()) + len("</think>"), opening.end())
            continue
        if opening["thought_ends"]:  # some servers open the thought in the prompt, so all of it so far was thinking
            blocks, prose, at = [], [], opening.end()
            continue
        attributes = {name.lower(): a or b or c for name, a, b, c in re.findall(_ATTRIBUTE, opening["attributes"])}
        name = _plain_name(attributes.get("filename") or attributes.get("path") or attributes.get("name") or "")
        body, at = ("", opening.end()) if opening["empty"] else _body(text, opening.end(), name, cut_short)
        blocks.append(_block(name, body, attributes))
    return Parsed(tuple(blocks), "".join([*prose, text[at:]]).strip())


def only_fence(prose: str, name: str) -> str | None:
    """The code of a reply that used one bare fence in place of a block."""
    fences = [(info.strip().lower(), code) for _, info, code in _FENCES.findall(prose)]
    fitting = [code for info, code in fences if info not in _NOT_A_FILE or name.endswith((".sh", ".txt"))]
    if name.endswith(_MARKDOWN):
        return fences[0][1] if len(fences) == 1 and fences[0][0] in ("md", "markdown") else None
    return fitting[0] if len(fitting) == 1 else None


def _body(text: str, start: int, name: str, cut_short: bool) -> tuple[str | None, int]:
    """The body, or None if it was not closed, and where parsing goes on."""
    if wrapper := _CDATA_OPENING.match(text, start):
        closing = _CDATA_CLOSING.search(text, wrapper.end())
        inner = text[wrapper.end() : closing.start()] if closing else ""
        if closing and not re.search(rf"{_TAG}{_CDATA_OPENING.pattern}", inner):
            return inner, closing.end()
    closing = _CLOSING.search(text, start)
    following = _OPENING_A_LINE.search(text, start, closing.start() if closing else len(text))
    end = following.start() if following else closing.start() if closing else len(text)
    body = re.sub(r"\A[ \t]*\r?\n", "", text[start:end])
    if closing and not following:
        stray = _CLOSING.search(text, closing.end())
        if wrapper or (
            stray and text[closing.end() : stray.start()].strip() and not _OPENING.search(text, end, stray.start())
        ):
            return None, stray.end() if stray and not wrapper else closing.end()
        return _unwrapped(re.sub(r"(?<=\n)[ \t]+\Z", "", body), name), closing.end()
    # Small models open a block, put one closed fence in it and stop. That is whole, if nothing cut the reply.
    fenced = None if cut_short or name.endswith(_MARKDOWN) else _one_fence(body)
    return fenced[3] if fenced else None, end


def _one_fence(body: str) -> re.Match[str] | None:
    fenced = _FENCED.match(body)
    return fenced if fenced and not re.search(rf"^{fenced[1]}", fenced[3], re.MULTILINE) else None


def _unwrapped(body: str, name: str) -> str:
    """Takes off one wrapper, and only one that encloses the whole body."""
    if name.lower().endswith(_MARKDOWN):
        fenced = _FENCED.match(body)
        return fenced[3] if fenced and fenced[2].strip() in ("md", "markdown") else body
    if fenced := _one_fence(body):
        return fenced[3]
    tagged = None if name.lower().endswith(_MARKUP) else _TAGGED.match(body)
    return tagged[2] if tagged else body


def _plain_name(name: str) -> str:
    name = name.strip().replace("\\", "/")
    return re.sub(r"""\A(\*{1,2}|[`"'])(.+)\1\Z""", r"\2", name).removeprefix("./")


def _block(name: str, body: str | None, attributes: dict[str, str]) -> Block:
    if body is None:
        advice = "Send it again, ending with </artifact> on its own line. Wrap content that holds such tags in CDATA."
        return Block(name, flaw=f"The block does not end in exactly one </artifact>. {advice}")
    if (action := _ACTIONS.get(attributes.get("action", "write").lower())) is None:
        return Block(name, flaw='The action must be "edit" or "delete", or be left out for a whole file.')
    if action is Action.WRITE and re.match(r"\s*<{5,9} ?SEARCH", body):
        action = Action.EDIT
    return Block(name, body, action, force=attributes.get("force", "").lower() in ("true", "yes"))
