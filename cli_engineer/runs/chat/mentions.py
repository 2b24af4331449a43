"""The files that a message names, with an `@` or without."""

import os
import re

from cli_engineer.agent.file_section import path_and_lines
from cli_engineer.errors import Refusal, UsageError
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.excerpts import OpenFile
from cli_engineer.workspace.file_kinds import is_prose
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.reach import readable

_CODE = re.compile(r"^```.*?(^```|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|([^\s,;!?()"']*[^\s,;!?()"'.:]))""")
_LOOKS_LIKE_A_PATH = re.compile(r"[\w./-]+\.\w+")
_MOST_NAMED = 5


def mention_of(path: str) -> str:
    return f"@{path}" if _MENTION.fullmatch(f"@{path}") else f'@"{path}"'


def mentioned(message: str) -> list[str]:
    """Each as `path` or `path:10-40`. Some may be no file at all, such as a decorator."""
    return [quoted or bare for quoted, bare in _MENTION.findall(_CODE.sub("", message))]


def named(message: str, workspace: Workspace) -> list[str]:
    """The first few of the project's files whose paths stand in the message."""
    words = dict.fromkeys(_LOOKS_LIKE_A_PATH.findall(message))
    return [word for word in words if os.path.isfile(workspace.root / word)][:_MOST_NAMED]


def check_mentions(message: str, workspace: Workspace) -> None:
    """Raises UsageError for a file that the model could not be shown, before a call is paid for."""
    for mention in mentioned(message):
        name, lines = path_and_lines(mention)
        if os.path.isfile(workspace.root / name):
            _check_the_file(name, lines, workspace)
        elif not os.path.isdir(workspace.root / name) and _is_meant_as_a_file(name, workspace):
            namesakes = [path for path in workspace.listing() if os.path.basename(path) == os.path.basename(name)]
            advice = f"Did you mean @{namesakes[0]}?" if namesakes else "Leave out the @ for a file that is to be made."
            raise UsageError(f"Not sent, as there is no file {name}. {advice}")


def _check_the_file(name: str, lines: range | None, workspace: Workspace) -> None:
    try:
        readable(workspace, name)
        if lines is not None and (whole := OpenFile(workspace, name).whole) and (not lines or lines.start not in whole):
            raise Refusal(f"the lines of {name} go from 1 to {len(whole)}.")
    except Refusal as refusal:
        raise UsageError(f"Not sent: {refusal}") from None


def _is_meant_as_a_file(name: str, workspace: Workspace) -> bool:
    """`@app.route` and `@types/node` end as no file does."""
    suffix = os.path.splitext(name)[1]
    is_a_usual_one = is_source_code(name) or is_prose(name)
    return bool(suffix) and (is_a_usual_one or any(path.endswith(suffix) for path in workspace.listing()))
