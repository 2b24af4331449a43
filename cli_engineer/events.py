"""Everything that happens in a run. The journal stores these events, so fields are only ever added."""

from typing import ClassVar, Literal, get_args

from pydantic import SerializeAsAny

from cli_engineer.core.bus import BaseEvent as BaseEvent
from cli_engineer.core.bus import Notice as Notice
from cli_engineer.core.iteration import Attempt
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import Check, CheckResult, Phase
from cli_engineer.core.records.files import Change, FileRead, FileStates, KeptFile, Origin, Rejection
from cli_engineer.core.records.findings import ReviewResult
from cli_engineer.core.records.keys import KEY_SCHEME
from cli_engineer.core.records.lines import MutantResult
from cli_engineer.core.records.messages import Image, Profile, Reply, Role, ToolCall, Usage
from cli_engineer.core.records.plan import Plan, Step, StepResult
from cli_engineer.core.records.proof import Assessment, Proof
from cli_engineer.core.records.result import Result
from cli_engineer.core.records.task import Task

FORMAT_VERSION = 1


class TaskStarted(BaseEvent):
    """The first event of a run. It holds all that is needed to drive the run again."""

    type: Literal["task_started"] = "task_started"
    version: int = FORMAT_VERSION
    task: Task
    run_dir: str
    settings: Json
    address: str | None = None
    """OPENAI_BASE_URL as it was set."""
    plans: dict[int, Plan] = {}
    """The plans that were given rather than made, by iteration."""
    custom_stages: tuple[str, ...] = ()
    """The stages that the caller supplied, such as `reviewer`. A resume needs them again."""
    is_an_edit: bool = False
    """Whether this is what a chat did by itself, with no loop that could be driven again."""
    key_scheme: int = KEY_SCHEME
    """How the hashes are made by which a resume finds its earlier work."""

    def open_text(self) -> str:
        return self.task.description


class RequestExtended(BaseEvent):
    """The user has said something while the work was going on. It counts as part of the request."""

    type: Literal["request_extended"] = "request_extended"
    text: str

    def open_text(self) -> str:
        return self.text


class TaskResumed(BaseEvent):
    """Another process has taken the run up, with these settings."""

    type: Literal["task_resumed"] = "task_resumed"
    settings: Json


class TaskCompleted(BaseEvent):
    """The run has ended, whether it is ready or not."""

    type: Literal["task_completed"] = "task_completed"
    result: Result


class TaskUndone(BaseEvent):
    """The run's changes have been taken back."""

    type: Literal["task_undone"] = "task_undone"


class ProjectExported(BaseEvent):
    """The run's project has been copied to this folder, where a follow-up carries on."""

    type: Literal["project_exported"] = "project_exported"
    path: str


class BranchCommitted(BaseEvent):
    """The run's changes are a commit, to which this branch is being moved."""

    type: Literal["branch_committed"] = "branch_committed"
    branch: str
    commit: str
    previous: str | None
    """Where the branch was, if it existed."""


class AttemptStarted(BaseEvent):
    """One of several attempts has begun, or has been taken up again."""

    type: Literal["attempt_started"] = "attempt_started"
    number: int
    names_of_the_code: str
    """A hash of the source files' paths, by which it is seen later whether one has been removed."""


class AttemptProgressed(BaseEvent):
    """Something has happened in an attempt. It is not journalled here, since the attempt has a journal of its own."""

    is_journalled: ClassVar[bool] = False

    type: Literal["attempt_progressed"] = "attempt_progressed"
    number: int
    event: SerializeAsAny[BaseEvent]


class AttemptCompleted(BaseEvent):
    """An attempt has ended, or has been stopped."""

    type: Literal["attempt_completed"] = "attempt_completed"
    number: int
    result: Result


class AttemptChosen(BaseEvent):
    """This attempt is the one whose changes are to be applied."""

    type: Literal["attempt_chosen"] = "attempt_chosen"
    number: int


