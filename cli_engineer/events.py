"""Everything that happens in a run. The journal stores these, so fields are only ever added."""

from typing import Literal, get_args

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import Check, CheckResult, Evidence
from cli_engineer.core.records.files import Change, FileStates, Rejection, Sight
from cli_engineer.core.records.messages import Json, Profile, Reply, Role, ToolCall
from cli_engineer.core.records.plan import Plan, Step, StepResult
from cli_engineer.core.records.result import Attempt, Result
from cli_engineer.core.records.review import ReviewResult
from cli_engineer.core.records.task import Task
from cli_engineer.core.records.usage import Usage

FORMAT_VERSION = 1


class BaseEvent(Record):
    type: str
    span: str = ""
    """A path such as `run/iteration:1/step:2/turn:1/call`, the same each time that the run is driven."""
    parent: str | None = None
    time: float = 0


class TaskStarted(BaseEvent):
    type: Literal["task_started"] = "task_started"
    version: int = FORMAT_VERSION
    task: Task
    run_dir: str
    settings: Json
    address: str | None = None
    """OPENAI_BASE_URL as it was set."""
    plans: dict[int, Plan] = {}
    """Plans that were given rather than made, by iteration."""


class TaskResumed(BaseEvent):
    type: Literal["task_resumed"] = "task_resumed"
    settings: Json


class TaskCompleted(BaseEvent):
    type: Literal["task_completed"] = "task_completed"
    result: Result


class TaskUndone(BaseEvent):
    type: Literal["task_undone"] = "task_undone"


class ModelsChosen(BaseEvent):
    type: Literal["models_chosen"] = "models_chosen"
    profiles: dict[Role, Profile]


class Notice(BaseEvent):
    type: Literal["notice"] = "notice"
    message: str


class IterationStarted(BaseEvent):
    type: Literal["iteration_started"] = "iteration_started"
    number: int
    limit: int


class IterationCompleted(BaseEvent):
    type: Literal["iteration_completed"] = "iteration_completed"
    attempt: Attempt


class IterationRestored(BaseEvent):
    type: Literal["iteration_restored"] = "iteration_restored"
    number: int
    replaced: FileStates


class PlanCreated(BaseEvent):
    type: Literal["plan_created"] = "plan_created"
    plan: Plan


class StepStarted(BaseEvent):
    type: Literal["step_started"] = "step_started"
    step: Step


class StepCompleted(BaseEvent):
    type: Literal["step_completed"] = "step_completed"
    result: StepResult


class ConversationOpened(BaseEvent):
    type: Literal["conversation_opened"] = "conversation_opened"
    system: str
    prompt: str
    sights: tuple[Sight, ...] = ()


class ContextCompressed(BaseEvent):
    type: Literal["context_compressed"] = "context_compressed"
    prompt: str
    """Takes the place of the opening prompt and of every turn so far."""
    summary: str
    sights: tuple[Sight, ...] = ()
    tokens_before: int
    tokens_after: int


class FeedbackGiven(BaseEvent):
    type: Literal["feedback_given"] = "feedback_given"
    text: str


class ApiCallStarted(BaseEvent):
    type: Literal["api_call_started"] = "api_call_started"
    role: Role
    model: str
    window: int


class TextStreamed(BaseEvent):
    """Not journalled: `api_call_completed` holds the whole reply."""

    type: Literal["text_streamed"] = "text_streamed"
    text: str
    is_reasoning: bool = False


class ApiCallRetried(BaseEvent):
    type: Literal["api_call_retried"] = "api_call_retried"
    role: Role
    reason: str
    wait: float
    usage: Usage
    """What the discarded attempt was reported to cost."""


class ApiCallCompleted(BaseEvent):
    type: Literal["api_call_completed"] = "api_call_completed"
    role: Role
    model: str
    reply: Reply
    usage: Usage
    seconds: float


class BlocksChecked(BaseEvent):
    """Recorded before any of the changes lands, so that a crash between two files loses neither."""

    type: Literal["blocks_checked"] = "blocks_checked"
    changes: tuple[Change, ...]
    rejections: tuple[Rejection, ...]
    sights: tuple[Sight, ...] = ()


class ArtifactEvent(BaseEvent, Change):
    step: str
    iteration: int


class ArtifactCreated(ArtifactEvent):
    type: Literal["artifact_created"] = "artifact_created"


class ArtifactUpdated(ArtifactEvent):
    type: Literal["artifact_updated"] = "artifact_updated"


class ArtifactDeleted(ArtifactEvent):
    type: Literal["artifact_deleted"] = "artifact_deleted"


class ToolStarted(BaseEvent):
    type: Literal["tool_started"] = "tool_started"
    call: ToolCall


class ToolCompleted(BaseEvent):
    type: Literal["tool_completed"] = "tool_completed"
    output: str
    sights: tuple[Sight, ...] = ()


class SnapshotTaken(BaseEvent):
    type: Literal["snapshot_taken"] = "snapshot_taken"
    sha256: str


class ApprovalAnswered(BaseEvent):
    type: Literal["approval_answered"] = "approval_answered"
    topic: str
    command: str
    granted: bool


class CheckStarted(BaseEvent):
    type: Literal["check_started"] = "check_started"
    check: Check


class CheckCompleted(BaseEvent):
    type: Literal["check_completed"] = "check_completed"
    result: CheckResult


class ChecksFound(BaseEvent):
    type: Literal["checks_found"] = "checks_found"
    checks: tuple[Check, ...]


class EvidenceWeighed(BaseEvent):
    type: Literal["evidence_weighed"] = "evidence_weighed"
    evidence: Evidence


class ReviewCompleted(BaseEvent):
    type: Literal["review_completed"] = "review_completed"
    review: ReviewResult


class ChatRemembered(BaseEvent):
    type: Literal["chat_remembered"] = "chat_remembered"
    text: str
    replaces_all: bool = False
    run: str | None = None
    """The run that the next request follows up."""


Event = (
    TaskStarted | TaskResumed | TaskCompleted | TaskUndone | ModelsChosen | Notice
    | IterationStarted | IterationCompleted | IterationRestored | PlanCreated | StepStarted | StepCompleted
    | ConversationOpened | ContextCompressed | FeedbackGiven | ChatRemembered
    | ApiCallStarted | TextStreamed | ApiCallRetried | ApiCallCompleted
    | BlocksChecked | ArtifactCreated | ArtifactUpdated | ArtifactDeleted
    | ToolStarted | ToolCompleted | SnapshotTaken | ApprovalAnswered
    | ChecksFound | CheckStarted | CheckCompleted | EvidenceWeighed | ReviewCompleted
)  # fmt: skip

EVENT_TYPES: dict[str, type[Event]] = {kind.model_fields["type"].default: kind for kind in get_args(Event)}
