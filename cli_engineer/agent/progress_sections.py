"""The sections of a prompt that say how the work stands: the checks, the plan, and what is still wrong."""

from collections.abc import Mapping, Sequence

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Transcript
from cli_engineer.agent.fitting import Priority, Section, passages
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import CheckResult, Outcome, Source
from cli_engineer.core.records.findings import About
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.text import Share, clip, clip_together, counted, joined, listed, one_line
from cli_engineer.workspace.context.excerpts import Excerpt

_BASELINE = Share(1, 4, at_most=6000)
_FAILING_OUTPUT = Share(1, 4, at_most=12_000)
_SCENARIOS = Share(1, 4, at_most=20_000)
_LONGEST_ISSUE = 2000
_MOST_GAPS = 40
_A_NEW_TEST_FAILS = (
    "The work passed its checks before tests were added. The request decides whether the code or the test is wrong: "
    "change the code only where it departs from the request."
)
_STUCK = "This exact state was reached before. Take a different approach now, or the run stops."


def baseline(context: IterationContext) -> Section:
    """The commands that check this project, and how each stood before the run."""

    def content(budget: int) -> Excerpt:
        results = {result.check.command: result for result in context.baseline}
        lines = [standing(results[command]) if command in results else f"$ {command}" for command in context.checks]
        gates = "".join(f"\n$ {command}" for command in context.gates)
        return Excerpt(joined([*clip_together(lines, budget), gates and f"These must find nothing new:{gates}"]))

    return Section("The project's checks, before any change", content, Priority.EVIDENCE, _BASELINE, once=True)


def failed_setup(context: IterationContext) -> Section:
    return Section("Set-up", context.setup_fault and prompts.render("setup", fault=context.setup_fault), once=True)


def scenarios(files: Mapping[str, str], earlier: Transcript | None = None) -> Section:
    """Without those that the model has written or been shown in this conversation."""
    known = "\n".join([earlier.said_to_the_model, *(turn.reply.text for turn in earlier.turns)]) if earlier else ""
    shown = [
        f'<scenario filename="{name}">\n{text.strip()}\n</scenario>'
        for name, text in files.items()
        if text.strip() not in known
    ]
    return passages("Scenarios, which must pass", shown, Priority.EVIDENCE, _SCENARIOS)


def known_start(context: IterationContext) -> Section:
    start = context.task.start
    return Section("It is started with this, unless the plan says otherwise", start.command if start else "", once=True)


def open_problems(context: IterationContext) -> list[Section]:
    """What was wrong after the previous iteration, or when the run was last blocked."""
    return [
        Section("Open issues", previous_issues(context)),
        Section("Missing evidence", _missing_evidence(context)),
        passages("Failing output", failing_outputs(context), Priority.EVIDENCE, _FAILING_OUTPUT),
        Section("Warning", _STUCK if context.repeats else ""),
    ]


def resumed(context: IterationContext) -> Section:
    return Section("Resumed", context.was_blocked and prompts.render("unblocked", reason=context.was_blocked))


def previous_issues(context: IterationContext) -> str:
    if context.previous is None:
        return ""
    return "\n".join(f"- {clip(str(issue), _LONGEST_ISSUE)}" for issue in context.previous.issues)


def notes(context: IterationContext) -> str:
    """On the previous iteration's checks. The name of a test or a tool does not say by itself what became of it."""
    findings = context.previous.evidence.worth_knowing if context.previous else []
    return "\n".join(f"Not run: {one.message}" if one.kind is About.NOT_RUN else one.message for one in findings)


def failing_outputs(context: IterationContext) -> list[str]:
    failing = context.previous.evidence.failing if context.previous else []
    return [f"$ {result.check}\n{result.output.strip()}" for result in failing]


def plan_outline(plan: Plan, results: Sequence[StepResult]) -> str:
    """Each step on a line, with how it ended if it has."""
    states = {result.step.id: result.state.value for result in results}
    lines = []
    for step in plan.steps:
        files = f" ({listed(step.files)})" if step.files else ""
        lines.append(f"{step.id}. [{states.get(step.id, 'to do')}] {step.description}{files}")
    lines += [f"Check: {one_line(check, 300)}" for check in plan.checks]
    if plan.start:
        lines.append(f"Start: {joined([plan.start.command, plan.start.url or ''], ', answering at ')}")
    lines += [f"Must pass: {name}" for name in plan.must_pass or ()]
    lines += [f"Requirement {requirement.id}: {requirement.text}" for requirement in plan.requirements]
    lines += [f"Left open, so hold to this: {question}" for question in plan.questions]
    return "\n".join(lines)


def standing(result: CheckResult) -> str:
    """How a check ended. The output of a suite or a gate that passes tells no more than that."""
    tests = f", {counted(len(result.tests), 'test')}" if result.tests else ""
    skipped = f", {len(result.skipped)} skipped" if result.skipped else ""
    red = f". Red: {listed(result.red)}" if result.red else ""
    heading = f"$ {result.check.command}\n[{result.outcome.words}{tests}{skipped}{red}]"
    is_routine = bool(result.tests) or result.check.source is Source.GATE
    return joined([heading, "" if is_routine and result.outcome is Outcome.PASSED else result.output.strip()])


def _missing_evidence(context: IterationContext) -> str:
    """For work that has been sent back for tests. Each line is quoted, since the writer may not know it by number."""
    if context.waiting is None:
        return ""
    if context.waiting is not context.previous:
        return _A_NEW_TEST_FAILS
    gaps = context.waiting.evidence.missing_evidence[:_MOST_GAPS]
    code = {line.location: line.code for line in context.waiting.evidence.lines}
    lines = [joined([f"- {gap.message}", code.get(gap.location or "", "")], "\n    ") for gap in gaps]
    return prompts.render("gaps", gaps="\n".join(lines))