class ModelsChosen(BaseEvent):
    """Each role has its model."""

    type: Literal["models_chosen"] = "models_chosen"
    profiles: dict[Role, Profile]


class IterationStarted(BaseEvent):
    """A round of planning, executing, verifying and reviewing has begun."""

    type: Literal["iteration_started"] = "iteration_started"
    number: int
    limit: int


class IterationCompleted(BaseEvent):
    """A round has ended."""

    type: Literal["iteration_completed"] = "iteration_completed"
    attempt: Attempt


class IterationRestored(BaseEvent):
    """A run that is not ready is putting back the files of its best iteration."""

    type: Literal["iteration_restored"] = "iteration_restored"
    number: int
    replaced: FileStates
    """The files as the last iteration left them, which a resume returns to."""
    replaced_scenarios: dict[str, str] = {}


class ScenariosRestored(BaseEvent):
    """The run's scenarios are these from now on, as they were in an iteration or in the attempt that was chosen."""

    type: Literal["scenarios_restored"] = "scenarios_restored"
    scenarios: dict[str, str]


class PlanCreated(BaseEvent):
    """An iteration has its plan."""

    type: Literal["plan_created"] = "plan_created"
    plan: Plan
    iteration: int = 1


class StepStarted(BaseEvent):
    """Work on a step has begun."""

    type: Literal["step_started"] = "step_started"
    step: Step


class StepCompleted(BaseEvent):
    """A step is done, has failed, or was skipped."""

    type: Literal["step_completed"] = "step_completed"
    result: StepResult


class ConversationOpened(BaseEvent):
    """The first prompt of a conversation. It is stored here once, and not with each call.

    If the conversation carries an earlier one on, `prompt` is the message that follows that one's last reply.
    """

    type: Literal["conversation_opened"] = "conversation_opened"
    system: str
    prompt: str
    sights: tuple[FileRead, ...] = ()
    """What the prompt shows of the workspace's files."""
    breakpoints: tuple[int, ...] = ()
    """The lengths of those beginnings of the prompt that other conversations are likely to share."""
    role: Role | None = None
    thread: str = ""
    """Is the same for conversations that can carry each other on, as they have one model, job and set of tools."""
    continues: str = ""
    """The span of the conversation that this one carries on."""


class ContextCompressed(BaseEvent):
    """A conversation neared the model's window, and has started afresh from a summary."""

    type: Literal["context_compressed"] = "context_compressed"
    prompt: str
    """Takes the place of the opening prompt and of every turn so far."""
    summary: str
    sights: tuple[FileRead, ...] = ()
    tokens_before: int
    tokens_after: int


class FeedbackGiven(BaseEvent):
    """The model is being told what was wrong with its reply."""

    type: Literal["feedback_given"] = "feedback_given"
    text: str


class AdditionsHeard(BaseEvent):
    """As a turn begins, the model is being told what the user has added to the request."""

    type: Literal["additions_heard"] = "additions_heard"
    text: str
    count: int
    """How many additions there have been, all of which the conversation now knows."""


class ApiCallStarted(BaseEvent):
    """A request is on its way to a model."""

    type: Literal["api_call_started"] = "api_call_started"
    role: Role
    model: str
    window: int


class TextStreamed(BaseEvent):
    """A piece of a reply has arrived. It is not journalled, since `ApiCallCompleted` holds the whole reply."""

    is_journalled: ClassVar[bool] = False

    type: Literal["text_streamed"] = "text_streamed"
    text: str
    is_reasoning: bool = False
    role: Role = Role.EXECUTOR


class ApiCallRetried(BaseEvent):
    """A model call failed, and its reply was discarded."""

    type: Literal["api_call_retried"] = "api_call_retried"
    role: Role
    reason: str
    wait: float
    """Seconds until the next try."""
    usage: Usage
    """What the discarded reply was reported to cost."""


