"""Events in words: one line for each that a person following the run would want."""

import json
from contextlib import suppress

from cli_engineer import events as e
from cli_engineer.core.records.messages import ToolCall
from cli_engineer.core.records.plan import StepState
from cli_engineer.core.text import counted, one_line, printable


def describe_call(call: ToolCall, width: int = 100) -> str:
    with suppress(ValueError, AttributeError):
        return one_line(" ".join([call.name, *map(str, json.loads(call.arguments).values())]), width)
    return one_line(f"{call.name} {call.arguments}", width)


def narrate(event: e.Event) -> str | None:
    line = _about_the_run(event) or _about_the_work(event) or _about_the_verdict(event)
    return line and printable(line)


def _about_the_run(event: e.Event) -> str | None:
    match event:
        case e.TaskStarted(task=task):
            return (
                f"Working in place in {task.workspace}" if task.workspace else f"New project in {event.run_dir}/files"
            )
        case e.TaskResumed():
            return "Resuming from the journal"
        case e.ModelsChosen():
            return "Model: " + ", ".join(dict.fromkeys(profile.name for profile in event.profiles.values()))
        case e.Notice():
            return f"Note: {event.message}"
        case e.IterationStarted():
            return f"Iteration {event.number} of {event.limit}"
        case e.IterationRestored():
            return f"Going back to iteration {event.number}, which did best"
        case e.ApiCallRetried():
            return f"  {event.role}: {event.reason}" + (f"; waiting {event.wait:.1f} s" if event.wait else "")
        case e.ContextCompressed():
            return f"  compressed the context from {event.tokens_before:,} to {event.tokens_after:,} tokens"
    return None


def _about_the_work(event: e.Event) -> str | None:
    match event:
        case e.PlanCreated():
            return f"  planned {counted(len(event.plan.steps), 'step')}"
        case e.StepStarted(step=step):
            return f"  step {one_line(step.id)}: {one_line(step.description)}"
        case e.StepCompleted(result=result) if result.state is not StepState.DONE:
            return f"  step {one_line(result.step.id)} {result.state}: {one_line(result.text, 200)}"
        case e.ArtifactCreated() | e.ArtifactUpdated() | e.ArtifactDeleted():
            return f"    {event.type.removeprefix('artifact_')} {event.path}"
        case e.BlocksChecked(rejections=rejections) if rejections:
            return "\n".join(f"    refused {one_line(f'{r.path}: {r.reason}', 140)}" for r in rejections)
        case e.ToolStarted():
            return f"    {describe_call(event.call)}"
    return None


def _about_the_verdict(event: e.Event) -> str | None:
    match event:
        case e.CheckCompleted(result=result):
            occasion = event.span.rpartition("/")[2].partition(":")[0].replace("-", " ")
            return f"  {occasion}: {one_line(str(result.check))}: {result.outcome.words} ({result.seconds:.1f} s)"
        case e.ReviewCompleted(review=review):
            return f"  review: {'approved' if review.approves else 'not ready'}. {one_line(review.summary, 160)}"
    return None
