"""The ways in which a small model is asked for a step's file, in turn, so that its drafts differ."""

from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice

from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Category
from cli_engineer.core.records.task import Kind
from cli_engineer.errors import Refusal
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import Draft
from cli_engineer.stages.small.failures import outputs_to_fix
from cli_engineer.stages.small.file_draft import FileDraft
from cli_engineer.stages.small.function_draft import Approach, FunctionDraft
from cli_engineer.stages.small.suspects import suspects
from cli_engineer.stages.small.tests_draft import TestsDraft
from cli_engineer.workspace.excerpts import OpenFile

_FEWEST_DRAFTS = 3


def drafts_for(kit: StageKit, assignment: Assignment) -> list[Draft]:
    """The drafts of one step, in the order in which they are asked for."""
    path, *related = assignment.step.files
    for dependency in assignment.dependencies:
        related += dependency.files
    whole_file = FileDraft(kit, assignment.context, path, related, hides_the_old_text=kit.is_ours(path))
    count = kit.agent.profile(Role.EXECUTOR).drafts
    tested = next((other for other in related if other.endswith(".py")), None)

    if assignment.step.category is Category.TESTING and tested:
        return [TestsDraft(whole_file, tested)] * max(count, _FEWEST_DRAFTS)
    if count == 1:  # as for a fallback model, or in the replay of a run that was made before drafts were tried
        return [whole_file] * _FEWEST_DRAFTS
    if whole_file.hides_the_old_text:
        return list(islice(cycle([whole_file, replace(whole_file, thinks_first=True)]), count))
    if functions := _single_functions(kit, assignment):
        # A fault may lie outside every suspect, so a short file also gets one draft of all of it.
        last: list[Draft] = [whole_file] if functions[0].shows_the_whole_file else []
        of_functions = count - len(last)
        tried_before = of_functions * len(assignment.context.attempts)
        return [*islice(cycle(functions), tried_before, tried_before + of_functions), *last]
    return [whole_file] * count


def _single_functions(kit: StageKit, assignment: Assignment) -> list[FunctionDraft]:
    """There are some only for a fix that a failing check points at."""
    context = assignment.context
    output = "\n".join(outputs_to_fix(context))
    if context.task.kind is Kind.FIX and output:
        with suppress(Refusal):
            file = OpenFile(kit.workspace, assignment.step.files[0])
            functions = suspects(file.name, file.text, context.task.description, output)
            return [FunctionDraft(kit, context, file, found, approach) for approach in Approach for found in functions]
    return []
