"""Proves a change that someone else has made, with no plan to say what it is meant to do."""

from collections.abc import Iterator

from cli_engineer.config.settings import Settings
from cli_engineer.core.records.assessment import Assessment
from cli_engineer.core.records.checks import Check, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import listed
from cli_engineer.events import EvidenceWeighed
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.intent import Intent
from cli_engineer.proof.lab import CheckExecutor
from cli_engineer.proof.remarks import remarks_on
from cli_engineer.proof.verification import verify
from cli_engineer.toolchains.registry import is_source_code


def assess_change(executor: CheckExecutor, base: str, read_at: float, refactor: bool, settings: Settings) -> Assessment:
    """`read_at` is the time at which the change was read from the disk."""
    change = executor.change
    proof = verify(change, _intent(change, refactor, settings), executor)
    proof = proof.adding(*_withdrawn_if_edited(change, read_at))
    proof = executor.span.emit(EvidenceWeighed(evidence=proof)).evidence
    return Assessment(base=base, proof=proof, remarks=remarks_on(proof, change))


def _intent(change: ChangeSet, refactor: bool, settings: Settings) -> Intent:
    """The files that changed have to say what is meant."""
    expect = Expect.SAME_BEHAVIOUR if refactor else Expect.NEW_BEHAVIOUR
    if not change.changes_code and any(edit.changes_tests for edit in change.edits):
        expect = Expect.TESTS_ONLY
    checks = tuple(Check(command=command, source=Source.USER) for command in settings.check)
    return Intent(expect=expect, checks=checks, allow_test_changes=settings.allow_test_changes)


def _withdrawn_if_edited(change: ChangeSet, read_at: float) -> Iterator[Finding]:
    workspace = change.workspace
    edited = set(workspace.differing_from(change.new_files))
    edited.update(filter(is_source_code, workspace.changed_after(read_at)))
    if edited:
        message = f"{listed(sorted(edited))} changed while this ran, so it is about older code. Run it again."
        yield Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message)
