"""Search/replace hunks: one match or none, and no byte changed outside it."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterator

from cli_engineer.core.text import listed
from cli_engineer.errors import Refusal
from cli_engineer.workspace.textfile import bare_lines, split_lines

_SEARCH, _DIVIDER, _REPLACE = (re.compile(rf"{mark}\s*") for mark in (r"<{5,9} ?SEARCH", r"={7}", r">{5,9} ?REPLACE"))
_ANY_MARKER = re.compile(r"(<{5,9}|>{5,9}|-{5,9}|\+{5,9}) ?(SEARCH|REPLACE|ORIGINAL|UPDATED)\s*")
_FORM = "Write each change as <<<<<<< SEARCH, the old lines, =======, the new lines, >>>>>>> REPLACE."
_LOOSER_AND_LOOSER: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip, lambda line: " ".join(line.split()))


class _Miss(Refusal):
    """The search text is not there at all."""


def apply_hunks(text: str, body: str, is_prose: bool = False) -> str:
    hunks = list(_hunks(body))
    for number, hunk in enumerate(hunks, 1):
        try:
            text = _apply(text, hunk, is_prose)
        except Refusal as refusal:
            if len(hunks) == 1:
                raise
            raise Refusal(f"None of the {len(hunks)} changes was made. Change {number}: {refusal}") from None
    return text


def rewrite(old: str, new: str) -> str:
    """`new` with the line ends of `old`, and without a final one if `old` had none."""
    return _replace_lines(old, 0, bare_lines(old), bare_lines(new)) if old else new


def refuse_markers(old: str, new: str) -> None:
    """An edit that was sent as the whole file."""
    if _has_line(_SEARCH, new) and not _has_line(_SEARCH, old):
        raise Refusal(
            'This would write edit markers into the file. Use action="edit", or force="true" if that is meant.'
        )


def _has_line(marker: re.Pattern[str], text: str) -> bool:
    return any(map(marker.fullmatch, bare_lines(text)))


def _hunks(body: str) -> Iterator[list[str]]:
    hunk: list[str] | None = None
    count = 0
    for line in bare_lines(body):
        if hunk is None and _SEARCH.fullmatch(line):
            hunk = []
        elif hunk is not None and _REPLACE.fullmatch(line):
            yield hunk
            hunk, count = None, count + 1
        elif _ANY_MARKER.fullmatch(line):
            raise Refusal(f"The marker `{line}` is out of place. {_FORM}")
        elif hunk is not None:
            hunk.append(line)
    if hunk is not None or not count:
        raise Refusal(f"The edit is incomplete. {_FORM}")


def _apply(text: str, hunk: list[str], is_prose: bool) -> str:
    """Content may hold a line like the divider, so the longest search text that is in the file decides."""
    miss: Refusal = Refusal(f"The ======= line is missing. {_FORM}")
    for divider in reversed([at for at, line in enumerate(hunk) if _DIVIDER.fullmatch(line)]):
        search, replacement = hunk[:divider], hunk[divider + 1 :]
        try:
            changed = _substitute(text, search, replacement)
        except _Miss as error:
            miss = error
            continue
        if not is_prose and any(map(_DIVIDER.fullmatch, replacement)) and not _has_line(_DIVIDER, text):
            raise Refusal(f"There is more than one ======= line. {_FORM}")
        return changed
    raise miss


def _substitute(text: str, search: list[str], replacement: list[str]) -> str:
    if not "".join(search).strip():
        if text.strip():
            raise Refusal("The search text is empty. To add lines, search for a neighbouring line and repeat it.")
        return "".join(f"{line}\n" for line in replacement)
    lines = bare_lines(text)
    for loosen in _LOOSER_AND_LOOSER:
        have, want = [loosen(line) for line in lines], [loosen(line) for line in search]
        starts = [at for at, line in enumerate(have) if line == want[0] and have[at : at + len(want)] == want]
        if len(starts) > 1:
            raise _ambiguous(starts)
        if (
            starts
            and (fitted := _reindented(search, lines[starts[0] : starts[0] + len(search)], replacement)) is not None
        ):
            return _replace_lines(text, starts[0], search, replacement, fitted)
    return _substitute_within_lines(text, lines, search, replacement)


def _substitute_within_lines(text: str, lines: list[str], search: list[str], replacement: list[str]) -> str:
    whole, wanted = "\n".join(lines), "\n".join(search)
    pattern = r"(?<!\w)" * wanted[:1].isalnum() + re.escape(wanted) + r"(?!\w)" * wanted[-1:].isalnum()
    found = list(re.finditer(pattern, whole))
    starts = [whole.count("\n", 0, match.start()) for match in found[:20]]
    if len(found) > 1:
        raise _ambiguous(starts)
    if not found and all(re.match(r"\d+\|", line) for line in search):
        raise _Miss("The search text has line numbers in front, which are not in the file. Leave them out.")
    if not found:
        raise _Miss(f"The search text is not in the file. The nearest lines are:\n{_nearest(lines, search)}")
    old = lines[starts[0] : starts[0] + len(search)]
    column = found[0].start() - whole.rfind("\n", 0, found[0].start()) - 1
    new = old[0][:column] + "\n".join(replacement) + "\n".join(old)[column + len(wanted) :]
    return _replace_lines(text, starts[0], old, new.split("\n"))


def _ambiguous(starts: list[int]) -> Refusal:
    places = listed([str(start + 1) for start in starts])
    return Refusal(f"The search text matches at lines {places}. Add neighbouring lines until it matches once.")


def _nearest(lines: list[str], search: list[str]) -> str:
    stripped, votes = [line.strip() for line in lines], Counter[int]()
    for offset, line in [(n, line.strip()) for n, line in enumerate(search) if line.strip()][:6]:
        for close in difflib.get_close_matches(line, set(stripped), n=1, cutoff=0.4):
            votes.update({at - offset: len(close) for at, there in enumerate(stripped) if there == close})
    start = max(votes.most_common(1)[0][0] - 2, 0) if votes else 0
    shown = lines[start : start + min(len(search), 40) + 4]
    return "\n".join(f"{number}| {line[:300]}" for number, line in enumerate(shown, start + 1))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _reindented(search: list[str], found: list[str], replacement: list[str]) -> list[str] | None:
    """The replacement in the file's own indentation; None if the search text's does not map onto it."""
    pairs = {(_indent(given), _indent(real)) for given, real in zip(search, found, strict=True) if given.strip()}
    real_for = dict(pairs)
    if all(given == real for given, real in pairs):
        return replacement
    if len(real_for) < len(pairs):
        return None
    # Spaces that stand for one tab, where the file has tabs.
    tab = next((len(given) // len(real) for given, real in pairs if set(real) == {"\t"} and " " in given), 0)
    tab = tab or 4 * any("\t" in real for real in real_for.values())
    fitted = []
    for line in replacement:
        own = _indent(line)
        if (base := max(filter(own.startswith, real_for), key=len, default=None)) is not None:
            deeper = own[len(base) :]
            indent = real_for[base] + (deeper.replace(" " * tab, "\t") if tab else deeper)
        else:
            base = min(real_for, key=len)
            indent = real_for[base][: max(len(real_for[base]) - (len(base) - len(own)) // (tab or 1), 0)]
        fitted.append(indent + line.lstrip() if line.strip() else "")
    return fitted


def _replace_lines(text: str, start: int, old: list[str], new: list[str], fitted: list[str] | None = None) -> str:
    """Lines that `old` and `new` share keep their bytes; the others take the line end of the line they displace."""
    lines, written = split_lines(text), new if fitted is None else fitted
    ends = [line[len(line.rstrip("\r\n")) :] for line in lines]
    if unterminated := not ends[-1]:
        ends[-1] = ends[-2] if len(ends) > 1 else "\n"
        lines[-1] += ends[-1]
    if len(set(ends)) == 1 and fitted is None:  # nothing to tell apart, so spare a large file the comparison
        middle = [line + ends[0] for line in written]
    else:
        middle = []
        for kind, low, high, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if kind == "equal":
                middle += lines[start + low : start + high]
            else:
                displaced = [start + max(min(low + n, high - 1), 0) for n in range(last - first)]
                middle += [line + ends[at] for line, at in zip(written[first:last], displaced, strict=True)]
    result = "".join([*lines[:start], *middle, *lines[start + len(old) :]])
    return re.sub(r"(\r\n|\r|\n)\Z", "", result, count=1) if unterminated else result
