"""Small operations on text that every layer needs."""

import hashlib
import re
from collections.abc import Collection, Sequence

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_VOLATILE = re.compile(r"\d+\.\d+ ?m?s\b|duration_ms:? [\d.]+|0x[0-9a-f]+|/tmp\S+|\d\d:\d\d:\d\d\S*")


def size(text: str) -> int:
    """Bytes as UTF-8, which is also an upper bound on tokens."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def clip(text: str, room: int) -> str:
    """At most about `room` bytes: the start, and twice as much of the end, where failures are reported."""
    if size(text) <= room:
        return text
    data, third = text.encode(errors="replace"), max(room - 40, 3) // 3
    head, tail = data[:third].decode(errors="ignore"), data[-2 * third :].decode(errors="ignore")
    return f"{head}\n[... {len(data) - 3 * third:,} bytes left out ...]\n{tail}"


def share(texts: Sequence[str], room: int) -> list[str]:
    """Clip texts to fit `room` together; short ones stay whole and leave more for the long."""
    fitted = list(texts)
    for done, index in enumerate(sorted(range(len(texts)), key=lambda i: len(texts[i]))):
        fitted[index] = clip(texts[index], room // (len(texts) - done))
        room -= size(fitted[index])
    return fitted


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(text[: width * 20].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def listed(names: Collection[str], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(list(names)[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """Safe for a terminal: escape sequences go, and other control characters are spelled out."""
    plain = _ESCAPES.sub("", text).replace("\r\n", "\n")
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), plain)


def well_formed(text: str) -> str:
    """Join surrogate pairs that a stream split, and replace lone ones, which JSON cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def fingerprint(*parts: object) -> str:
    """Equal for two states that differ only in timings, addresses and temporary paths."""
    return hashlib.sha256(_VOLATILE.sub("", repr(parts)).encode()).hexdigest()[:12]


def without_thinking(text: str) -> str:
    """Drop the reasoning that some models put before their answer. An unclosed tag is left alone."""
    return re.sub(r"\A(?:\s*<(think|thinking|reasoning)>.*?</\1>)+\s*", "", text, flags=re.DOTALL)
