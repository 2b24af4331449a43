"""`review` and `security`: a plan that covers a project of any size, and a report that is honest about it."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from cli_engineer.artifacts.blocks import Action, Block
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Category, Plan, Step
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import counted, listed
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.file_kinds import is_machine_made, is_prose, is_test
from cli_engineer.workspace.files import LARGEST_FILE, Workspace
from cli_engineer.workspace.ranking import ranked
from cli_engineer.workspace.textfile import bare_lines

MOST_PARTS = 40
_NOT_WORTH_READING = re.compile(r"\.(svg|po)$|(^|/)\.git\w+$|^(LICEN[CS]E|AUTHORS|CHANGE(S|LOG)|PKG-INFO)")
_CITATION = re.compile(r"(?<![\w/:.@-])((?:[\w.@\[\]-]+/)*[\w@-][\w.@-]*\.\w+)`?(?::|,? lines? )(\d+)")
_FOOTER = "\n## Not read\n"


def in_scope(task: Task, workspace: Workspace) -> list[str]:
    """The paths that the request names, or else the whole project."""
    paths = [
        p for p in workspace.listing() if not (p == task.report or is_machine_made(p) or _NOT_WORTH_READING.search(p))
    ]
    named = {word.removeprefix("./").rstrip("/.") for word in re.findall(r"[\w./-]*[./][\w./-]*", task.description)}
    scoped = [p for p in paths if any(p == n or p.startswith(f"{n}/") or p.endswith(f"/{n}") for n in named if n)]
    return scoped or paths


def survey_plan(context: IterationContext, workspace: Workspace, room: int) -> Plan:
    """No model is asked: files are dealt into parts that each fit a prompt, and a last step gathers the findings."""
    task, report = context.task, str(context.task.report)
    if context.previous and report in context.previous.files:
        return Plan(steps=(_step("report", f"Revise {report} to meet the open issues.", [report]),))
    parts = _parts(task, workspace, room * 2 // 3)
    write = f"Write {report}: a summary, then the findings by severity, each with its `path:line`."
    if len(parts) <= 1:
        return Plan(steps=(_step("report", write, [*(parts[0] if parts else []), report]),))
    read = "Examine {}, reading any part that is not shown, and reply with your findings."
    steps = [_step(str(number), read.format(listed(files, 3)), files) for number, files in enumerate(parts, 1)]
    return Plan(steps=(*steps, _step("report", write, [report]).but(depends_on=tuple(step.id for step in steps))))


def _step(name: str, description: str, files: list[str]) -> Step:
    return Step(id=name, category=Category.REVIEW, description=description, why="It was asked for.", files=tuple(files))


def _parts(task: Task, workspace: Workspace, room: int) -> list[list[str]]:
    """The most relevant code first if not all can be read; source before tests and the rest, neighbours together."""
    sizes, left = {}, room * MOST_PARTS * 3 // 4
    for path in sorted(ranked(workspace, in_scope(task, workspace), task.description), key=is_prose):
        weight = (workspace.root / path).stat().st_size * 6 // 5 + 100  # with line numbers and a heading
        if weight < LARGEST_FILE and min(weight, room) <= left:
            sizes[path] = weight
            left -= min(weight, room)
    parts: list[list[str]] = []
    for path in sorted(sizes, key=lambda path: (is_prose(path), is_test(path), not is_source_code(path), path)):
        if not parts or sum(sizes[other] for other in parts[-1]) + sizes[path] > room:
            parts.append([])
        parts[-1].append(path)
    return parts[:MOST_PARTS]


def audited(block: Block, task: Task, workspace: Workspace, read: Collection[str]) -> Block:
    """The report with what was not read added to it, or flawed if it cites a place that does not exist."""
    if block.name != task.report or block.flaw:
        return block
    written = re.sub(r"<<<<<<< SEARCH.*?=======", "", block.body, flags=re.DOTALL)
    if wrong := _wrong_citations(written, workspace):
        return replace(block, flaw=f"It cites places that do not exist: {listed(wrong, 20)}. Correct them.")
    unread = [path for path in in_scope(task, workspace) if path not in read and (workspace.root / path).stat().st_size]
    if not unread or block.action is not Action.WRITE:
        return block
    footer = f"{_FOOTER}\n{counted(len(unread), 'file')} not read, or read only in part: {listed(unread, 200)}.\n"
    return replace(block, body=block.body.partition(_FOOTER)[0] + footer)


def _wrong_citations(text: str, workspace: Workspace) -> list[str]:
    paths = workspace.listing()
    suffixes = {PurePosixPath(path).suffix for path in paths}
    wrong = []
    for name, line in dict.fromkeys(_CITATION.findall(text)):
        meant = [path for path in paths if f"/{path}".endswith((f"/{name.removeprefix('./')}", f" {name}"))]
        exists = any(1 <= int(line) <= len(bare_lines(workspace.text(path))) for path in meant)
        if not exists and PurePosixPath(name).suffix in suffixes:
            wrong.append(f"{name}:{line}")
    return wrong
