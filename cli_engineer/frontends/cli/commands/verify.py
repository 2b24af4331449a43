"""`verify`, which judges a working tree or a branch."""

from functools import partial
from pathlib import Path

import typer

from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.findings import About, Weight
from cli_engineer.core.records.result import Status
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import Format, Publishing, VerifyOptions
from cli_engineer.frontends.cli.ui import formatting
from cli_engineer.frontends.cli.ui.formatting import exit_code, publish, tell_beside
from cli_engineer.frontends.messages import about_a_proof
from cli_engineer.frontends.verifying import assess
from cli_engineer.proof.bases import change_since
from cli_engineer.runs.views.narration import narrate
from cli_engineer.workspace.commands.approvals import remembering
from cli_engineer.workspace.roots import project_root


def verify(
    options: VerifyOptions, workspace: Path | None, base: str | None, refactor: bool, wanted: Publishing
) -> None:
    def show_progress(event: BaseEvent) -> None:
        if line := narrate(event):
            tell_beside(wanted.format, line)

    wanted.check_against(options)
    configuration = options.configuration()
    root = (workspace or project_root(Path.cwd())).expanduser()
    approver = remembering(lambda question: terminal.agrees(question.text)) if terminal.is_interactive() else None
    assessment = assess(root, partial(change_since, base), refactor, configuration, show_progress, approver=approver)
    proof = assessment.proof
    status = Status.of(proof.verdict)
    if options.json:
        terminal.say_json({"status": status, "base": assessment.base, **formatting.as_json(proof)})
    elif wanted.format is Format.TEXT:
        terminal.say(about_a_proof(proof))
        if not refactor and any(found.kind is About.FAIL_TO_PASS for found in proof.weighing(Weight.DOUBTS)):
            terminal.say("If the behaviour is meant to stay as it was, add --refactor.")
    publish(assessment, root.resolve(), wanted)
    must_be_verified = configuration.settings.require_verified and bool(proof.files)
    raise typer.Exit(exit_code(status, proof.verified, must_be_verified))
