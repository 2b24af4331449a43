"""Workflow commands, by which a step of GitHub Actions puts remarks on a pull request's lines."""

import re
from pathlib import PurePosixPath

from cli_engineer.core.records.assessment import Level, Remark
from cli_engineer.core.text import printable

_COMMANDS = {Level.ERROR: "error", Level.WARNING: "warning", Level.NOTE: "notice"}
_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_STARTS_A_COMMAND = re.compile(r"^([^\S\n]*):(?=:)|(#)#(?=\[)", re.MULTILINE)


def workflow_command(remark: Remark, project: PurePosixPath) -> str:
    """`project` is the project's folder in its repository."""
    properties = {
        "file": str(project / remark.path),
        "line": str(remark.line),
        "title": f"CLI Engineer ({remark.rule})",
    }
    spelled = ",".join(f"{name}={value.translate(_IN_A_PROPERTY)}" for name, value in properties.items())
    return f"::{_COMMANDS[remark.level]} {spelled}::{as_log_text(remark.message).translate(_IN_A_MESSAGE)}"


def as_log_text(text: str) -> str:
    """The runner obeys a line that starts with `::` or has `##[` in it, so a space is put into those."""
    return _STARTS_A_COMMAND.sub(lambda found: f"{found[0]} ", printable(text))
