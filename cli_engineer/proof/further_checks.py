"""The checks that are chosen during a run: the request's examples, and what the plan names."""

from collections.abc import Sequence

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.records.plan import Plan
from cli_engineer.proof.discovery import project_checks, runs_a_suite
from cli_engineer.proof.examples import examples_check, located_examples
from cli_engineer.proof.runner import CheckRunner
from cli_engineer.proof.settled_checks import Judged
from cli_engineer.workspace.file_kinds import is_test, is_test_setting

_SAYS_NOTHING = (Outcome.CANNOT_START, Outcome.NOT_ALLOWED, Outcome.NO_TESTS, Outcome.PROVES_NOTHING)


class FurtherChecks:
    """Chooses and runs them. A check that the model chose or wrote counts only if it fails without the run's code."""

    def __init__(self, runner: CheckRunner, artifacts: ArtifactManager) -> None:
        self._runner = runner
        self._artifacts = artifacts

    def choose(self, context: IterationContext, plan: Plan, settled: Sequence[CheckResult]) -> list[Check]:
        """The plan's checks are used only if the `settled` ones have said nothing about the work."""
        checks = []
        if examples := located_examples(context.task, self._artifacts.workspace, self._artifacts.log.state):
            checks.append(examples_check(examples))
        if all(result.outcome in _SAYS_NOTHING for result in settled):
            checks += [check for check in self._from_the_model(context, plan) if check.command not in context.checks]
        return checks

    def judge(self, context: IterationContext, number: int, check: Check) -> Judged:
        result = self._runner.run(context.span, Phase.CHECK, number, check, context.number)
        if result.outcome is not Outcome.PASSED or check.source is Source.REQUEST:
            return Judged(result)
        old_code = {
            change.path: change.before
            for change in self._artifacts.log.changes
            if not is_test(change.path) and not is_test_setting(change.path)
        }
        without_the_code = self._runner.run_in_a_copy(context.span, Phase.WITHOUT_THE_CODE, number, check, old_code)
        if without_the_code.outcome is not Outcome.PASSED:
            return Judged(result)
        note = f"`{check}` also passes without the run's code, so it proves nothing."
        return Judged(result.but(outcome=Outcome.PROVES_NOTHING), (note,))

    def _from_the_model(self, context: IterationContext, plan: Plan) -> list[Check]:
        """Once there is a check that means something, a later plan cannot swap it for another."""
        previous = context.previous.evidence.checks if context.previous else ()
        earlier = [result for result in previous if result.check.source is Source.MODEL]
        commands = [result.check.command for result in earlier if result.outcome not in _SAYS_NOTHING]
        has_a_vacancy = not earlier or len(commands) < len(earlier)
        if has_a_vacancy:
            commands += plan.checks or project_checks(self._artifacts.workspace)
        checks = [Check(command=command, source=Source.MODEL) for command in dict.fromkeys(commands)]

        if not any(map(runs_a_suite, commands)):  # tests that the run wrote count, whether planned for or not
            found = [command for command in project_checks(self._artifacts.workspace) if command not in commands]
            checks += [Check(command=command, source=Source.PROJECT) for command in found]
        return checks
