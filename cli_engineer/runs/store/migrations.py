"""All reading of what earlier releases stored. The rest of the package knows only today's formats.

Format 1, from release 8662b64:

- Events have no `origin`, `phase`, `step` or `iteration`. They are read from the span, as nothing else ever is.
- Proof has no findings, and an iteration's files include those that only its checks wrote.
- A snapshot lies among the run's objects, and has no stamps for most files.

Format 1 with additions, from release 80e73a3:

- Those fields, and snapshots in a folder of their own.
- As before, a key is the hash of a Python `repr`. That is key scheme 1, which a run keeps to when it is resumed.

Today's additions:

- `task_started` has a `key_scheme`, and a key is the hash of named fields.

`tests/fixtures` holds what each of those releases wrote.
"""

import re
import stat
from collections.abc import Callable, Sequence
from typing import assert_never
from urllib.parse import unquote

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.snapshots import Snapshot
from cli_engineer.core.records import keys
from cli_engineer.core.records.base import Json, Record
from cli_engineer.core.records.checks import CheckResult, Outcome, Phase
from cli_engineer.core.records.files import FileStates, Origin, Version
from cli_engineer.core.records.findings import About, Weight
from cli_engineer.core.storage import ObjectStore, digest
from cli_engineer.core.text import listed
from cli_engineer.events import (
    BaseEvent,
    CheckCompleted,
    SnapshotTaken,
    TaskCompleted,
    TaskResumed,
    TaskStarted,
    TaskUndone,
    ToolCompleted,
)
from cli_engineer.workspace.git import SUBMODULE
from cli_engineer.workspace.survey import Stamp

_PHASES_BY_SPAN_NAME = {phase.span_name: phase for phase in Phase}
_WEIGHTS_OF_OUTCOMES = {Outcome.PASSED: Weight.SHOWS, Outcome.ALREADY_FAILING: Weight.DOUBTS}
_LEFT_OUT_OF_A_FIRST_KEY = re.compile(r"\d+\.\d+ ?m?s\b|duration_ms:? [\d.]+|0x[0-9a-f]+|/tmp\S+|\d\d:\d\d:\d\d\S*")


class JournalUpgrade:
    """Gives the stored events of one journal, in their order, the fields that they are too old to have."""

    def __init__(self) -> None:
        self._is_in_place = False
        self._by_checks_alone: dict[str, bool] = {}

    def apply_to(self, event: Json) -> None:
        match event["type"]:
            case "task_started":
                event.setdefault("key_scheme", 1)
                self._is_in_place = event["task"].get("workspace") is not None
            case "artifact_created" | "artifact_updated" | "artifact_deleted" if "origin" not in event:
                event["origin"] = _origin(event["span"], event["step"])
                is_by_a_check = self._is_in_place and event["origin"] is Origin.CHECK
                self._by_checks_alone[event["path"]] = is_by_a_check and self._by_checks_alone.get(event["path"], True)
            case "check_started" | "check_completed" if "phase" not in event:
                event["phase"] = _phase(event["span"])
            case "snapshot_taken" | "blocks_checked" if "step" not in event:
                event |= _author(event["span"])
            case "plan_created" if "iteration" not in event:
                event["iteration"] = _iteration(event["span"])
            case "evidence_weighed":
                _add_findings(event["evidence"])
            case "iteration_completed":
                self._upgrade_the_attempt(event["attempt"])

    def _upgrade_the_attempt(self, attempt: Json) -> None:
        if "findings" not in attempt["evidence"]:
            files = attempt["files"].items()
            attempt["files"] = {path: version for path, version in files if not self._by_checks_alone.get(path)}
        _add_findings(attempt["evidence"])


def _add_findings(evidence: Json) -> None:
    """They give the verdict that was given then, when any passing check counted as showing the change."""
    if "findings" in evidence:
        return
    findings = [_finding(About.CHECK, Weight.BLOCKS, issue["description"]) for issue in evidence.get("objections", ())]
    findings += [_finding(About.CHECK, Weight.NOTE, note) for note in evidence.get("notes", ())]
    for result in map(CheckResult.model_validate, evidence.get("checks", ())):
        weight = Weight.BLOCKS if result.blocks else _WEIGHTS_OF_OUTCOMES.get(result.outcome, Weight.HOLDS)
        red = f" ({listed(result.red, 5)})" if result.red else ""
        message = f"`{result.check}` {result.outcome.words}{red}"
        findings.append(_finding(About.CHECK, weight, message) | {"check": str(result.check)})
    evidence["findings"] = findings


def _finding(kind: About, weight: Weight, message: str) -> Json:
    return {"kind": kind, "weight": weight, "message": message}


def _origin(span: str, step: str) -> Origin:
    if span.startswith("undo"):
        return Origin.UNDO
    if "/step:" in span:
        return Origin.STEP
    if step == "checks":
        return Origin.CHECK
    return Origin.RESTORE


