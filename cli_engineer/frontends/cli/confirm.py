"""`--confirm`: a person accepts, edits, comments on or refuses a plan before any of it is carried out."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from cli_engineer.core.records.plan import Plan
from cli_engineer.errors import Stopped, UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.formatting import plan_text
from cli_engineer.runs.planfile import read_plan


def confirm_plan(plan: Plan) -> Plan | str:
    """The plan as accepted, or a comment for the planner. Raises Stopped if the plan is refused."""
    while True:
        terminal.tell(f"\n{plan_text(plan)}\n")
        answer = terminal.ask("[a]ccept, [e]dit, [c]omment or [r]efuse (the default)?")
        match answer.lower()[:1]:
            case "a" | "y":
                return plan
            case "e":
                plan = _edited(plan)
            case "c":
                if comment := terminal.ask("What should be different?"):
                    return comment
            case "r" | "n" | "":
                raise Stopped("You refused the plan, so it was not carried out.")


def _edited(plan: Plan) -> Plan:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "plan.json"
        path.write_text(plan.model_dump_json(indent=2), "utf-8")
        while _open_in_editor(path):
            try:
                return read_plan(path).plan
            except UsageError as error:
                if not terminal.agrees(f"{error}\nEdit it again?"):
                    break
    terminal.tell("The plan is as it was.")
    return plan


def _open_in_editor(path: Path) -> bool:
    """Returns whether the editor ended normally."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    return subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True).returncode == 0
