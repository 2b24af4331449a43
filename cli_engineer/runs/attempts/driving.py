"""Drives a run of several attempts: races them, applies the best one, and adds up what all of them cost."""

from cli_engineer.core.records.endings import Failed
from cli_engineer.core.records.result import Result, Status
from cli_engineer.errors import StorageError
from cli_engineer.runs.active_run import ActiveRun, ModelSource, ending_for
from cli_engineer.runs.attempts.choice import Contender, best_of, contenders_of
from cli_engineer.runs.attempts.landing import apply_the_attempt
from cli_engineer.runs.attempts.race import Race
from cli_engineer.runs.views.spending import total_usage, usage_by_role


def run_attempts(run: ActiveRun, models: ModelSource) -> Result:
    chosen = None
    try:
        run.prepare()
        _take_back_what_was_applied(run)
        with run.hooks.steering.directed_at(run.span):
            Race(run, models).run()
        contenders = contenders_of(run.folder)
        chosen = best_of(contenders)
        result = apply_the_attempt(chosen, run) if chosen else run.conclude(Failed(_first_failure(contenders)))
    except (KeyboardInterrupt, StorageError, OSError) as error:
        result = run.conclude(ending_for(error))

    contenders = contenders_of(run.folder)
    ran_out = any(one.result.budget_spent for one in contenders if one.result)
    if ran_out and not result.verified and not result.budget_spent:
        result = result.but(budget_spent=True).noting("The budget ran out before every attempt had ended.")
    calls = run.folder.calls()
    summaries = [one.summary(is_chosen=chosen is not None and one.number == chosen.number) for one in contenders]
    return result.but(attempts=summaries, usage=total_usage(calls), usage_by_role=usage_by_role(calls))


def _take_back_what_was_applied(run: ActiveRun) -> None:
    """After a resume another attempt may turn out best, and all start from the files as they were."""
    run.artifacts.restorer.restore(run.span.child("restore", len(run.span.bus.history)), {})


def _first_failure(contenders: list[Contender]) -> str:
    failures = [one.result.summary for one in contenders if one.result and one.result.status is Status.FAILED]
    return failures[0].removeprefix("Failed. ") if failures else "No attempt came to an end."
