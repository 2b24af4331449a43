"""Plans, results and assessments as text, as an exit code, and in the form that `--format` names."""

import os
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import Source
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.proof import Assessment, Proof
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.storage import writing
from cli_engineer.core.text import listed, one_line
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import Format, Publishing
from cli_engineer.frontends.cli.terminal import ExitCode, table
from cli_engineer.frontends.messages import about_a_proof
from cli_engineer.frontends.pull_request import as_log_text, markdown, sarif, workflow_command
from cli_engineer.runs.store.folder import PATCH_FILE
from cli_engineer.workspace.git import repository_top

_LABEL_WIDTH = 9
_SHORT_ID = 10
_EXIT_CODES = {
    Status.READY: ExitCode.OK,
    Status.PLANNED: ExitCode.OK,
    Status.NOT_READY: ExitCode.NOT_READY,
    Status.UNKNOWN: ExitCode.UNKNOWN,
    Status.FAILED: ExitCode.FAILED,
    Status.INTERRUPTED: ExitCode.INTERRUPTED,
}


def exit_code(status: Status, is_verified: bool, must_be_verified: bool) -> ExitCode:
    if status is Status.READY and must_be_verified and not is_verified:
        return ExitCode.NOT_READY
    return _EXIT_CODES[status]


def as_json(verdict: Result | Proof) -> Json:
    """What `--json` prints. Each of its `lines` is short, and `line_notes` has the rest."""
    brief = {"path", "line", "status"}
    return verdict.model_dump(mode="json") | {
        "lines": [line.model_dump(mode="json", include=brief) for line in verdict.lines],
        "line_notes": {line.location: line.model_dump(mode="json", exclude=brief) for line in verdict.lines},
    }


def plan_text(plan: Plan) -> str:
    lines = []
    for step in plan.steps:
        lines.append(f"{step.id}. [{step.category}] {step.description}")
        details = {"why": step.why, "files": listed(step.files), "after": listed(step.depends_on)}
        lines += [f"     {name}: {value}" for name, value in details.items() if value]
    lines += [f"Check: {check}" for check in plan.checks]
    if plan.packages:
        lines.append(f"Packages: {listed(plan.packages, 30)}")
    if plan.start:
        lines.append(f"Start: {plan.start.command}")
    lines += [f"Left open: {question}" for question in plan.questions]
    return "\n".join(lines)


def result_text(result: Result) -> str:
    """The receipt has accounted for the gates already."""
    suites = [ran for ran in result.checks if ran.check.source is not Source.GATE]
    checks = [f"{one_line(str(ran.check), 70)}: {ran.outcome.words}" for ran in suites or result.checks]
    facts = {"Checks": "\n".join(checks) or "none ran", "Files": listed(result.files, 12) or "none changed"}
    if result.commit:
        facts["Branch"] = f"{result.branch} ({result.commit[:_SHORT_ID]}), in {result.workspace}"
    elif result.files and not (result.run_dir / PATCH_FILE).exists() and str(result.workspace) not in result.summary:
        facts["Files"] += f" in {result.workspace}"
    if result.attempts:
        facts["Tried"] = attempts_text(result)
    if result.status is Status.NOT_READY and result.files and _has_changed_the_project(result):
        facts["Next"] = "`cli-engineer undo` puts those back, and `run --continue REQUEST` goes on from them"
    facts["Spent"] = str(result.usage)
    facts["Report"] = f"{result.run_dir}/report.html"
    return "\n".join([result.summary, "", *(labelled(label, text) for label, text in facts.items())])


def _has_changed_the_project(result: Result) -> bool:
    """As opposed to a new project in the run's folder, or a copy that has left a patch or a branch."""
    return not (result.run_dir in result.workspace.parents or result.branch or (result.run_dir / PATCH_FILE).exists())


def attempts_text(result: Result) -> str:
    rows = []
    for attempt in result.attempts:
        spent = f"{attempt.usage.total_tokens:,} tokens"
        rows.append(
            [
                f"{attempt.number}.",
                attempt.verdict,
                spent,
                "chosen" if attempt.chosen else one_line(attempt.read_first, 70),
            ]
        )
    return table(rows)


def labelled(label: str, text: str) -> str:
    """`Label:   text`, with any further lines of the text under its first."""
    return f"{label}:".ljust(_LABEL_WIDTH) + text.replace("\n", "\n" + " " * _LABEL_WIDTH)


def publish(assessment: Assessment, root: Path, wanted: Publishing) -> None:
    """`root` is the project's folder. Plain text is left to the command, which may have more to say."""
    project = PurePosixPath(root.relative_to(repository_top(root) or root))
    if wanted.format is Format.MARKDOWN:
        terminal.say(markdown(assessment), end="")
    elif wanted.format is Format.SARIF:
        terminal.say(sarif(assessment, project), end="")
    elif wanted.format is Format.GITHUB:
        for remark in assessment.all_remarks:
            terminal.say(workflow_command(remark, project))
        terminal.say(as_log_text(about_a_proof(assessment.proof)))
        _add_to_the_jobs_summary(markdown(assessment))
    if wanted.sarif_file:
        with writing(wanted.sarif_file):
            wanted.sarif_file.write_text(sarif(assessment, project))


def tell_beside(wanted: Format, text: str) -> None:
    """Print on standard error, where a runner looks for commands too."""
    terminal.tell(as_log_text(text) if wanted is Format.GITHUB else text)


def _add_to_the_jobs_summary(text: str) -> None:
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with writing(Path(name)), open(name, "a", encoding="utf-8", errors="replace") as summary:
            summary.write(f"\n{text}")
