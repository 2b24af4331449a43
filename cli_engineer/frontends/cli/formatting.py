"""Plans and results as text."""

from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result
from cli_engineer.core.text import listed, one_line

_LABEL_WIDTH = 9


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
    return "\n".join(lines)


def result_text(result: Result) -> str:
    checks = [f"{one_line(str(ran.check), 70)}: {ran.outcome.words}" for ran in result.checks]
    facts = {
        "Checks": "\n".join(checks) or "none ran",
        "Files": f"{listed(result.files, 12)} in {result.workspace}" if result.files else "none changed",
    }
    facts["Spent"] = str(result.usage)
    facts["Report"] = f"{result.run_dir}/report.html"
    return "\n".join([result.summary, "", *(labelled(label, text) for label, text in facts.items())])


def labelled(label: str, text: str) -> str:
    """`Label:   text`, with any further lines of the text under its first."""
    return f"{label}:".ljust(_LABEL_WIDTH) + text.replace("\n", "\n" + " " * _LABEL_WIDTH)
