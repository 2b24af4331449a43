"""Events in words: a line for each that a person following the run would want to see, and the log of them all."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent, Subscriber
from cli_engineer.core.records.checks import Phase
from cli_engineer.core.records.messages import ToolCall
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Status
from cli_engineer.core.text import counted, listed, one_line, printable
from cli_engineer.events import ApiCallCompleted

_TRIALS = {
    Phase.RUNS: "trying it out",
    Phase.CONTROL: "in a copy",
    Phase.WITHOUT_THE_CODE: "on the old code",
    Phase.MUTANT: "on broken code, where it should fail",
    Phase.REPRODUCTION: "reproducing a finding, which should fail",
    Phase.REPRODUCTION_BEFORE: "the same on the old code",
}

_MOST_QUESTIONS = 3

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"


def narrate(event: BaseEvent) -> str:
    """Empty for an event that is not worth a line. The indentation shows what is part of what."""
    return printable(
        _about_the_attempts(event) or _about_the_run(event) or _about_the_work(event) or _about_the_verdict(event)
    )


def describe_call(call: ToolCall, width: int = 100) -> str:
    """The tool's name and the values of its arguments. A switch that is on goes by its name."""
    try:
        given = json.loads(call.arguments).items()
        arguments = " ".join(name if value is True else str(value) for name, value in given if value is not False)
    except (ValueError, AttributeError, RecursionError):
        arguments = call.arguments
    return one_line(f"{call.name} {arguments}", width)


def purpose_of(phase: Phase) -> str:
    return _TRIALS.get(phase, phase.words)


def _about_the_attempts(event: BaseEvent) -> str:
    match event:
        case events.AttemptStarted():
            return f"Attempt {event.number} is under way"
        case events.AttemptProgressed() if not isinstance(event.event, events.TaskStarted):
            return "\n".join(f"[{event.number}] {line}" for line in narrate(event.event).splitlines())
        case events.AttemptCompleted(result=result):
            return f"Attempt {event.number}: {'stopped' if result.status is Status.INTERRUPTED else result.verdict}"
        case events.AttemptChosen():
            return f"Attempt {event.number} is chosen"
    return ""


def _about_the_run(event: BaseEvent) -> str:
    match event:
        case events.TaskStarted(task=task) if task.start_commit:
            goal = f", for the branch {task.branch}" if task.branch else ""
            return f"Working in a copy of {task.workspace} as it is committed{goal}"
        case events.TaskStarted() if event.task.workspace and event.task.from_scratch:
            return f"New project, in place in {event.task.workspace}"
        case events.TaskStarted() if event.task.workspace:
            return f"Working in place in {event.task.workspace}"
        case events.TaskStarted():
            return f"New project in {event.run_dir}/files"
        case events.TaskResumed():
            return "Resuming from the journal"
        case events.ModelsChosen():
            names = dict.fromkeys(profile.name for profile in event.profiles.values())
            return f"Model: {', '.join(names)}"
        case events.Notice():
            return f"Note: {event.message}"
        case events.IterationStarted():
            return f"Iteration {event.number} of {event.limit}"
        case events.IterationRestored():
            return f"Going back to iteration {event.number}, which did best"
    return ""


def _about_the_work(event: BaseEvent) -> str:
    match event:
        case events.RequestExtended():
            return f"  added to the request: {one_line(event.text, 200)}"
        case events.ApiCallRetried():
            waiting = f"; waiting {event.wait:.1f} s" if event.wait else ""
            return f"  {event.role}: {event.reason}{waiting}"
        case events.ContextCompressed():
            return f"  compressed the context from {event.tokens_before:,} to {event.tokens_after:,} tokens"
        case events.PlanCreated():
            return f"  {_about_a_plan(event.plan)}"
        case events.StepStarted(step=step):
            return f"  step {one_line(step.id)}: {one_line(step.description)}"
        case events.StepCompleted(result=result) if not result.is_done:
            return f"  step {one_line(result.step.id)} {result.stuck or result.state}: {one_line(result.text, 200)}"
        case events.ArtifactEvent():
            return f"    {event.type.removeprefix('artifact_')} {event.path}"
        case events.BlocksChecked():
            refusals = [f"{rejection.path}: {rejection.reason}" for rejection in event.rejections]
            lines = [f"{'wrote' if text else 'deleted'} the scenario {name}" for name, text in event.scenarios.items()]
            lines += [f"refused {one_line(refusal, 140)}" for refusal in refusals]
            return "\n".join(f"    {line}" for line in lines)
        case events.ToolStarted():
            return f"    {describe_call(event.call)}"
    return ""


def _about_a_plan(plan: Plan) -> str:
    if plan.blocked:
        return f"blocked: {one_line(plan.blocked, 200)}"
    if plan.repairs:
        return f"it goes back to step {one_line(listed([step.id for step in plan.steps]))}"
    questions = [f"  left open: {one_line(str(question), 300)}" for question in plan.questions[:_MOST_QUESTIONS]]
    return "\n".join([f"planned {counted(len(plan.steps), 'step')}", *questions])


def _about_the_verdict(event: BaseEvent) -> str:
    match event:
        case events.ChangeFound():
            commit = f" ({event.commit[:10]})" if event.commit and not event.commit.startswith(event.base) else ""
            return f"Judging {counted(len(event.files), 'changed file')} against {event.base}{commit}"
        case events.CheckCompleted(result=result):
            check = one_line(str(result.check))
            return f"  {purpose_of(event.phase)}: {check}: {result.outcome.words} ({result.seconds:.1f} s)"
        case events.VersionsCompared() if event.calls:
            return f"  old and new code compared on {counted(event.calls, 'call')} ({event.seconds:.1f} s)"
        case events.MutantsTried() if _completes_a_quarter(event):
            return f"  mutants: {event.done:,} of {event.planned:,} tried"
        case events.IterationCompleted(attempt=attempt) if attempt.wants_tests:
            gaps = attempt.evidence.missing_evidence
            return f"  more tests are wanted: {one_line(gaps[0].message, 160)}" if gaps else ""
        case events.ReviewCompleted(review=review):
            verdict = "approved" if review.approves else "not ready"
            return f"  review: {verdict}. {one_line(review.summary, 160)}"
    return ""


def _completes_a_quarter(event: events.MutantsTried) -> bool:
    before = event.done - len(event.results)
    return 4 * before // event.planned < 4 * event.done // event.planned


class _LogFile(logging.FileHandler):
    """A log file that says nothing when it cannot be written. A full disk is the journal's to report."""

    def handleError(self, record: logging.LogRecord) -> None:
        pass


@contextmanager
def logging_to(path: Path) -> Iterator[Subscriber]:
    """Yield a subscriber that logs every event to `path`, and to the `cli_engineer.events` logger at its level."""
    logger = logging.getLogger("cli_engineer.events")
    file = _LogFile(path, encoding="utf-8", delay=True)
    file.setFormatter(logging.Formatter(LOG_FORMAT))

    def log(event: BaseEvent) -> None:
        if not event.is_journalled:
            return
        words = narrate(event)
        level = logging.INFO if words else logging.DEBUG
        detail = f"{event.model}: {event.usage}" if isinstance(event, ApiCallCompleted) else words.strip()
        message = f"{event.span} {event.type} {detail}"
        # The file is not attached to the logger, which all the runs of a batch share.
        file.handle(logging.makeLogRecord({"levelname": logging.getLevelName(level), "msg": message}))
        logger.log(level, "%s", message)

    try:
        yield log
    finally:
        with suppress(OSError):
            file.close()