def _author(span: str) -> Json:
    """From a span such as `run/iteration:1/step:a/turn:1`. Outside steps, only checks ran commands."""
    step = unquote(span.partition("/step:")[2].partition("/")[0])
    iteration = _iteration(span) if "/iteration:" in span else 0
    return {"step": step or "checks", "iteration": iteration, "origin": Origin.STEP if step else Origin.CHECK}


def _phase(span: str) -> Phase:
    """From a span such as `run/iteration:1/evidence/without-the-code:2`."""
    last_part = span.rpartition("/")[2]
    return _PHASES_BY_SPAN_NAME[last_part.partition(":")[0]]


def _iteration(span: str) -> int:
    """From a span such as `run/iteration:2/plan`."""
    return int(span.partition("/iteration:")[2].partition("/")[0])


def key_hasher(history: Sequence[BaseEvent]) -> Callable[[keys.Key], str]:
    """What hashes a key as this journal does. The fields of a key are not stored, so it cannot be hashed anew."""
    began_with_the_first = any(isinstance(event, TaskStarted) and event.key_scheme == 1 for event in history)
    return _hash_in_the_first_scheme if began_with_the_first else keys.hash_of


def _hash_in_the_first_scheme(key: keys.Key) -> str:
    """Spells out the `repr` that was hashed, whatever our classes are called by now."""
    match key:
        case keys.CheckKey():
            return digest(_spelled_check(key).encode())[:16]
        case keys.FilesKey():
            entries = [f"{path!r}: {_spelled_version(version)}" for path, version in key.files.items()]
            text = "({" + ", ".join(entries) + "},)"
        case keys.PathsKey():
            text = repr((list(key.paths),))
        case keys.CommandKey():
            text = repr((key.command,))
        case keys.ThreadKey():
            text = repr((key.thread, key.model, list(key.tools)))
        case _:
            assert_never(key)
    return digest(_LEFT_OUT_OF_A_FIRST_KEY.sub("", text).encode())[:12]


def _spelled_check(key: keys.CheckKey) -> str:
    circumstances = f"<Phase.{key.phase.upper()}: '{key.phase}'>,"
    if key.phase is not Phase.BASELINE:
        changed_files = sorted((path, _spelled_version(version)) for path, version in key.changed_files.items())
        other_edits = None if key.other_edits is None else sorted(key.other_edits.items())
        circumstances += f" {changed_files!r}, {other_edits!r}"
    circumstances += key.scenarios
    return f"({key.command!r}, {key.folder!r}, {key.test_files!r}, ({circumstances}))"


def _spelled_version(version: Version | None) -> str:
    if version is None:
        return "None"
    return f"Version(sha256='{version.sha256}', size={version.size}, mode={version.mode}, is_link={version.is_link})"


class _OldSnapshot(Record):
    """A file that is in neither `files` nor `unkept` was as git's index has it."""

    files: FileStates
    unkept: dict[str, object]
    index: dict[str, str]
    """By path, the mode and the object id, with a space between them."""


def unfinished_snapshot(taken: SnapshotTaken, artifacts: ArtifactManager, copies: ObjectStore) -> Snapshot | None:
    """The snapshot in today's form, if the first release took it and died before comparing it."""
    objects = artifacts.store.objects
    if not objects.path(taken.sha256).exists() or _was_dealt_with(taken, artifacts):
        return None
    old = _OldSnapshot.model_validate_json(objects.get(taken.sha256))
    stamps = {}
    versions = {}
    for path in {*old.files, *old.index, *old.unkept}:
        now = Stamp.of(artifacts.workspace.root, path)
        if now and (now.is_older_than(taken.time) or path in old.unkept):
            stamps[path] = now
        elif version := _version_then(path, old, artifacts):
            copies.put(artifacts.store.content(version))
            versions[path] = version
            mode = version.mode | (stat.S_IFLNK if version.is_link else stat.S_IFREG)
            stamps[path] = Stamp(size=version.size, modified_ns=0, changed_ns=0, inode=0, mode=mode)
    return Snapshot(time=taken.time, stamps=stamps, copies=versions)


def _was_dealt_with(taken: SnapshotTaken, artifacts: ArtifactManager) -> bool:
    for event in artifacts.bus.history:
        ends_the_command = isinstance(event, ToolCompleted | CheckCompleted) and event.span == taken.span
        if event.time > taken.time and (
            ends_the_command or isinstance(event, TaskCompleted | TaskResumed | TaskUndone)
        ):
            return True
    return False


def _version_then(path: str, old: _OldSnapshot, artifacts: ArtifactManager) -> Version | None:
    git = artifacts.workspace.git
    if path in old.files or path in old.unkept or git is None:
        return old.files.get(path)
    git_mode, object_id = old.index[path].split(" ")
    data = None if git_mode == SUBMODULE else git.content(object_id, path)
    if data is None:
        return None
    mode = int(git_mode, 8)
    return artifacts.store.add(data).but(mode=stat.S_IMODE(mode) or 0o777, is_link=stat.S_ISLNK(mode))
