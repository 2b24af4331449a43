"""What a chat says about its own work, wherever it is shown."""

import json
from contextlib import suppress

from cli_engineer.core.records.messages import ToolCall
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.text import joined, listed

SHOWN_BY_THEIR_EFFECT = ("edit_file", "write_file")
"""The tools whose calls are not shown, since their diffs are."""


def about_an_edit(result: Result) -> str:
    changed = f"Changed {listed(result.files)}. Not verified: /verify proves it, and /undo takes it back."
    return joined([changed if result.files else "", *result.notes])


def about_a_run(result: Result) -> str:
    summary = result.summary
    if result.status is Status.INTERRUPTED:
        summary = "The run is stopped. Ask for it to go on, with or without a change of course."
    is_unfinished = result.files and result.status is not Status.READY
    left = f"It changed {listed(result.files)}; /undo puts that back." if is_unfinished else ""
    return joined([summary, left, f"Report: {result.run_dir}/report.html"])


def argument_of(call: ToolCall, name: str) -> str:
    """Empty if the model gave none, or no valid JSON."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return str(json.loads(call.arguments)[name])
    return ""


def command_in(call: ToolCall) -> str:
    return argument_of(call, "command") if call.name == "run_command" else ""
