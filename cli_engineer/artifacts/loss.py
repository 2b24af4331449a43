"""Refuses a write that would drop code which nobody meant to drop."""

import re
from collections import Counter

from cli_engineer.core.text import counted, listed
from cli_engineer.errors import Refusal
from cli_engineer.workspace.syntax import definitions

_COMMENT = r"(?:#|//|/\*|<!--|--|;|%|\{/\*|\[|\(|\.\.\.|…)"
_THINGS = (
    r"(?:code|functions?|methods?|class(?:es)?|file|implementation|imports|content|tests|lines|logic|styles|rules)"
)
_LEAD = rf"(?:^|\bpass\s|\.\.\.\s|\{{(?=\s*/\*))\s*{_COMMENT}"
_THE_OTHERS = rf"\b(?:existing|other|remaining|previous|original) .{{0,20}}{_THINGS}"
_AS_IT_WAS = r"\b(?:unchanged|(?:same )?as (?:before|above|is)|(?:stays?|remains?) (?:the same|as)|omitted|snip)\b"
_DOTS = r"^\s*(?:#|//|/\*|<!--|--)\s*(?:\.\.\.|…)"
# Words that an honest comment may hold too, and then the same in a comment that says little else.
_SUSPECT = re.compile(
    rf"{_LEAD}.{{0,60}}?(?:\b(?:rest|remainder) of\b|{_THE_OTHERS}|{_AS_IT_WAS})|{_DOTS}", re.IGNORECASE
)
_PLAIN = re.compile(
    rf"{_LEAD}\W*(?:(?:keep|all|the) )*"
    rf"(?:rest of\b|remainder of .{{0,20}}{_THINGS}|{_THE_OTHERS}|(?:\w+ ){{0,2}}{_AS_IT_WAS})"
    rf"|{_DOTS}",
    re.IGNORECASE,
)
_REMARK = re.compile(r"#\s|//|/\*|<!--")
_RESTRUCTURES = re.compile(
    r"\b(remov|delet|drop|retir|rid\b|renam|replac|instead|mov|inlin|merg|extract|split|refactor|rewrit|consolidat)",
    re.IGNORECASE,
)
_EMPTYING = re.compile(r"\b(empty|clear|truncate|wipe|blank)", re.IGNORECASE)
_WAY_THROUGH = 'Send an edit or the whole file. If the removal is meant, add force="true" to the tag.'


def refuse_placeholders(path: str, old: str, new: str, forced: bool) -> None:
    """A comment such as "rest unchanged", in whatever syntax, written where lines used to be."""
    before, after = _lines(old), _lines(new)
    gone = sum(count for line, count in (before - after).items() if not _REMARK.match(line))
    added = after - before
    if not gone or not (suspects := list(filter(_SUSPECT.search, added))):
        return
    lost = _names(path, old) - _names(path, new)
    for line in suspects:
        is_plain = _PLAIN.search(line)
        is_certain = (lost and is_plain) or re.match(_DOTS, line)
        if is_certain or (not forced and (lost or is_plain or gone >= 2 * added.total())):
            what = listed(sorted(lost)) or counted(gone, "line")
            way_out = "" if is_certain else ' If it is a real comment, add force="true" to the tag.'
            raise Refusal(
                f"`{line}` would replace real code, losing {what}. Write every line, or send an edit.{way_out}"
            )


def refuse_fragment(path: str, old: str, new: str, intent: str, elsewhere: str) -> None:
    """A whole-file write that is only part of the file.

    A definition may go if `intent` (the request and the step) asks for that, if it moved `elsewhere` in the same reply,
    or if a new one takes its place.
    """
    had, has = _names(path, old), _names(path, new)
    if not new.strip():
        if old.strip() and not (_EMPTYING.search(intent) and path.rpartition("/")[2] in intent):
            raise Refusal(f"This would empty the file. {_WAY_THROUGH}")
        return
    lost = had - has - _names(path, elsewhere)
    restructures = _RESTRUCTURES.search(intent)
    unexplained = lost - set(re.findall(r"\w+", intent)) if restructures else lost
    if len(unexplained) > (len(has - had) if restructures or has & had else 0):
        raise Refusal(f"This would drop {listed(sorted(unexplained), 30)}. {_WAY_THROUGH}")
    before, after = _lines(old).total(), _lines(new).total()
    if before >= 10 and after < before / 2 and (unexplained or not had - has):
        raise Refusal(f"This would leave {after} of the file's {before} lines. {_WAY_THROUGH}")


def _lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.splitlines())))


def _names(path: str, text: str) -> set[str]:
    return {definition.name for definition in definitions(path, text)} if text else set()
