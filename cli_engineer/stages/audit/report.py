"""Keeps an audit's report honest: it must cite real places, and it lists the files that were not read."""

import re
from collections.abc import Collection
from dataclasses import replace

from cli_engineer.artifacts.blocks import Action, Block
from cli_engineer.core.text import counted, listed
from cli_engineer.stages.audit.citations import Citations
from cli_engineer.stages.audit.subject import Subject
from cli_engineer.workspace.files import Workspace

_SEARCH_TEXT = re.compile(r"<<<<<<< SEARCH.*?=======", re.DOTALL)
_NOT_READ_HEADING = "\n## Not read\n"
EVIDENCE_HEADING = "\n## Evidence, gathered without a model\n"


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
