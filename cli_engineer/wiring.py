"""Builds the loop for one run. This is the one place that chooses between the standard, small and audit stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

from cli_engineer.agent.sections import Network, PromptBuilder
from cli_engineer.agent.tools.files import reading_tools, writing_tools
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.agent.turns import Agent
from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.config.settings import Settings
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Plan, StepResult, result_for_each_step
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.errors import Refusal
from cli_engineer.events import StepCompleted, StepStarted
from cli_engineer.loop import AgenticLoop, Executor, Planner, Reviewer, Verifier
from cli_engineer.models.gateway import Models
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.proof.prepare.during_a_run import RunPreparer
from cli_engineer.proof.verifier import NoChecks, ProofVerifier
from cli_engineer.stages.audit.change import OneChange
from cli_engineer.stages.audit.stages import AuditPlanner, AuditWorker, ChangeVerifier
from cli_engineer.stages.audit.subject import Subject, WholeProject
from cli_engineer.stages.commands import CommandRunner
from cli_engineer.stages.executor.scenarios import StepScenarios, scenario_tool
from cli_engineer.stages.executor.schedule import ParallelExecutor, StepWorker
from cli_engineer.stages.executor.worker import ModelWorker, StepCommands
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.planner.planner import ModelPlanner
from cli_engineer.stages.planner.supervision import Confirm, RepairsFirst, SupervisedPlanner
from cli_engineer.stages.reviewer import ModelReviewer
from cli_engineer.stages.small.planner import SmallPlanner
from cli_engineer.stages.small.reviewer import SmallReviewer
from cli_engineer.stages.small.second_attempts import SecondAttempts
from cli_engineer.stages.small.worker import SmallWorker
from cli_engineer.workspace.commands.shell import Shell

_SMALL_CHECK_TIMEOUT = 30  # a small model's new project is tiny, and endless loops are common in it


@dataclass(frozen=True)
class CustomStages:
    """The caller's stages. None leaves that stage to us."""

    planner: Planner | None = None
    executor: Executor | None = None
    reviewer: Reviewer | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, stage in vars(self).items() if stage is not None)


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """All that a loop is built from. Each role's model decides whether that role gets its small stage."""

    task: Task
    settings: Settings
    artifacts: ArtifactManager
    shell: Shell
    watcher: Watcher
    preparer: RunPreparer
    open_models: Callable[[], Models]
    """Called at most once, and only if some stage needs a model."""
    extra_tools: Sequence[Tool] = ()
    """The caller's own tools and those of MCP servers, which steps can call."""
    custom: CustomStages = field(default_factory=CustomStages)
    given_plans: Mapping[int, Plan] = field(default_factory=dict)
    confirm: Confirm | None = None

    def loop(self) -> AgenticLoop:
        return AgenticLoop(
            planner=SupervisedPlanner(self._planner(), self.given_plans, self.confirm),
            executor=self._executor(),
            verifier=self._verifier(),
            reviewer=self._reviewer(),
            artifacts=self.artifacts,
        )

    def _planner(self) -> Planner:
        if self.custom.planner:
            return self.custom.planner
        if self._audit_report:
            return AuditPlanner(self._kit, self._audit_subject, self._audit_report)
        if self._is_small(Role.PLANNER):
            return SmallPlanner(self._kit)
        tools = self._reading_tools
        also_does_the_steps = self._one_model_plans_and_executes()
        if also_does_the_steps:  # a conversation can be carried on only with the same tools
            extra_tools = [replace(extra, run=_not_while_planning) for extra in self.extra_tools]
            tools = [
                *tools,
                scenario_tool(_not_while_planning),
                *writing_tools(apply=_not_while_planning),
                *extra_tools,
            ]
        planner = ModelPlanner(self._kit, tools, self._commands, also_does_the_steps)
        if self.custom.executor or self._is_small(Role.EXECUTOR):
            return planner
        return RepairsFirst(planner)

    def _one_model_plans_and_executes(self) -> bool:
        return not self.custom.executor and self._models.profile(Role.PLANNER) == self._models.profile(Role.EXECUTOR)

    def _executor(self) -> Executor:
        if self.custom.executor:
            return TrackedExecutor(self.custom.executor, self.watcher)
        jobs = self.settings.jobs
        slots = self._models.profile(Role.EXECUTOR).slots
        return ParallelExecutor(self._worker(), min(jobs, slots) if slots else jobs)

    def _worker(self) -> StepWorker:
        tools = [*self._reading_tools, *self.extra_tools]
        is_small = self._is_small(Role.EXECUTOR)  # it cannot be relied on to call tools
        if self._audit_report:
            return AuditWorker(self._kit, self._audit_subject, None if is_small else tools, self._audit_report)
        if is_small:
            return SmallWorker(self._kit, self._proof_verifier.draft_scorer)
        scenarios = StepScenarios(CheckRunner(self.shell, self.settings.check_timeout), self.artifacts, self.preparer)
        if self.task.write_limit:  # it may write only documentation, and a command could write anything
            return ModelWorker(self._kit, tools, lambda assignment: self._commands.in_a_copy(), scenarios.tool_for)
        return ModelWorker(self._kit, tools, StepCommands(self._commands, self.watcher).tool_for, scenarios.tool_for)

    def _verifier(self) -> Verifier:
        if self._audit_report and isinstance(self._audit_subject, OneChange):
            return ChangeVerifier(self._audit_subject, self._audit_report)
        if self._audit_report:
            return NoChecks()
        return self._proof_verifier

    @cached_property
    def _proof_verifier(self) -> ProofVerifier:
        timeout = self.settings.check_timeout
        if self.custom.executor or not self._is_small(Role.EXECUTOR):
            return ProofVerifier(
                CheckRunner(self.shell, timeout), self.artifacts, self.watcher, self.settings, self.preparer
            )
        is_the_default = timeout == Settings().check_timeout
        if self.task.works_in_the_run_folder and is_the_default:
            timeout = _SMALL_CHECK_TIMEOUT
        runner = CheckRunner(self.shell, timeout)
        return ProofVerifier(
            runner, self.artifacts, self.watcher, self.settings, self.preparer, probes=[SecondAttempts(self._kit)]
        )

    def _reviewer(self) -> Reviewer:
        if self.custom.reviewer:
            return self.custom.reviewer
        if self._is_small(Role.REVIEWER):
            return SmallReviewer(self._kit)
        # An audit may be of code that nobody trusts, so its reviewer runs none of it.
        return ModelReviewer(self._kit, self._reading_tools, None if self._audit_report else self._commands)

    def _is_small(self, role: Role) -> bool:
        return self._models.profile(role).small

    @property
    def _audit_report(self) -> str | None:
        """The file to write if the task is an audit, as it is for `review` and `security`."""
        return self.task.report

    @cached_property
    def _audit_subject(self) -> Subject:
        if self.task.base:
            is_about_security = self.task.kind is Kind.SECURITY
            return OneChange(self.task.base, self.artifacts, self._commands, self.settings, is_about_security)
        return WholeProject(self.task, self.artifacts.workspace)

    @cached_property
    def _models(self) -> Models:
        return self.open_models()

    @cached_property
    def _kit(self) -> StageKit:
        return StageKit(
            agent=Agent(self._models, self.settings.max_turns),
            prompt_builder=PromptBuilder(
                self.task,
                self.artifacts,
                Network.under(self.settings, self.artifacts.workspace.origin, self.shell.can_ask_the_user),
            ),
            artifacts=self.artifacts,
        )

    @cached_property
    def _commands(self) -> CommandRunner:
        return CommandRunner(self.shell, self.artifacts.workspace, self.settings.command_timeout, self.preparer)

    @cached_property
    def _reading_tools(self) -> list[Tool]:
        return reading_tools(self.artifacts.workspace)


def _not_while_planning(*arguments: object) -> NoReturn:
    raise Refusal("Not yet: this tool is for the steps. Give the plan first.")


class TrackedExecutor:
    """Wraps a caller's executor, which writes files as it likes, so that its work is journalled and can be undone."""

    def __init__(self, executor: Executor, watcher: Watcher) -> None:
        self._executor = executor
        self._watcher = watcher

    def execute(self, context: IterationContext, plan: Plan) -> Sequence[StepResult]:
        step_spans = {step: context.span.child("step", step.id) for step in plan.steps}
        recorded = [event.result for span in step_spans.values() if (event := span.recorded(StepCompleted))]
        if len(recorded) == len(plan.steps):
            return recorded

        for step, span in step_spans.items():
            span.emit_once(StepStarted(step=step))
        results = self._execute_watched(context, plan)
        completed = zip(step_spans.values(), results, strict=True)
        return [span.emit(StepCompleted(result=result)).result for span, result in completed]

    def _execute_watched(self, context: IterationContext, plan: Plan) -> tuple[StepResult, ...]:
        span = context.span.child("executor")
        with self._watcher.watching(span, Author("executor", context.number)):
            return result_for_each_step(plan, self._executor.execute(context.at(span), plan))
