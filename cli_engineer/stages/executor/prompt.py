"""The parts of a step's prompt that every worker with a free-form conversation uses."""

from cli_engineer.agent import prompts
from cli_engineer.core.records.plan import Step
from cli_engineer.core.text import clip_together
from cli_engineer.stages.executor.assignment import Assignment


def earlier_findings(assignment: Assignment, budget: int) -> str:
    """The closing words of the steps that this one depends on."""
    findings = [f"Step {result.step.id}: {result.text}" for result in assignment.dependencies if result.text]
    return "\n".join(clip_together(findings, budget))


def step_instructions(step: Step) -> str:
    lines = [f"# Your step: {step.id}", prompts.render(f"steps/{step.category}")]
    if step.why:
        lines.append(f"Why: {step.why}")
    lines.append(step.description)
    return "\n".join(lines)
