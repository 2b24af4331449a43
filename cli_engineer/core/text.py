"""Small operations on text that every layer needs. A `budget` is a size in UTF-8 bytes."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

_TERMINAL_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_VOLATILE_DETAILS = re.compile(r"\d+\.\d+ ?m?s\b|duration_ms:? [\d.]+|0x[0-9a-f]+|/tmp\S+|\d\d:\d\d:\d\d\S*")
_LEADING_THOUGHTS = re.compile(r"\A(?:\s*<(think|thinking|reasoning)>.*?</\1>)+\s*", re.DOTALL)
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_GAP_MARKER_SIZE = 40


def size(text: str) -> int:
    """The size in UTF-8 bytes, which is also an upper bound on the number of tokens."""
    if text.isascii():
        return len(text)
    return len(text.encode(errors="replace"))


def clip(text: str, budget: int) -> str:
    """Cut the middle out of a text that is too long. More of the end stays, since failures are reported there."""
    if size(text) <= budget:
        return text
    data = text.encode(errors="replace")
    head_size = max(budget - _GAP_MARKER_SIZE, 3) // 3
    tail_size = 2 * head_size
    head = data[:head_size].decode(errors="ignore")
    tail = data[-tail_size:].decode(errors="ignore")
    return f"{head}\n[... {len(data) - head_size - tail_size:,} bytes left out ...]\n{tail}"


def clip_together(texts: Sequence[str], budget: int) -> list[str]:
    """Clip several texts to fit one budget. Short ones stay whole and leave more for the long ones."""
    clipped = list(texts)
    shortest_first = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for done, index in enumerate(shortest_first):
        fair_part = budget // (len(texts) - done)
        clipped[index] = clip(texts[index], fair_part)
        budget -= size(clipped[index])
    return clipped


def joined(parts: Iterable[str], separator: str = "\n") -> str:
    """Join the parts that are not empty."""
    return separator.join(part for part in parts if part)


def one_line(text: str, width: int = 100) -> str:
    """Collapse the whitespace, and cut the text at `width` characters."""
    start = text[: width * 20]  # the rest of a huge text could never be shown
    line = " ".join(start.split())
    if len(line) <= width:
        return line
    return line[: width - 1] + "…"


def listed(names: Collection[str], most: int = 10) -> str:
    """For example, `a, b and 3 more`."""
    shown = ", ".join(list(names)[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


def counted(number: int, noun: str) -> str:
    """For example, `1 file` or `1,200 files`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def printable(text: str) -> str:
    """Make text safe for a terminal: escape sequences go, and other control characters are spelled out."""
    plain = _TERMINAL_ESCAPES.sub("", text).replace("\r\n", "\n")
    return _CONTROL_CHARACTERS.sub(lambda found: found[0].encode("unicode_escape").decode(), plain)


def well_formed(text: str) -> str:
    """Join surrogate pairs that a stream split, and replace lone ones, which JSON cannot carry."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def fingerprint(*parts: object) -> str:
    """A short hash that is equal for two states that differ only in timings, addresses and temporary paths.

    It hashes a `repr`, so it must never be stored. `records/keys.py` has the hashes that last.
    """
    stable = _VOLATILE_DETAILS.sub("", repr(parts))
    return hashlib.sha256(stable.encode()).hexdigest()[:12]


def without_thinking(text: str) -> str:
    """Drop the reasoning that some models put before their answer. An unclosed tag is left alone."""
    return _LEADING_THOUGHTS.sub("", text)


def outside_code_blocks(pattern: re.Pattern[str], markdown: str) -> list[re.Match[str]]:
    """The matches that do not start in fenced code, where they would only be quoted."""
    fenced = [range(*block.span()) for block in CODE_BLOCK.finditer(markdown)]
    return [found for found in pattern.finditer(markdown) if not any(found.start() in block for block in fenced)]


@dataclass(frozen=True)
class Share:
    """A fraction of a budget, with an optional ceiling. `Share(1, 4, at_most=100).of(1000)` is 100."""

    numerator: int
    denominator: int
    at_most: int | None = None

    def of(self, budget: int) -> int:
        part = budget * self.numerator // self.denominator
        if self.at_most is None:
            return part
        return min(part, self.at_most)
