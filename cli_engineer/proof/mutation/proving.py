"""Which tests can prove a requirement: those that fail without the change, and catch a mutant of it.

A mutant's run stops at the first test that catches it. So each other test gets a few mutants to itself.
"""

from collections.abc import Mapping

from cli_engineer.core.records.lines import MutantResult
from cli_engineer.proof.checks.names import without_parameters
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.mutation.mutants import Mutant
from cli_engineer.proof.mutation.runner import MutantRunner

_MOST_FOR_A_TEST = 8
_MOST_FOR_A_SCENARIO = 4
_MOST_IN_ALL = 200


def proving_tests(
    inquiry: Inquiry, runner: MutantRunner, results: Mapping[Mutant, MutantResult] | None
) -> tuple[str, ...]:
    """`results` is None if the change has no mutants, and then it is enough to fail without it."""
    candidates = {
        without_parameters(test): experiment
        for experiment in inquiry.experiments
        for test in (*experiment.fail_to_pass.failing, *experiment.fail_to_pass.unloadable)
    }
    if results is None:
        return tuple(candidates)
    caught = [mutant for mutant, result in results.items() if result.outcome.is_caught]
    runner.catchers.update(without_parameters(results[mutant].test) for mutant in caught)
    left = _MOST_IN_ALL
    for test, experiment in sorted(candidates.items(), key=lambda pair: not pair[1].is_of_scenarios):
        most = _MOST_FOR_A_SCENARIO if experiment.is_of_scenarios else _MOST_FOR_A_TEST
        for mutant in runner.likeliest_for(test, experiment, caught)[:most] if experiment.control else ():
            if test not in runner.catchers and left:
                left -= 1
                runner.run_one(test, experiment, mutant)
    return tuple(test for test in candidates if test in runner.catchers)
