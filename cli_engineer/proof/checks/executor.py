"""Runs checks on any version of the change, and journals the results, so that none is worked out twice."""

import os
import time
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.keys import CheckKey, EnvironmentKey, hash_of
from cli_engineer.core.records.result import Status
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.events import CheckCompleted, CheckStarted, TaskCompleted
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.checks.names import named_as_in
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.proof.prepare.outcome import Preparation
from cli_engineer.toolchains.preparing import Provision
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.scratch import scratch_place
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import Purpose
from cli_engineer.workspace.paths import is_clutter, is_generated_folder, on_disk, recordable
from cli_engineer.workspace.survey import Stamp

InPlace = Callable[[Span, Check, Phase], CheckCompleted]
"""Runs a check in the workspace itself."""

_ON_CODE_THAT_NOBODY_WROTE = (Phase.CONTROL, Phase.WITHOUT_THE_CODE)
_MAY_DIFFER_NEXT_TIME = (Outcome.CANNOT_START, Outcome.NOT_ALLOWED, Outcome.TIMED_OUT)

_BUILD_FOLDERS = gather(lambda t: t.generated.build_folders)
_LARGEST_PUT_BACK = 5_000_000
_CLOCK_TICK = 0.02  # by which a file's time may lag behind the clock


def baseline_key(check: Check) -> CheckKey:
    key = CheckKey(command=check.command, folder=check.folder, test_files=check.files, phase=Phase.BASELINE)
    return key.but(scenarios=check.scenarios)


def environment_hash(span: Span, shell: Shell) -> str:
    endings = [event.result.status for event in span.bus.all(TaskCompleted)]
    return hash_of(EnvironmentKey(packages=tuple(shell.installed()), times_unknown=endings.count(Status.UNKNOWN)))


class ScratchCopy:
    """The copy in which old, instrumented and mutated code runs.

    One serves a whole proof. Only the files that differ are written between runs, so builds stay warm.
    """

    def __init__(
        self, change: ChangeSet, shell: Shell, cleanup: ExitStack, provision: Provision | None, purpose: Purpose
    ) -> None:
        self._change = change
        self._tree, self.place = scratch_place(change.workspace, shell, cleanup, provision, purpose)
        self._replaced: FileStates = {}
        self._stamps = self._stamps_of(self._tree.own_files)
        self._beside_the_project: dict[Path, bytes | None] | None = None

    def wait_to_replace(self, files: FileStates) -> None:
        """A cache such as mypy's takes a file for unchanged if it has the same size and the same second."""
        wanted = self._change.new_files | files
        stamps = [self._stamps.get(path) for path, version in self._replaced.items() if wanted.get(path) != version]
        if latest := max((stamp.modified_ns / 1e9 for stamp in stamps if stamp), default=0):
            time.sleep(max(0, int(latest) + 1 + _CLOCK_TICK - time.time()))

    def check_out(self, files: FileStates) -> None:
        """Make it the changed project, but with these files in place of its own."""
        wanted = self._change.new_files | files
        spoilt = self.rewritten()
        for path in {*self._replaced, *spoilt} - wanted.keys():
            wanted[path] = self._change.store.keep(path)
        to_write = {path: version for path, version in wanted.items() if (path, version) not in self._replaced.items()}
        to_write |= {path: wanted[path] for path in spoilt}
        self._change.store.replace_in(self._tree, to_write)
        self._replaced = wanted
        self._stamps |= self._stamps_of(to_write)

    def forget_the_last_run(self) -> None:
        """Take back what tests have left beside the project's files since this was first called.

        Caches and the output of builds stay, as they are made anew for other code.
        """
        paths = set(self._paths_beside_the_project())
        if self._beside_the_project is None:
            self._beside_the_project = {path: _small_content(path) for path in paths}
        for path in sorted(paths - self._beside_the_project.keys(), reverse=True):
            with suppress(OSError):
                path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
        for path, content in self._beside_the_project.items():
            if content is not None and _small_content(path) != content and path.parent.resolve() == path.parent:
                write_atomically(path, content, durably=False)

    def _paths_beside_the_project(self) -> Iterator[Path]:
        root = self._tree.root
        for folder, subfolders, files in os.walk(root):
            subfolders[:] = [name for name in subfolders if not _is_made_by_tools(Path(folder, name))]
            prefix = os.path.join(folder, "").removeprefix(f"{root}/")
            yield from (
                Path(folder, name) for name in (*subfolders, *files) if recordable(prefix + name) not in self._stamps
            )

    def rewritten(self) -> list[str]:
        """The project's files that a command has written since `check_out`."""
        return [path for path, stamp in self._stamps_of(self._stamps).items() if stamp != self._stamps[path]]

    def altered(self) -> list[str]:
        """Those of the change's files that a command has given other content since `check_out`."""
        altered = []
        for path in set(self.rewritten()).intersection(self._change.new_files):
            file = self._tree.root / on_disk(path)
            if file.is_file() and file.read_bytes() != self._change.store.content(self._replaced[path]):
                altered.append(path)
        return sorted(altered)

    def _stamps_of(self, paths: Iterable[str]) -> dict[str, Stamp | None]:
        return {path: Stamp.of(self._tree.root, path) for path in paths}


