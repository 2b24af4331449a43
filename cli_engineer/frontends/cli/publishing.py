"""Prints an Assessment in the form that `--format` names."""

import os
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.assessment import Assessment
from cli_engineer.core.storage import writing
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import Format, Publishing
from cli_engineer.frontends.messages import about_a_proof
from cli_engineer.frontends.pull_request.github import as_log_text, workflow_command
from cli_engineer.frontends.pull_request.markdown import markdown
from cli_engineer.frontends.pull_request.sarif import sarif
from cli_engineer.workspace.git import repository_top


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
