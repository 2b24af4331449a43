"""The ways in which a small model is asked for a step's file, in turn, so that its drafts differ."""

from collections.abc import Iterator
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
from cli_engineer.stages.small.failures import failing_outputs
from cli_engineer.stages.small.file_draft import FileDraft
from cli_engineer.stages.small.function_draft import Approach, FunctionDraft
from cli_engineer.stages.small.suspects import suspects
from cli_engineer.workspace.excerpts import OpenFile


def drafts_for(kit: StageKit, assignment: Assignment) -> Iterator[Draft]:
    """There is no end to them. A fault may lie outside every suspect, so a fix ends with drafts of the whole file."""
    whole_file = _whole_file(kit, assignment)
    most = kit.agent.profile(Role.EXECUTOR).drafts
    if not whole_file.from_scratch:
        of_functions = most - 1
        tried_before = of_functions * len(assignment.context.attempts)
        yield from islice(cycle(_single_functions(kit, assignment)), tried_before, tried_before + of_functions)
    if whole_file.tests_for or not whole_file.from_scratch or most == 1:
        yield from cycle([whole_file])
    yield from cycle([whole_file, replace(whole_file, thinks_first=True)])


def _whole_file(kit: StageKit, assignment: Assignment) -> FileDraft:
    path, *related = assignment.step.files
    for dependency in assignment.dependencies:
        related += dependency.files
    tested = None
    if assignment.step.category is Category.TESTING:
        tested = next((other for other in related if other.endswith(".py")), None)
    is_ours = path in kit.artifacts.log.created or not kit.workspace.text(path)
    return FileDraft(kit, assignment.context, path, related, tests_for=tested, from_scratch=is_ours)


def _single_functions(kit: StageKit, assignment: Assignment) -> list[FunctionDraft]:
    """There are some only for a fix that a failing check points at."""
    context = assignment.context
    output = "\n".join(failing_outputs(context))
    if context.task.kind is Kind.FIX and output:
        with suppress(Refusal):
            file = OpenFile(kit.workspace, assignment.step.files[0])
            functions = suspects(file.name, file.text, context.task.description, output)
            return [FunctionDraft(kit, context, file, found, approach) for approach in Approach for found in functions]
    return []
