"""What a small model is told of the checks that fail now."""

import re
from collections.abc import Collection

from cli_engineer.agent.fitting import Priority, Section
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.task import Kind

_MOST_LINES = 8
_LONGEST_LINE = 160
_UNDERLINES = re.compile(r"(?:[=_^~-] ?){4,}")


def outputs_to_fix(context: IterationContext) -> list[str]:
    """Before the first iteration, a failure has to do with the task only if that is a fix."""
    if context.previous:
        return [result.output.strip() for result in context.previous.evidence.failing]
    if context.task.kind is Kind.FIX:
        return [result.output.strip() for result in context.baseline if result.blocks]
    return []


def failure_section(context: IterationContext, known_lines: Collection[str] = ()) -> Section:
    """The start of the output, which is about the first failure. No line is told twice, since each costs seconds."""
    known = {line.strip() for line in known_lines}
    output = _UNDERLINES.sub("", "\n".join(outputs_to_fix(context)))
    lines = dict.fromkeys(line.strip()[:_LONGEST_LINE] for line in output.split("\n"))
    telling = [line for line in lines if len(line.split()) > 1 and line.lstrip("> ") not in known]
    return Section("Failing output", "\n".join(telling[:_MOST_LINES]), Priority.EVIDENCE)
