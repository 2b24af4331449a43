"""Plans and results as text."""

from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result
from cli_engineer.core.text import listed, one_line


def plan_text(plan: Plan) -> str:
    lines = []
    for step in plan.steps:
        details = {"why": step.why, "files": listed(step.files), "after": listed(step.depends_on)}
        lines.append(f"{step.id}. [{step.category}] {step.description}")
        lines += [f"     {name}: {value}" for name, value in details.items() if value]
    return "\n".join([*lines, *(f"Check: {check}" for check in plan.checks)])


def result_text(result: Result) -> str:
    checks = [f"{one_line(str(check.check), 70)}: {check.outcome.words}" for check in result.checks]
    activate = result.workspace / ".venv/bin/activate"
    facts = {
        "Checks": "\n         ".join(checks) or "none ran",
        "Files": f"{listed(result.files, 12)} in {result.workspace}" if result.files else "none changed",
        **({"Python": f". {activate}"} if activate.exists() and result.workspace.parent == result.run_dir else {}),
        "Spent": str(result.usage),
        "Report": f"{result.run_dir}/report.html",
    }
    return "\n".join([result.summary, "", *(f"{name + ':':<9}{value}" for name, value in facts.items())])
