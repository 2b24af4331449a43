"""Refuses a write that would drop code which nobody meant to drop."""

import re
from collections import Counter

from cli_engineer.errors import Refusal
from cli_engineer.text import listed
from cli_engineer.workspace.syntax import definitions

_COMMENT = r"(?:#|//|/\*|<!--|--|;|%|\{/\*|\[|\(|\.\.\.|…)"
_THINGS = (
    r"(?:code|functions?|methods?|class(?:es)?|file|implementation|imports|content|tests|lines|logic|styles|rules)"
)
_PLACEHOLDER = re.compile(
    rf"^\s*{_COMMENT}.{{0,60}}?(?:\b(?:rest|remainder) of\b"
    rf"|\b(?:existing|other|remaining|previous|original) .{{0,20}}{_THINGS}"
    r"|\bunchanged\b|\b(?:same )?as (?:before|above|is)\b|\b(?:stays?|remains?) (?:the same|as)\b|\bomitted\b|\bsnip\b)"
    rf"|^\s*(?:#|//|/\*|<!--|--)\s*(?:\.\.\.|…)",
    re.IGNORECASE,
)
_EMPTYING = re.compile(r"\b(empty|clear|truncate|wipe|blank)", re.IGNORECASE)
_WAY_THROUGH = 'Send an edit or the whole file. If the removal is meant, add force="true" to the tag.'


def refuse_placeholders(path: str, old: str, new: str) -> None:
    """A comment such as "rest unchanged", in whatever syntax, written where lines used to be."""
    before, after = _lines(old), _lines(new)
    gone, added = before - after, after - before
    placeholder = next((line for line in added if _PLACEHOLDER.search(line)), None)
    if placeholder and gone:
        lost = _names(path, old) - _names(path, new)
        if lost or gone.total() >= added.total():
            what = listed(sorted(lost)) or f"{gone.total()} lines"
            raise Refusal(f"`{placeholder}` would replace real code, losing {what}. Write every line, or send an edit.")


def refuse_fragment(path: str, old: str, new: str, intent: str, elsewhere: str) -> None:
    """A whole-file write that is only part of the file.

    A definition may go if `intent` (the request and the step) names it, or if it moved `elsewhere` in the same reply.
    """
    had, has = _names(path, old), _names(path, new)
    if not new.strip():
        if old.strip() and not (_EMPTYING.search(intent) and path.rpartition("/")[2] in intent):
            raise Refusal(f"This would empty the file. {_WAY_THROUGH}")
        return
    lost = had - has - _names(path, elsewhere)
    unexplained = lost - set(re.findall(r"\w+", intent))
    if len(unexplained) > len(has - had):
        raise Refusal(f"This would drop {listed(sorted(unexplained), 30)}. {_WAY_THROUGH}")
    before, after = _lines(old).total(), _lines(new).total()
    if before >= 10 and after < before / 2 and (unexplained or not had - has):
        raise Refusal(f"This would leave {after} of the file's {before} lines. {_WAY_THROUGH}")


def _lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.splitlines())))


def _names(path: str, text: str) -> set[str]:
    return {definition.name for definition in definitions(path, text)} if text else set()
