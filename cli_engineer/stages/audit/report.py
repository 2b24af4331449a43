"""An audit's report: its findings, the places that it cites, which must be real, and the files that were not read."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from cli_engineer.artifacts.edits.blocks import Action, Block
from cli_engineer.core.records.findings import Severity
from cli_engineer.core.records.proof import AuditFinding
from cli_engineer.core.text import counted, listed
from cli_engineer.stages.audit.subject import Subject
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.textfile import bare_lines

_SEARCH_TEXT = re.compile(r"<<<<<<< SEARCH.*?=======", re.DOTALL)
_NOT_READ_HEADING = "\n## Not read\n"
EVIDENCE_HEADING = "\n## Evidence, gathered without a model\n"

_CITATION = re.compile(r"(?<![\w/:.@-])((?:[\w.@\[\]-]+/)*[\w@-][\w.@-]*)`?(?::|,? lines? )(\d+)")

_FENCED = re.compile(r"^(?P<indent> *)(?P<fence>`{3,})(?P<info>[^\n`]*)\n(?P<body>.*?)^ *(?P=fence)`* *$", re.S | re.M)
_HEADING = re.compile(r"^#+ ", re.MULTILINE)
_LIST_ITEM = re.compile(r"^(?:[-*]|\d+\.) ", re.MULTILINE)
_SEVERITIES = {severity.value: severity for severity in Severity} | {
    "high": Severity.MAJOR,
    "medium": Severity.MINOR,
    "low": Severity.MINOR,
}
_SEVERITY = re.compile(rf"\b({'|'.join(_SEVERITIES)})\b", re.IGNORECASE)


def checked_report(block: Block, subject: Subject, workspace: Workspace, read: Collection[str]) -> Block:
    """The block with what we know added, or marked as flawed if it cites a place that does not exist."""
    if block.flaw:
        return block
    if block.action is Action.WRITE:
        block = replace(block, body=models_own_part(block.body))
    new_text = _SEARCH_TEXT.sub("", block.body)  # an edit may quote a wrong citation in order to remove it
    if wrong := [f"{cited.name}:{cited.line}" for cited in Citations(workspace).within(new_text) if not cited.path]:
        return replace(block, flaw=f"It cites places that do not exist: {listed(wrong, 20)}. Correct them.")

    block = subject.with_evidence(block)
    unread = [path for path in subject.paths() if path not in read and subject.size_of(path)]
    if not unread or block.action is not Action.WRITE:
        return block
    listing = f"{counted(len(unread), 'file')} not read, or read only in part: {listed(unread, 200)}."
    return replace(block, body=f"{block.body}{_NOT_READ_HEADING}\n{listing}\n")


def models_own_part(report: str) -> str:
    """Without the sections that we add."""
    return report.partition(EVIDENCE_HEADING)[0].partition(_NOT_READ_HEADING)[0]


class Citation(NamedTuple):
    """A place as it was written, and the file that it is in. That is None if there is no such place."""

    name: str
    line: int
    path: str | None


class Citations:
    """Looks citations up in a workspace."""

    def __init__(self, workspace: Workspace, likely: frozenset[str] = frozenset()) -> None:
        """Where a name fits several files, one of the `likely` ones is meant."""
        self._workspace = workspace
        self._likely = likely

    def within(self, text: str) -> Iterator[Citation]:
        for name, number in dict.fromkeys(_CITATION.findall(text)):
            suffix = PurePosixPath(name).suffix
            # A citation may leave out folders, and of a name with a space it holds only the last word.
            endings = (f"/{name.removeprefix('./')}", f" {name}")
            candidates = [path for path in self._paths if f"/{path}".endswith(endings)]
            if not candidates and (not suffix or suffix not in self._suffixes):
                continue  # it is something else, such as `example.com:8080`
            candidates.sort(key=lambda path: (path not in self._likely, path != name))
            line = int(number)
            path = next((path for path in candidates if 1 <= line <= len(bare_lines(self._workspace.text(path)))), None)
            if path or suffix:
                yield Citation(name, line, path)

    @cached_property
    def _paths(self) -> list[str]:
        return self._workspace.listing()

    @cached_property
    def _suffixes(self) -> set[str]:
        return {PurePosixPath(path).suffix for path in self._paths}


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
