"""What a step is told of scenarios, and the tool with which it runs them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from cli_engineer.agent import prompts
from cli_engineer.agent.fitting import Section
from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput, tool
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.checks import CheckResult, Phase, Start
from cli_engineer.core.records.messages import Image
from cli_engineer.core.text import joined
from cli_engineer.errors import Refusal
from cli_engineer.proof.app.starting import is_served, scenario_suite
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.proof.intent import declared_in
from cli_engineer.proof.prepare.during_a_run import RunPreparer, change_of
from cli_engineer.stages.commands import abridged
from cli_engineer.stages.executor.schedule import Assignment
from cli_engineer.toolchains.project_files import SCENARIOS_IN_A_PROJECT, keeps_scenarios

_MOST_PICTURES = 3
_LONGEST_OUTPUT = 12_000


def how_to_write_scenarios(assignment: Assignment, artifacts: ArtifactManager) -> Section:
    """A library does not pay for these words."""
    project = artifacts.workspace
    files = [*(path for step in assignment.plan.steps for path in step.files), *artifacts.log.state]
    can_be_used = _start_of(assignment) or any(is_served(path, project) for path in files)
    where = f"This project keeps its scenarios in {SCENARIOS_IN_A_PROJECT}." if keeps_scenarios(project) else ""
    is_needed = can_be_used or where or artifacts.scenarios.files
    return Section("Scenarios", joined([prompts.render("scenarios"), where]) if is_needed else "", once=True)


def scenario_tool(run: Callable[[CallContext], ToolOutput]) -> Tool:
    def run_scenarios(call: CallContext) -> ToolOutput:
        """Run the scenarios, and see what their user would."""
        return run(call)

    return tool(run_scenarios, safe_to_repeat=True)


@dataclass(frozen=True)
class StepScenarios:
    """Runs the scenarios for a step, just as the proof will."""

    runner: CheckRunner
    artifacts: ArtifactManager
    preparer: RunPreparer

    def tool_for(self, assignment: Assignment) -> Tool:
        return scenario_tool(lambda call: self._run(call, assignment))

    def _run(self, call: CallContext, assignment: Assignment) -> ToolOutput:
        artifacts = self.artifacts
        suite = scenario_suite(artifacts.workspace, artifacts.scenarios.files, _start_of(assignment), artifacts.folder)
        if suite is None:
            raise Refusal('There are none yet. Write one in a block with type="scenario".')
        with assignment.locks.command(assignment.step), ExitStack() as cleanup:
            setback = self.preparer.refresh(call.span)
            check = self.runner.check_for(replace(suite, shows_those_that_pass=True))
            result = CheckExecutor(call.span, change_of(artifacts), self.runner, cleanup).now(check, Phase.RUNS)
        skipped = [f"{test} did not run: {reason}" for test, reason in result.reasons.items()]
        text = joined([abridged(result.output.strip(), min(call.budget, _LONGEST_OUTPUT)), *skipped, setback])
        return ToolOutput(text, images=tuple(self._pictures(result)))

    def _pictures(self, result: CheckResult) -> Iterator[Image]:
        pictured = [scenario for scenario in result.scenarios if scenario.picture]
        for scenario in sorted(pictured, key=lambda one: one.status == "passed")[:_MOST_PICTURES]:
            with suppress(OSError, Refusal):
                yield Image.of(scenario.name, (self.artifacts.folder / scenario.picture).read_bytes())


def _start_of(assignment: Assignment) -> Start | None:
    context = assignment.context
    return declared_in([*context.plans, assignment.plan]).start or context.task.start
