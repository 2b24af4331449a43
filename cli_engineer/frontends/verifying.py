"""`cli_engineer.verify()`: the proof of anyone's change, with no model and no run folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.config import sources
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.checks import Check, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.records.proof import Evidence, Proof
from cli_engineer.core.text import listed
from cli_engineer.errors import UsageError
from cli_engineer.events import ChangeFound, Event, EvidenceWeighed
from cli_engineer.proof import verification
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.intent import Intent
from cli_engineer.proof.lab import Lab
from cli_engineer.proof.runner import CheckRunner
from cli_engineer.proof.working_tree import change_since
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.git import repository_top
from cli_engineer.workspace.secret_files import guarded_workspace
from cli_engineer.workspace.shell import Shell
from cli_engineer.workspace.temporary import temporary_folder

OnEvent = Callable[[Event], None]


def verify(
    workspace: str | Path = ".",
    *,
    base: str | None = None,
    refactor: bool = False,
    on_event: OnEvent | None = None,
    **settings: object,
) -> Proof:
    """Judge the working tree against `base`, and change nothing. Raises UsageError if there is nothing to judge."""
    return prove_working_tree(Path(workspace), base, refactor, sources.load(settings), on_event)


def prove_working_tree(
    root: Path, base: str | None, refactor: bool, configuration: Configuration, on_event: OnEvent | None
) -> Proof:
    if not root.expanduser().is_dir():
        raise UsageError(f"{root} is not a folder. Name the project's folder with -w.")
    settings = configuration.settings
    workspace = guarded_workspace(root.expanduser(), configuration.credentials)
    bus = EventBus(secrets=workspace.secrets)
    if on_event:
        bus.subscribe(on_event)
    span = bus.span("verify")
    for warning in configuration.warnings:
        span.notice(warning)
    top = repository_top(workspace.root)
    if top and top != workspace.root:
        span.notice(f"Only changes in {workspace.root.relative_to(top)}/ are judged. For all of them, give -w {top}.")

    with ExitStack() as cleanup:
        temp = cleanup.enter_context(temporary_folder())
        began = time.time()
        change, compared_with = change_since(base, workspace, VersionStore(workspace, temp / "objects"))
        span.emit(ChangeFound(files=tuple(change.new_files), base=compared_with))
        runner = CheckRunner(Shell(workspace, settings, temp), settings.check_timeout)
        proof = verification.verify(change, _intent(change, refactor, settings), Lab(span, change, runner, cleanup))
        evidence = Evidence(**dict(proof)).adding(*_withdrawn_if_edited(change, began))
    return Proof(**dict(span.emit(EvidenceWeighed(evidence=evidence)).evidence))


def _intent(change: ChangeSet, refactor: bool, settings: Settings) -> Intent:
    """With no plan to say what is meant, the files that changed have to."""
    expect = Expect.SAME_BEHAVIOUR if refactor else Expect.NEW_BEHAVIOUR
    if not change.changes_code and any(edit.changes_tests for edit in change.edits):
        expect = Expect.TESTS_ONLY
    checks = tuple(Check(command=command, source=Source.USER) for command in settings.check)
    return Intent(expect=expect, checks=checks, allow_test_changes=settings.allow_test_changes)


def _withdrawn_if_edited(change: ChangeSet, began: float) -> Iterator[Finding]:
    workspace = change.workspace
    edited = {path for path, version in change.new_files.items() if not workspace.holds(path, version)}
    edited.update(filter(is_source_code, workspace.changed_after(began)))
    if edited:
        message = f"{listed(sorted(edited))} changed while this ran, so it is about older code. Run it again."
        yield Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message)
