"""Keeps an audit's report honest: it must cite real places, and it lists the files that were not read."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from cli_engineer.artifacts.blocks import Action, Block
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import counted, listed
from cli_engineer.stages.audit.scope import files_in_scope
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.textfile import bare_lines

# Such as `src/app.py:12` or `app.py, line 12`.
_CITATION = re.compile(r"(?<![\w/:.@-])((?:[\w.@\[\]-]+/)*[\w@-][\w.@-]*\.\w+)`?(?::|,? lines? )(\d+)")
_SEARCH_TEXT = re.compile(r"<<<<<<< SEARCH.*?=======", re.DOTALL)
_NOT_READ_HEADING = "\n## Not read\n"


def checked_report(block: Block, task: Task, workspace: Workspace, read: Collection[str]) -> Block:
    """The block with the list of unread files added, or marked as flawed if it cites a place that does not exist."""
    if block.name != task.report or block.flaw:
        return block
    new_text = _SEARCH_TEXT.sub("", block.body)  # an edit may quote a wrong citation in order to remove it
    if wrong := _wrong_citations(new_text, workspace):
        return replace(block, flaw=f"It cites places that do not exist: {listed(wrong, 20)}. Correct them.")

    not_empty = [path for path in files_in_scope(task, workspace) if (workspace.root / path).stat().st_size]
    unread = [path for path in not_empty if path not in read]
    if not unread or block.action is not Action.WRITE:
        return block
    findings = block.body.partition(_NOT_READ_HEADING)[0]
    listing = f"{counted(len(unread), 'file')} not read, or read only in part: {listed(unread, 200)}."
    return replace(block, body=f"{findings}{_NOT_READ_HEADING}\n{listing}\n")


def _wrong_citations(text: str, workspace: Workspace) -> list[str]:
    paths = workspace.listing()
    suffixes = {PurePosixPath(path).suffix for path in paths}
    wrong = []
    for name, line in dict.fromkeys(_CITATION.findall(text)):
        if PurePosixPath(name).suffix not in suffixes:
            continue  # it is something else, such as `example.com:8080`
        # A citation may leave out folders, and of a name with a space it holds only the last word.
        endings = (f"/{name.removeprefix('./')}", f" {name}")
        candidates = [path for path in paths if f"/{path}".endswith(endings)]
        if not any(1 <= int(line) <= len(bare_lines(workspace.text(path))) for path in candidates):
            wrong.append(f"{name}:{line}")
    return wrong