class ApiCallCompleted(BaseEvent):
    """A model has given a whole reply."""

    type: Literal["api_call_completed"] = "api_call_completed"
    role: Role
    model: str
    reply: Reply
    usage: Usage
    seconds: float

    def open_text(self) -> str:
        return "\n".join([self.reply.text, *(call.arguments for call in self.reply.calls)])


class BlocksChecked(BaseEvent):
    """A reply's blocks were validated. This is recorded before any is applied, so a crash loses none."""

    type: Literal["blocks_checked"] = "blocks_checked"
    changes: tuple[Change, ...]
    rejections: tuple[Rejection, ...]
    scenarios: dict[str, str | None] = {}
    """The new text of each file of scenarios, or None for one that is deleted."""
    sights: tuple[FileRead, ...] = ()
    step: str = ""
    iteration: int = 0


class ArtifactEvent(BaseEvent, Change):
    """The base of the three events that tell of a changed file."""

    step: str
    iteration: int
    origin: Origin = Origin.STEP


class ArtifactCreated(ArtifactEvent):
    """A file was made."""

    type: Literal["artifact_created"] = "artifact_created"


class ArtifactUpdated(ArtifactEvent):
    """A file's content or mode was changed."""

    type: Literal["artifact_updated"] = "artifact_updated"


class ArtifactDeleted(ArtifactEvent):
    """A file was removed."""

    type: Literal["artifact_deleted"] = "artifact_deleted"


class ToolStarted(BaseEvent):
    """A tool that the model called is about to run."""

    type: Literal["tool_started"] = "tool_started"
    call: ToolCall


class ToolCompleted(BaseEvent):
    """A tool call has its answer, which may be an error."""

    type: Literal["tool_completed"] = "tool_completed"
    output: str
    sights: tuple[FileRead, ...] = ()
    images: tuple[Image, ...] = ()


class SnapshotTaken(BaseEvent):
    """The state of the workspace was stored under this hash, so that a command's changes can be told afterwards."""

    type: Literal["snapshot_taken"] = "snapshot_taken"
    sha256: str
    step: str = ""
    iteration: int = 0
    origin: Origin = Origin.STEP


class UnkeptFilesChanged(BaseEvent):
    """Files that are in no diff, as they are ignored, secret or too large, changed during a command."""

    type: Literal["unkept_files_changed"] = "unkept_files_changed"
    lost: tuple[str, ...]
    """Those of which there is no copy."""
    kept: dict[str, KeptFile] = {}
    moved: dict[str, str]
    """The old and the new name of each one that was only renamed."""
    made: tuple[str, ...] = ()
    """The new ones, which are named only in a working copy, since they go with it."""
    origin: Origin

    @property
    def can_be_undone(self) -> bool:
        return bool(self.moved or self.kept)


class EmptyFoldersFound(BaseEvent):
    """Folders that were there before the run, and that it has filled or removed. They are there after an undo."""

    type: Literal["empty_folders_found"] = "empty_folders_found"
    folders: tuple[str, ...]
    made: tuple[str, ...] = ()
    """Empty ones that a command has made, and that are therefore not the user's."""


class FilesSetAside(BaseEvent):
    """Content that may be someone's work has been copied to the run's `set-aside` folder."""

    type: Literal["files_set_aside"] = "files_set_aside"
    files: tuple[str, ...]


class ApprovalAnswered(BaseEvent):
    """The user has allowed or refused a command."""

    type: Literal["approval_answered"] = "approval_answered"
    topic: str
    command: str
    granted: bool


class CheckStarted(BaseEvent):
    """A check is about to run."""

    type: Literal["check_started"] = "check_started"
    check: Check
    phase: Phase = Phase.CHECK


