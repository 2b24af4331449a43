"""A command that the user types into a chat. It is theirs, so it runs as it would in their shell."""

import math
import os

from cli_engineer.core.bus import Span
from cli_engineer.core.text import joined, printable
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.process import run_process
from cli_engineer.workspace.secret_files import without_secret_lines


def run_for_the_user(span: Span, command: str, workspace: Workspace) -> str:
    """Its output, and its exit code unless that is 0. It has no standard input, and no limit but being cancelled."""
    shell = os.environ.get("SHELL") or "/bin/sh"
    finished = run_process([shell, "-c", command], workspace.root, os.environ, math.inf, span)
    return joined([printable(finished.output).rstrip(), f"[exit code {finished.code}]" if finished.code else ""])


def as_a_model_may_see_it(output: str, workspace: Workspace) -> str:
    return workspace.secrets.mask(without_secret_lines(output, workspace))
