"""`cli_engineer.verify()`: the proof of anyone's change, with no model and no run folder."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.config import sources
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.proof import Assessment, Proof
from cli_engineer.errors import UsageError
from cli_engineer.events import ChangeFound, Event
from cli_engineer.proof.assessment import assess_change
from cli_engineer.proof.bases import Found, change_since
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.proof.intent import Intent
from cli_engineer.proof.prepare.outcome import Preparation
from cli_engineer.proof.prepare.preparer import Preparer
from cli_engineer.workspace.commands.approvals import Approver
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import temporary_folder
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import repository_top
from cli_engineer.workspace.secret_files import guarded_workspace

OnEvent = Callable[[Event], None]
FindChange = Callable[[Workspace, VersionStore], Found]


def verify(
    workspace: str | Path = ".",
    *,
    base: str | None = None,
    refactor: bool = False,
    on_event: OnEvent | None = None,
    **settings: object,
) -> Proof:
    """Judge the working tree against `base`, and change nothing. Raises UsageError if there is nothing to judge."""
    root = Path(workspace).expanduser()
    return assess(root, partial(change_since, base), refactor, sources.load(settings), on_event).proof


def assess(
    root: Path,
    find_change: FindChange,
    refactor: bool,
    configuration: Configuration,
    on_event: OnEvent | None,
    cancelled: threading.Event | None = None,
    approver: Approver | None = None,
    known: Intent | None = None,
) -> Assessment:
    """`known` has the scenarios and the way to start, where earlier runs have left any."""
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder. Name the project's folder with -w.")
    settings = configuration.settings
    workspace = guarded_workspace(root, configuration.credentials)
    bus = EventBus(secrets=workspace.secrets, cancelled=cancelled)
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
        change, base, commit, notice = find_change(workspace, VersionStore(workspace, temp / "objects"))
        span.emit(ChangeFound(files=tuple(change.new_files), base=base, commit=commit))
        runner = CheckRunner(Shell(workspace, settings, temp, approver=approver), settings.check_timeout)
        preparation = Preparer(runner.shell, settings, cleanup).prepare(span, change) if change.edits else Preparation()
        executor = CheckExecutor(span, change, runner, cleanup, preparation=preparation)
        assessment = assess_change(executor, base, began, refactor, settings, known)
    if notice:
        note = Finding(kind=About.CHECK, weight=Weight.NOTE, message=notice)
        return assessment.but(proof=assessment.proof.adding(note))
    return assessment
