"""The lines of a linter's or a compiler's output that point at a file, and which of them are new."""

import re
from collections import Counter

from cli_engineer.core.records.checks import CheckResult

_COMPLAINT = re.compile(
    r"""
    \w\.[a-zA-Z]\w{0,5} [:(] \d             # m.py:3, or m.ts(3,1)
    | ^\s* \d+:\d+ \s | ^\s* \S \s+ \d+:\d+ \s  # 3:1, under the file's name
    | ^(\[warn\]\ |[Ww]ould\ reformat:?\ |ERROR:\ )? [\w./-]+\.[a-zA-Z]\w{0,5} ($|\ Imports)  # badly formatted
    """,
    re.VERBOSE,
)
_IS_ABOUT_THE_TOOL = re.compile(r"make(\[\d+\])?: |\s+at |npm |/\S+$")
_MOST_COMPLAINTS = 5000
_LONGEST_COMPLAINT = 300
_LOCATION = re.compile(r"(?:\./)?([\w./-]+\.[a-zA-Z]\w*)(?:[:(](\d+))?")
_CANNOT_PARSE = re.compile(r"\b(parsing|parse|syntax) ?error\b", re.IGNORECASE)


def complaints_in(output: str) -> tuple[str, ...]:
    lines = [line[:_LONGEST_COMPLAINT] for line in output.splitlines()]
    found = [line.strip() for line in lines if _COMPLAINT.search(line) and not _IS_ABOUT_THE_TOOL.match(line)]
    return tuple(found[:_MOST_COMPLAINTS])


def new_complaints(before: CheckResult, now: CheckResult) -> list[str]:
    """A complaint is still the old one if only its line number or its file has changed, as when code moves."""
    surplus = Counter(map(_gist, now.complaints)) - Counter(map(_gist, before.complaints))
    old_lines = set(before.complaints)
    return [complaint for complaint in now.complaints if _gist(complaint) in surplus and complaint not in old_lines]


def _gist(complaint: str) -> str:
    """A file that a tool cannot parse gets one complaint, whose wording changes with any edit near its top."""
    if _CANNOT_PARSE.search(complaint):
        place = _LOCATION.search(complaint)
        return f"cannot parse {place[1] if place else ''}"
    return re.sub(r"[\d\s]+", " ", _LOCATION.sub("", complaint))


def location_in(complaint: str) -> str | None:
    """The `path` or `path:line` that it points at."""
    found = _LOCATION.search(complaint)
    return ":".join(filter(None, found.groups())) if found else None
