"""Plans and results as text."""

from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result
from cli_engineer.core.text import listed, one_line
from cli_engineer.frontends.cli.terminal import table
from cli_engineer.runs.folder import PATCH_FILE

_LABEL_WIDTH = 9
_SHORT_ID = 10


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
    facts = {"Checks": "\n".join(checks) or "none ran", "Files": listed(result.files, 12) or "none changed"}
    if result.commit:
        facts["Branch"] = f"{result.branch} ({result.commit[:_SHORT_ID]}), in {result.workspace}"
    elif result.files and not (result.run_dir / PATCH_FILE).exists():
        facts["Files"] += f" in {result.workspace}"
    if result.attempts:
        facts["Tried"] = attempts_text(result)
    facts["Spent"] = str(result.usage)
    facts["Report"] = f"{result.run_dir}/report.html"
    return "\n".join([result.summary, "", *(labelled(label, text) for label, text in facts.items())])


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
