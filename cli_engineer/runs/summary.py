"""The words with which a run ends: its verdict, its receipt and its notes."""

import shlex

from cli_engineer.core.records.assessment import Assessment
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.endings import RunEnding
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.text import counted, joined, one_line
from cli_engineer.proof.receipt import Line, accounting, receipt
from cli_engineer.runs.folder import RunFolder

_LONGEST_SUMMARY_LINE = 600
_HOW_TO_GO_ON = "Once that is settled, `cli-engineer resume` tries again. It takes flags such as --allow-network."


def summary_of(result: Result, task: Task, attempt: Attempt | None, ending: RunEnding) -> str:
    verdict = f"{result.verdict.capitalize()}."
    if result.status is Status.PLANNED:
        opening = f"{verdict} {how_to_carry_out(RunFolder(result.run_dir))}"
    elif result.blocked:
        opening = f"{verdict} Blocked: {result.blocked}\n{_HOW_TO_GO_ON}"
    elif not ending.ready or attempt is None or attempt.review is None:
        opening = joined([verdict, ending.reason], " ")
    elif result.assessment:
        opening = f"The report is in {task.report}."
    elif task.kind is Kind.ASK:
        opening = f"{verdict}\n\n{_answer(attempt)}"
    elif result.files:
        opening = joined([verdict, attempt.review.summary], " ")
    else:  # the model may well speak of changes that it never made
        opening = f"{verdict} No file was changed.\n\n{_answer(attempt)}"
    on_the_receipt = {finding.message for finding in result.findings}
    issues = [str(issue) for issue in result.issues if issue.description not in on_the_receipt]
    notes = [note for note in result.notes if note not in on_the_receipt]
    details = [f"- {one_line(detail, _LONGEST_SUMMARY_LINE)}" for detail in (*issues, *notes)]
    lines = [opening, *map(str, receipt(result.findings, result.requirements)), *accounting(result.requirements)]
    return "\n".join([*lines, *details, *(_about_the_change(result.assessment) if result.assessment else [])])


def how_to_carry_out(planned: RunFolder) -> str:
    return f"Carry it out with: cli-engineer run --plan {shlex.quote(str(planned.plan_file))}"


def _about_the_change(assessment: Assessment) -> list[str]:
    proof = assessment.proof
    lines = [f"The change since {assessment.base} is {proof.verdict}.", *map(str, receipt(proof.findings))]
    if assessment.findings is not None:
        lines.append(f"The model reports {counted(len(assessment.findings), 'finding')}.")
    for found in assessment.findings or ():
        shown = " (reproduced)" if found.reproduction and found.reproduction.reproduced else ""
        title = found.text.partition("\n")[0]
        lines.append(str(Line(found.severity.capitalize(), f"{found.path}:{found.line} {title}{shown}")))
    return lines


def _answer(attempt: Attempt) -> str:
    """For work whose outcome is words, not files."""
    if len(attempt.steps) == 1:
        return attempt.steps[0].text
    return "\n\n".join(f"{result.step.id}. {result.step.description}\n{result.text}" for result in attempt.steps)
