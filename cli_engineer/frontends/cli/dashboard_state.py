"""What the dashboard knows about a run, kept up to date from its events."""

from dataclasses import dataclass, field

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.plan import Step
from cli_engineer.core.records.usage import Usage
from cli_engineer.runs.views.narration import narrate

WAITING = "waiting"
RUNNING = "running"
_CHARACTERS_KEPT = 2000


@dataclass
class OpenCall:
    """A model call whose reply is still arriving."""

    window: int
    text: str = ""
    """The end of what has arrived."""
    is_reasoning: bool = False

    def add(self, piece: events.TextStreamed) -> None:
        earlier = self.text if piece.is_reasoning == self.is_reasoning else ""
        self.text = (earlier + piece.text)[-_CHARACTERS_KEPT:]
        self.is_reasoning = piece.is_reasoning


@dataclass
class DashboardState:
    """The iteration, its steps, and what is going on right now."""

    title: str = "Starting"
    activity: str = ""
    steps: dict[str, tuple[Step, str]] = field(default_factory=dict)
    """By id, each step and its state: WAITING, RUNNING, or how it ended."""
    calls: dict[str, OpenCall] = field(default_factory=dict)
    """By span."""
    files: set[str] = field(default_factory=set)
    usage: Usage = field(default_factory=Usage)
    context_used: float | None = None
    """The part of its window that the latest call filled."""

    def update(self, event: BaseEvent) -> None:
        if isinstance(event, events.AttemptProgressed):
            self._follow_an_attempt(event)
            return
        self._follow_the_work(event)
        self._follow_the_calls(event)

    def _follow_an_attempt(self, progress: events.AttemptProgressed) -> None:
        """Several may be under way, so the panel shows their calls and leaves out their steps."""
        self.title = "Attempts"
        self._follow_the_calls(progress.event.but(span=f"{progress.span}/{progress.event.span}"))
        if line := narrate(progress):
            self.activity = line

    def _follow_the_work(self, event: BaseEvent) -> None:
        match event:
            case events.IterationStarted():
                self.title = f"Iteration {event.number} of {event.limit}"
                self.steps = {}
            case events.TaskResumed():
                self.title = "Resumed"
            case events.PlanCreated():
                self.steps = {step.id: (step, WAITING) for step in event.plan.steps}
            case events.StepStarted():
                self.steps[event.step.id] = (event.step, RUNNING)
            case events.StepCompleted(result=result):
                self.steps[result.step.id] = (result.step, result.state)
            case events.ArtifactEvent():
                self.files.add(event.path)
            case events.CheckStarted():
                self.activity = f"checking: {event.check}"
            case events.ToolStarted():
                self.activity = narrate(event).strip()

    def _follow_the_calls(self, event: BaseEvent) -> None:
        match event:
            case events.ApiCallStarted():
                self.activity = f"{event.role} is writing"
                self.calls[event.span] = OpenCall(event.window)
            case events.TextStreamed() if event.span in self.calls:
                self.calls[event.span].add(event)
            case events.ApiCallCompleted() | events.ApiCallRetried():
                self.usage += event.usage
                if call := self.calls.pop(event.span, None):
                    self.context_used = event.usage.total_tokens / call.window
