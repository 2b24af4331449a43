"""Takes a report apart into its findings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cli_engineer.core.records.assessment import AuditFinding
from cli_engineer.core.records.review import Severity
from cli_engineer.stages.audit.citations import Citations

_FENCED = re.compile(r"^(?P<indent> *)(?P<fence>`{3,})(?P<info>[^\n`]*)\n(?P<body>.*?)^ *(?P=fence)`* *$", re.S | re.M)
_HEADING = re.compile(r"^#+ ", re.MULTILINE)
_LIST_ITEM = re.compile(r"^(?:[-*]|\d+\.) ", re.MULTILINE)
_SEVERITIES = {severity.value: severity for severity in Severity} | {
    "high": Severity.MAJOR,
    "medium": Severity.MINOR,
    "low": Severity.MINOR,
}
_SEVERITY = re.compile(rf"\b({'|'.join(_SEVERITIES)})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """A finding as the model wrote it, and the command that it says reproduces it."""

    finding: AuditFinding
    command: str | None


def entries_in(report: str, citations: Citations) -> list[Entry]:
    """Each heading that cites a line is one. In a report that has none, each item or section that does is one."""
    sections = _split(report, _HEADING)
    with_a_place = [section for section in sections if _cites(section.partition("\n")[0], citations)]
    if with_a_place:
        return [entry for section in with_a_place for entry in _entry(section, "", citations)]

    entries: list[Entry] = []
    for section in sections:
        heading, *items = _split(section, _LIST_ITEM)
        is_a_list_of_findings = items and all(_cites(item, citations) for item in items)
        for text in items if is_a_list_of_findings else [section]:
            entries += _entry(text, heading, citations)
    return entries


def _split(text: str, start: re.Pattern[str]) -> list[str]:
    """What comes before the first start, and then the piece that each begins. Those in fenced code do not count."""
    fenced = [range(*found.span()) for found in _FENCED.finditer(text)]
    starts = [found.start() for found in start.finditer(text) if not any(found.start() in span for span in fenced)]
    return [text[begin:end] for begin, end in zip([0, *starts], [*starts, len(text)], strict=True)]


def _cites(text: str, citations: Citations) -> bool:
    return any(cited.path for cited in citations.within(text))


def _entry(text: str, heading: str, citations: Citations) -> Iterator[Entry]:
    """Nothing if the text cites no line. The `heading` above it may be what gives its severity."""
    cited = next((cited for cited in citations.within(text) if cited.path), None)
    if cited is None or cited.path is None:
        return
    command = None
    if block := next((found for found in _FENCED.finditer(text) if "reproduce" in found["info"].split()), None):
        command = re.sub(f"(?m)^{block['indent']}", "", block["body"]).strip()
        text = text.replace(block[0], "")
    named = _SEVERITY.search(text) or _SEVERITY.search(heading)
    severity = _SEVERITIES[named[1].lower()] if named else Severity.MINOR
    label = rf"(?:#+|[-*]|\d+\.) +(?:\[\w+\] *)?(?:`?{re.escape(cited.name)}:{cited.line}(?:-\d+)?`?[ :-]*)?"
    words = re.sub(rf"\A{label}", "", text).strip()
    yield Entry(AuditFinding(severity=severity, path=cited.path, line=cited.line, text=words), command)