class CheckCompleted(BaseEvent):
    """A check has run."""

    type: Literal["check_completed"] = "check_completed"
    result: CheckResult
    phase: Phase = Phase.CHECK
    changed: tuple[str, ...] = ()
    """The files that changed while it ran."""
    touched: tuple[str, ...] = ()
    """Those, and the files that were written but ended up as they were."""
    in_place: bool = True
    """Whether it ran in the workspace, and not in a scratch copy."""
    key: str = ""
    """A hash of the command and of the files that it ran on, by which the result is found again."""
    environment: str = ""
    """A hash of the packages that were installed."""


class MutantsTried(BaseEvent):
    """The tests have been run on some more of the change's mutants."""

    type: Literal["mutants_tried"] = "mutants_tried"
    results: dict[str, MutantResult]
    """By a hash of each mutant."""
    done: int
    planned: int
    key: str
    """A hash of the files and packages that they were tried on, by which they are found again."""


class VersionsCompared(BaseEvent):
    """The changed code has been run beside the old code, on the same calls."""

    type: Literal["versions_compared"] = "versions_compared"
    calls: int
    seconds: float
    compared: tuple[str, ...]
    """The changed functions that were there before, as `path::name`."""
    not_compared: tuple[str, ...]


class ChangeFound(BaseEvent):
    """`verify` has found these files to differ from `base`."""

    type: Literal["change_found"] = "change_found"
    files: tuple[str, ...]
    base: str
    commit: str | None = None
    """The one that holds the old code."""


class ChangeAssessed(BaseEvent):
    """The change that an audit is about has been proved. It comes again with the findings of each report."""

    type: Literal["change_assessed"] = "change_assessed"
    assessment: Assessment


class ChecksFound(BaseEvent):
    """The checks that every iteration must pass are settled: the user's, or else the project's own."""

    type: Literal["checks_found"] = "checks_found"
    checks: tuple[Check, ...]


class EvidenceWeighed(BaseEvent):
    """The verifier has judged an iteration's files."""

    type: Literal["evidence_weighed"] = "evidence_weighed"
    evidence: Proof


class ReviewCompleted(BaseEvent):
    """The reviewer has judged an iteration's files."""

    type: Literal["review_completed"] = "review_completed"
    review: ReviewResult


class ChatRemembered(BaseEvent):
    """A chat has added to its memory, or replaced all of it."""

    type: Literal["chat_remembered"] = "chat_remembered"
    text: str
    replaces_all: bool = False
    run: str | None = None
    """The run that the next request follows up."""
    message: str = ""
    """If the text is about an exchange, what the user said."""
    answer: str = ""


class ChatEdited(BaseEvent):
    """A chat has changed files by itself. They are recorded like a run's, and nothing has verified them."""

    type: Literal["chat_edited"] = "chat_edited"
    result: Result


Event = (
    TaskStarted | TaskResumed | TaskCompleted | TaskUndone | ProjectExported | ModelsChosen | Notice
    | BranchCommitted | AttemptStarted | AttemptProgressed | AttemptCompleted | AttemptChosen
    | IterationStarted | IterationCompleted | IterationRestored | PlanCreated | StepStarted | StepCompleted
    | ConversationOpened | ContextCompressed | FeedbackGiven | RequestExtended | AdditionsHeard
    | ChatRemembered | ChatEdited
    | ApiCallStarted | TextStreamed | ApiCallRetried | ApiCallCompleted
    | BlocksChecked | ArtifactCreated | ArtifactUpdated | ArtifactDeleted | ScenariosRestored
    | ToolStarted | ToolCompleted | ApprovalAnswered
    | SnapshotTaken | UnkeptFilesChanged | EmptyFoldersFound | FilesSetAside
    | ChangeFound | ChangeAssessed | ChecksFound | CheckStarted | CheckCompleted | MutantsTried
    | VersionsCompared | EvidenceWeighed | ReviewCompleted
)  # fmt: skip

EVENT_TYPES: dict[str, type[Event]] = {kind.model_fields["type"].default: kind for kind in get_args(Event)}
