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


def put_to_user(plan: Plan) -> Plan | str:
    while True:
        terminal.tell(f"\n{plan_text(plan)}\n")
        match terminal.ask("[a]ccept, [e]dit, [c]omment or [r]efuse (the default)?").lower()[:1]:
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
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "plan.json").write_text(plan.model_dump_json(indent=2), "utf-8")
        while subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True).returncode == 0:
            try:
                return read_plan(path)[0]
            except UsageError as error:
                if not terminal.agrees(f"{error}\nEdit it again?"):
                    break
    terminal.tell("The plan is as it was.")
    return plan
