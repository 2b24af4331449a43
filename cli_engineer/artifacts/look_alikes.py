"""Matches text that only looks like a file's: straight quotes for curly ones, or composed accents for decomposed."""

import difflib
import re
import unicodedata

_FAMILIES = ("'\u2018\u2019\u02bc", '"\u201c\u201d', "-\u2010\u2011\u2013\u2014\u2212", " \u00a0\u2009\u202f")
_FAMILY_OF = {character: family for family in _FAMILIES for character in family}


def as_the_file_spells_it(text: str, search: str, replacement: str) -> tuple[str, str] | None:
    """The search text as the file has it, and the replacement with the file's spelling wherever it repeats that.

    None unless the file has exactly one such spelling, other than the given one.
    """
    if text.isascii() and search.isascii():
        return None
    wanted = _letters(search)
    spellings = set(re.findall("".join(map(_any_spelling, wanted)), text))
    if len(spellings) != 1 or search in spellings:
        return None
    [real_search] = spellings
    real = _letters(real_search)
    new = _letters(replacement)
    for old_start, new_start, length in difflib.SequenceMatcher(None, wanted, new).get_matching_blocks():
        new[new_start : new_start + length] = real[old_start : old_start + length]
    return real_search, "".join(new)


def _letters(text: str) -> list[str]:
    """What a reader takes for single characters."""
    import regex

    return regex.findall(r"\X", text)


def _any_spelling(letter: str) -> str:
    if letter in _FAMILY_OF:
        return f"[{re.escape(_FAMILY_OF[letter])}]"
    forms = dict.fromkeys([letter, unicodedata.normalize("NFD", letter), unicodedata.normalize("NFC", letter)])
    return f"(?:{'|'.join(map(re.escape, forms))})"
