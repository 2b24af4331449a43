"""What an agent is told when it is sent back. Hosts cut a long reason, and the agent pays for each word."""

from cli_engineer.core.records.checks import Outcome, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.text import clip, clip_together, joined, one_line
from cli_engineer.proof.outputs import without_noise

_OPENING = "CLI Engineer checked the changes of this turn"
_MOST_FINDINGS = 5
_LONGEST_FINDING = 500
_ALL_OUTPUT = 3000
_QUESTIONS_ABOUT_TESTS = (About.TEST_DROPPED, About.TESTS_ALONE)
_HOW_TO_FIX = (
    "Fix the cause, and do not weaken a test to get past it. "
    "If the failure is intended or not yours, change nothing, and tell the user so."
)
_HOW_TO_PROVE = (
    "You are asked this once. Do not change right code to suit a test. "
    "If this is what the user wants, as with a refactoring, change nothing, and tell the user so."
)


def what_is_broken(proof: Proof) -> str | None:
    """A check of the user's that cannot even start is theirs to correct, and not the agent's."""
    theirs = [result for result in proof.failing if result.check.source is Source.USER]
    misspelled = {str(result.check) for result in theirs if result.outcome is Outcome.CANNOT_START}
    blocking = [finding for finding in proof.weighing(Weight.BLOCKS) if finding.check not in misspelled]
    if not blocking:
        return None
    outputs = [f"$ {result.check}\n{without_noise(result.output).strip()}" for result in proof.failing]
    shown = clip("\n\n".join(clip_together(outputs, _ALL_OUTPUT)), 2 * _ALL_OUTPUT)
    return joined([f"{_OPENING}, and they are not ready:\n{_list(blocking)}", shown, _HOW_TO_FIX], "\n\n")


def what_is_unproven(proof: Proof) -> str | None:
    """The test that is missing, and those that have been taken out of the way."""
    questions = [finding for finding in proof.weighing(Weight.ASKS) if finding.kind in _QUESTIONS_ABOUT_TESTS]
    doubts = [*questions, *proof.missing_evidence]
    if not doubts:
        return None
    return f"{_OPENING}. Nothing broke, but they are not shown to work:\n{_list(doubts)}\n\n{_HOW_TO_PROVE}"


def _list(findings: list[Finding]) -> str:
    return "\n".join(f"- {one_line(finding.message, _LONGEST_FINDING)}" for finding in findings[:_MOST_FINDINGS])