def _is_made_by_tools(folder: Path) -> bool:
    return folder.name in _BUILD_FOLDERS or is_clutter(folder.name) or is_generated_folder(folder)


def _small_content(path: Path) -> bytes | None:
    """None for a folder, a link or a large file."""
    is_small = path.is_file() and not path.is_symlink() and path.stat().st_size <= _LARGEST_PUT_BACK
    return path.read_bytes() if is_small else None


@dataclass
class CheckExecutor:
    """Runs the checks of one proof. Without `in_place`, every check runs in the scratch copy."""

    span: Span
    change: ChangeSet
    runner: CheckRunner
    cleanup: ExitStack
    in_place: InPlace | None = None
    other_edits: dict[str, float] | None = None
    """When each file was last written that someone else has changed during the run."""
    preparation: Preparation = field(default_factory=Preparation)
    run_folder: Path | None = None
    """Where pictures of its pages are kept."""

    def __post_init__(self) -> None:
        self._runs = Counter[Phase]()
        self._copies: dict[tuple[Purpose, bool], ScratchCopy] = {}
        """By their purpose, and whether they have the old packages."""
        self._results: dict[str, CheckResult] = {}
        self._on_the_change: dict[tuple[str, str], CheckResult] = {}
        """By a check's command and folder, the result whose names of tests all the others are given."""

    def now(self, check: Check, phase: Phase = Phase.CHECK) -> CheckResult:
        """On the change as it is. Gates and scenarios never run in place, as they may write files."""
        in_place = self.in_place
        key = self._key(check, phase, {})
        may_write = check.source in (Source.GATE, Source.SCENARIO)
        if in_place is None or may_write or not self.runner.shell.can_run_in_place(check.command):
            result = self._in_the_copy(check, phase, key, {})
        else:
            result = self._once(check, phase, key, lambda span: in_place(span, check, phase))
        if phase is Phase.RERUN:
            return self._with_the_same_names(result)
        self._on_the_change[check.command, check.folder] = result
        return result

    def before(self, check: Check) -> CheckResult:
        """On the project as it was, which is on record if the check ran before the first write.

        After an install it is taken again. What passed earlier still counts, since an upgrade can break a test too.
        """
        if self.change.adds_every_file:
            return CheckResult(check=check, outcome=Outcome.NO_TESTS)
        key = baseline_key(check)
        result = self._in_the_copy(check, Phase.BASELINE, key, self.change.old_files)
        if len(baselines := self._events_with(key)) > 1:
            has_passed = {test: True for event in baselines for test in event.result.green}
            result = result.but(tests=result.tests | has_passed)
        return self._with_the_same_names(result, but_for=self.change.new_files)

    def before_in_place(self, check: Check) -> CheckResult | None:
        """The same, but only if it ran in the project itself."""
        event = self._on_record(baseline_key(check))
        return event.result if event and event.in_place else None

    def trial(self, check: Check, phase: Phase, files: FileStates, timeout: float | None = None) -> CheckResult:
        """In the scratch copy, with these files in place of the changed project's."""
        return self._with_the_same_names(
            self._in_the_copy(check, phase, self._key(check, phase, files), files, timeout)
        )

    def run_uncached(self, check: Check, run: Callable[[Span], CheckResult]) -> CheckResult:
        """For a command that builds on the one before it, so that a result on record is of no use."""
        span = self._next_span(Phase.RUNS)
        span.raise_if_cancelled()
        span.emit(CheckStarted(check=check, phase=Phase.RUNS))
        return span.emit(CheckCompleted(result=run(span), phase=Phase.RUNS, in_place=False)).result

    def place_holding(self, files: FileStates) -> Place:
        """The scratch copy, with these files in place of the changed project's."""
        copy = self._copy_for(files)
        copy.check_out(files)
        return copy.place

    def fresh_place_holding(self, files: FileStates, check: Check | None = None) -> Place:
        """The same, without what the tests of the last mutant have left in it."""
        copy = self._copy_for(files, check)
        copy.forget_the_last_run()
        copy.check_out(files)
        return copy.place

    def hash_of_the_change(self, checks: Iterable[Check]) -> str:
        """It is the same only for these checks, on the same files and with the same packages."""
        keys = [self.span.bus.hash_of(self._key(check, Phase.MUTANT, {})) for check in checks]
        return digest(" ".join([self._environment, *keys]).encode())[:16]

    def hash_of_the_code(self) -> str:
        """It is the same only for the same packages and files, whatever is done to the project's tests."""
        code = {path: version for path, version in self.change.new_files.items() if not self.change.is_test(path)}
        key = self._key(Check(command="", source=Source.SCENARIO), Phase.MUTANT, {}).but(changed_files=code)
        return f"{self._environment} {self.span.bus.hash_of(key)}"

    def has_failed_so_before(self, result: CheckResult) -> bool:
        """Whether all that fails in it has also failed in an earlier iteration."""
        events = self.span.bus.all(CheckCompleted)
        earlier = [event.result for event in events if event.phase is Phase.CHECK and event.parent != self.span.id]
        return any(old.check == result.check and old.blocks and set(result.red) <= set(old.red) for old in earlier)

    def _copy_for(self, files: FileStates, check: Check | None = None, phase: Phase | None = None) -> ScratchCopy:
        is_old = phase is Phase.WITHOUT_THE_CODE or files == self.change.old_files
        provision = self.preparation.before if is_old else None
        purpose = Purpose.UNUSED if check and check.source is Source.SCENARIO else Purpose.SCRATCH
        key = purpose, bool(provision)
        if key not in self._copies:
            self._copies[key] = ScratchCopy(self.change, self.runner.shell, self.cleanup, provision, purpose)
        return self._copies[key]

    @cached_property
    def _environment(self) -> str:
        return environment_hash(self.span, self.runner.shell)

    def _with_the_same_names(self, result: CheckResult, but_for: Container[str] = ()) -> CheckResult:
        reference = self._on_the_change.get((result.check.command, result.check.folder))
        return named_as_in(reference, result, but_for) if reference else result

    def _key(self, check: Check, phase: Phase, files: FileStates) -> CheckKey:
        state = self.change.new_files | files
        old = self.change.old_files
        changed_files = {path: version for path, version in state.items() if version != old.get(path)}
        return baseline_key(check).but(phase=phase, changed_files=changed_files, other_edits=self.other_edits)

    def _in_the_copy(
        self, check: Check, phase: Phase, key: CheckKey, files: FileStates, timeout: float | None = None
    ) -> CheckResult:
        def run(span: Span) -> CheckCompleted:
            copy = self._copy_for(files, check, phase)
            if check.source is Source.GATE:
                copy.wait_to_replace(files)
            copy.check_out(files)
            only_tests = phase in _ON_CODE_THAT_NOBODY_WROTE
            result = self.runner.run(span, check, copy.place, only_tests=only_tests, timeout=timeout)
            if check.source is Source.GATE:
                result = _with_rewritten_files(result, copy.altered())
            return CheckCompleted(result=result, phase=phase, in_place=False)

        return self._once(check, phase, key, run)

    def _once(self, check: Check, phase: Phase, key: CheckKey, run: Callable[[Span], CheckCompleted]) -> CheckResult:
        key_hash = self.span.bus.hash_of(key)
        if key_hash not in self._results:
            span = self._next_span(phase)
            event = self._on_record(key)
            if event is None:
                span.raise_if_cancelled()
                span.emit(CheckStarted(check=check, phase=phase))
                event = span.emit(run(span).but(key=key_hash, environment=self._environment))
            self._results[key_hash] = event.result
        return self._results[key_hash].but(check=check)

    def _next_span(self, phase: Phase) -> Span:
        self._runs[phase] += 1
        return self.span.child(phase.span_name, self._runs[phase])

    def _on_record(self, key: CheckKey) -> CheckCompleted | None:
        return next(filter(self._can_be_reused, self._events_with(key)), None)

    def _events_with(self, key: CheckKey) -> list[CheckCompleted]:
        key_hash = self.span.bus.hash_of(key)
        return [event for event in self.span.bus.all(CheckCompleted) if event.key == key_hash]

    def _can_be_reused(self, event: CheckCompleted) -> bool:
        """An install can end a failure though no file changes, so failures of the change itself are tried anew."""
        if event.parent == self.span.id:
            return True
        is_of_this_environment = event.environment in ("", self._environment)
        if event.phase is Phase.BASELINE:
            return is_of_this_environment or (event.result.outcome is Outcome.PASSED and not event.result.skipped)
        if not is_of_this_environment:
            return False
        if event.phase in (Phase.WITHOUT_THE_CODE, Phase.DRAFT):
            return event.result.outcome not in _MAY_DIFFER_NEXT_TIME
        return event.result.outcome is Outcome.PASSED and not event.touched


def _with_rewritten_files(result: CheckResult, paths: list[str]) -> CheckResult:
    """A formatter that fixes what it finds has still found it."""
    complaints = [f"{path}: would be rewritten" for path in paths]
    if not complaints:
        return result
    output = "\n".join([result.output, *complaints])
    return result.but(outcome=Outcome.FAILED, complaints=(*result.complaints, *complaints), output=output)
