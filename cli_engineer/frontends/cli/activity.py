"""What is going on right now, and since when, kept up to date from events."""

import time
from dataclasses import dataclass, field

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.plan import Step
from cli_engineer.core.records.usage import Usage
from cli_engineer.runs.views.narration import describe_call, purpose_of

WAITING = "waiting"
RUNNING = "running"
_CHARACTERS_KEPT = 2000


@dataclass
class Job:
    """A model call, a tool call or a check that has not ended."""

    label: str
    began: float
    text: str = ""
    """The end of a reply that is arriving."""
    is_reasoning: bool = False
    window: int = 0

    def add(self, piece: events.TextStreamed) -> None:
        earlier = self.text if piece.is_reasoning == self.is_reasoning else ""
        self.text = (earlier + piece.text)[-_CHARACTERS_KEPT:]
        self.is_reasoning = piece.is_reasoning


@dataclass(frozen=True)
class StepProgress:
    """A step of the plan, and how far it is."""

    step: Step
    state: str = WAITING
    """WAITING, RUNNING, or how it ended."""
    began: float = 0


@dataclass
class Activity:
    """The iteration, its steps, the jobs in flight, and what has been spent."""

    began: float = field(default_factory=time.time)
    last_event_at: float = field(default_factory=time.time)
    title: str = ""
    steps: dict[str, StepProgress] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    """By span."""
    files: set[str] = field(default_factory=set)
    usage: Usage = field(default_factory=Usage)
    context_used: float | None = None
    """The part of its window that the latest call filled."""
    messages_waiting: int = 0

    def update(self, event: BaseEvent) -> None:
        self.last_event_at = event.time
        if isinstance(event, events.AttemptProgressed):  # several may be under way, so their steps are left out
            self.title = "Attempts"
            self._follow_the_jobs(event.event, f"{event.span}/{event.event.span}", f"[{event.number}] ")
            self._follow_the_messages(event.event)
        else:
            self._follow_the_run(event)
            self._follow_the_jobs(event, event.span)
            self._follow_the_messages(event)

    def _follow_the_run(self, event: BaseEvent) -> None:
        match event:
            case events.IterationStarted():
                self.title = f"Iteration {event.number} of {event.limit}"
                self.steps = {}
            case events.TaskResumed():
                self.title = "Resumed"
            case events.TaskCompleted():
                self.title = ""
                self.steps = {}
                self.jobs = {}
            case events.PlanCreated():
                self.steps = {step.id: StepProgress(step) for step in event.plan.steps}
            case events.StepStarted():
                self.steps[event.step.id] = StepProgress(event.step, RUNNING, event.time)
            case events.StepCompleted(result=result):
                self.steps[result.step.id] = StepProgress(result.step, result.state)
            case events.ArtifactEvent():
                self.files.add(event.path)

    def _follow_the_jobs(self, event: BaseEvent, span: str, prefix: str = "") -> None:
        match event:
            case events.ApiCallStarted():
                self.jobs[span] = Job(f"{prefix}{event.role}: {event.model}", event.time, window=event.window)
            case events.TextStreamed() if span in self.jobs:
                self.jobs[span].add(event)
            case events.ApiCallCompleted():
                self.usage += event.usage
                if (job := self.jobs.pop(span, None)) and job.window:
                    self.context_used = event.usage.total_tokens / job.window
            case events.ApiCallRetried():
                self.usage += event.usage
                self.jobs[span] = Job(f"{prefix}{event.role}: waiting {event.wait:.0f} s to try again", event.time)
            case events.ToolStarted() if event.call.name != "start_run":
                self.jobs[span] = Job(prefix + describe_call(event.call, 300), event.time)
            case events.CheckStarted():
                self.jobs[span] = Job(f"{prefix}{purpose_of(event.phase)}: {event.check}", event.time)
            case events.ToolCompleted() | events.CheckCompleted():
                self.jobs.pop(span, None)
            case events.EvidenceWeighed() | events.AttemptCompleted():
                self._drop_jobs_given_up(event, span)

    def _drop_jobs_given_up(self, event: BaseEvent, full_span: str) -> None:
        """They have no event of their own. Evidence ends those of its attempt, or else of the whole run."""
        is_an_attempts_end = isinstance(event, events.AttemptCompleted)
        prefix = f"{full_span}/" if is_an_attempts_end else full_span.removesuffix(event.span)
        self.jobs = {span: job for span, job in self.jobs.items() if not span.startswith(prefix)}

    def _follow_the_messages(self, event: BaseEvent) -> None:
        if isinstance(event, events.RequestExtended):
            self.messages_waiting += 1
        elif isinstance(event, events.AdditionsHeard):
            self.messages_waiting = 0
