"""`verify`, which judges a working tree or a branch."""

from pathlib import Path

import typer

from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.records.result import Status
from cli_engineer.core.text import clip
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import VerifyOptions
from cli_engineer.frontends.cli.terminal import ExitCode
from cli_engineer.frontends.verifying import prove_working_tree
from cli_engineer.proof.receipt import receipt
from cli_engineer.proof.working_tree import project_around
from cli_engineer.runs.views.narration import narrate

_LONGEST_OUTPUT = 3000


def verify(options: VerifyOptions, workspace: Path | None, base: str | None, refactor: bool) -> None:
    configuration = options.configuration()
    proof = prove_working_tree(workspace or project_around(Path.cwd()), base, refactor, configuration, _show_progress)
    if options.json:
        status = Status.READY if proof.clear else Status.NOT_READY
        terminal.say_json({"status": status, **proof.model_dump(mode="json")})
    else:
        terminal.say(_as_text(proof))
    is_accepted = proof.verified if configuration.settings.require_verified else proof.clear
    raise typer.Exit(ExitCode.OK if is_accepted else ExitCode.NOT_READY)


def _show_progress(event: BaseEvent) -> None:
    if line := narrate(event):
        terminal.tell(line)


def _as_text(proof: Proof) -> str:
    """The receipt comes last, so that it is what stays on the screen."""
    outputs = [f"\n$ {result.check}\n{clip(result.output.strip(), _LONGEST_OUTPUT)}" for result in proof.failing]
    return "\n".join([*outputs, "", f"{proof.verdict.capitalize()}.", *map(str, receipt(proof.findings))])
