"""Which files a small model is to write: those that the request names, or else those that it picks itself."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field, create_model

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp
from cli_engineer.agent.fitting import Section
from cli_engineer.agent.transcript import Transcript
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.task import Task
from cli_engineer.events import ConversationOpened
from cli_engineer.models.schemas import strict_schema
from cli_engineer.models.structured import json_values
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.planner.supervision import NoUsablePlan
from cli_engineer.stages.small.drafting import small_prompt
from cli_engineer.stages.specifications import without_specifications
from cli_engineer.workspace.file_kinds import is_test
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.ranking import ranked

_SUFFIXES = "py|js|ts|go|rs|java|c|cpp|rb|sh|html|css|md|sql"
_NEW_FILE_NAME = rf"^[a-z][a-z0-9_]{{0,30}}\.({_SUFFIXES})$"
_PATH_IN_A_REQUEST = re.compile(rf"(?<![\w./-])((?:[\w-]+/)*[\w-]+\.(?:{_SUFFIXES}))\b")
_A_FRAMEWORK = re.compile(r"([A-Z][a-z]+|node)\.js")
_MOST_FILES = 3
_MOST_FILES_OFFERED = 6
_LONGEST_REPLY = 100  # tokens


def files_named_in(task: Task, workspace: Workspace) -> list[str]:
    """Those that the user's own words name, and that the task may write."""
    names = _PATH_IN_A_REQUEST.findall(without_specifications(task.description))
    paths = [_full_path(name, workspace) for name in dict.fromkeys(names) if not is_test(name)]
    files = [path for path in paths if workspace.text(path) or not _A_FRAMEWORK.fullmatch(path)]
    return [path for path in files if task.may_write(path)][:_MOST_FILES]


def ask_for_files(kit: StageKit, context: IterationContext) -> list[str]:
    """In an existing project the model chooses among the most relevant files, and in a new one it makes up names."""
    by_relevance = ranked(kit.workspace, kit.workspace.listing(), context.task.description)
    offered = [path for path in by_relevance if not is_test(path) and context.task.may_write(path)]
    del offered[_MOST_FILES_OFFERED:]

    def prompt(budget: int, earlier: Transcript) -> ConversationOpened:
        sections = [Section("Files", "\n".join(offered)), Section("Comments", "\n".join(context.comments))]
        return small_prompt(kit, sections, prompts.render("small/plan"), budget)

    conversation = Conversation(
        role=Role.PLANNER,
        subject=context.task.description,
        opening=prompt,
        handle_reply=_check_reply,
        options=Options(schema=_schema(offered), max_output=_LONGEST_REPLY),
    )
    outcome = kit.agent.run(context.span, conversation)
    if isinstance(outcome, GaveUp):
        raise NoUsablePlan(outcome.reason)
    return _fewest_needed(_files_in(outcome.text))


def _full_path(name: str, workspace: Workspace) -> str:
    if (workspace.root / name).exists():
        return name
    namesakes = workspace.namesakes(name)
    return namesakes[0] if namesakes else name


def _schema(offered: Sequence[str]) -> Json:
    rule = Field(json_schema_extra={"enum": list(offered)}) if offered else Field(pattern=_NEW_FILE_NAME)
    name: Any = Annotated[str, rule]
    choice = create_model("FileChoice", files=(list[name], Field(min_length=1, max_length=_MOST_FILES)))
    return strict_schema(choice, with_limits=True)


def _check_reply(turn: Span, reply: Reply) -> Feedback:
    if _files_in(reply.text):
        return Feedback()
    return Feedback('Answer like this: {"files": ["name.py"]}')


def _files_in(reply: str) -> list[str]:
    """The source files that the reply lists. If it lists only tests, the files that those are about."""
    names = []
    for value in json_values(reply):
        listing = value.get("files") if isinstance(value, dict) else value
        if isinstance(listing, list):
            names += [name for name in listing if isinstance(name, str)]
    source_files = [name for name in names if not is_test(name)]
    return source_files or [re.sub(r"test_|_test", "", name) for name in names]


def _fewest_needed(files: Sequence[str]) -> list[str]:
    """The model lists more files than it needs, and cannot keep two in one language consistent."""
    if files[0].endswith(".py"):
        return [files[0]]
    first_of_each_kind: dict[str, str] = {}
    for path in files:
        first_of_each_kind.setdefault(PurePosixPath(path).suffix, path)
    return list(first_of_each_kind.values())
