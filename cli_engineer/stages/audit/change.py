"""`--base`: the subject of an audit is one change, which is proved before a model reads it."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial

from cli_engineer.agent import prompts
from cli_engineer.agent.fitting import Priority, Section, passages
from cli_engineer.agent.progress_sections import standing
from cli_engineer.agent.sections import whole_files
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts.diffs import LineMatcher
from cli_engineer.artifacts.edits.blocks import Action, Block
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, Outcome, Phase, Source
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.records.keys import CommandKey, FilesKey
from cli_engineer.core.records.proof import Assessment, AuditFinding, Reproduction
from cli_engineer.core.records.task import REPORT_FILES, Base
from cli_engineer.core.text import Share, clip_together, listed, one_line, size
from cli_engineer.events import ChangeAssessed, ChangeFound
from cli_engineer.proof.assessment import assess_change
from cli_engineer.proof.bases import change_to_audit
from cli_engineer.proof.change import ChangeSet, Edit
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.runner import CheckRunner, last_message
from cli_engineer.proof.receipt import verdict_and_receipt
from cli_engineer.stages.audit.report import EVIDENCE_HEADING, Citations, entries_in
from cli_engineer.stages.commands import CommandRunner
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.context.excerpts import Excerpt
from cli_engineer.workspace.paths import is_machine_made
from cli_engineer.workspace.syntax import definitions
from cli_engineer.workspace.textfile import bare_lines

_FAILING_OUTPUT = Share(1, 12, at_most=3000)
_USES = Share(1, 10, at_most=5000)
_MOST_FILES_NAMED = 40
_COMMANDS_MUST_FAIL = "A command has to fail, to show the fault. Correct it, or drop it or the finding."

_CONTEXT = 15
_LONGEST_LINE = 2000
_MOST_NAMES = 20
_MOST_USES = 8


@dataclass
class OneChange:
    """The Subject that is the working tree's difference from `base`. Every command runs in a scratch copy."""

    base: Base
    artifacts: ArtifactManager
    commands: CommandRunner
    settings: Settings
    is_about_security: bool
    _has_asked_for_better_commands: bool = False
    """It asks once, as the other findings are worth more than one that is not reproduced."""

    @cached_property
    def assessment(self) -> Assessment:
        """It is on record under the change's own bytes, so a resume repeats it only if they differ."""
        read_at = time.time()
        span = self._span

        def assess() -> ChangeAssessed:
            span.emit(ChangeFound(files=tuple(self._change.new_files), base=self.base.name, commit=self.base.commit))
            with ExitStack() as cleanup:
                check_executor = self._check_executor(span, cleanup)
                assessment = assess_change(check_executor, self.base.name, read_at, False, self.settings)
            return ChangeAssessed(assessment=assessment.but(is_about_security=self.is_about_security))

        return span.once(ChangeAssessed, assess).assessment

    def paths(self) -> list[str]:
        return list(self._diffs)

    def size_of(self, path: str) -> int:
        return size(self._diffs[path])

    def sections(self, paths: Sequence[str]) -> list[Section]:
        changed = [path for path in dict.fromkeys(paths) if path in self._diffs]
        edits = [edit for edit in self._change.edits if edit.path in changed]
        outputs = [standing(result) for result in self.assessment.proof.failing]
        return [
            Section("How to report on a change", prompts.render("audit_of_a_change")),
            Section("What the checks and the probes found", self._receipt, Priority.EVIDENCE),
            passages("Checks that fail", outputs, Priority.EVIDENCE, _FAILING_OUTPUT),
            whole_files(self.artifacts.workspace, [path for path in paths if path in REPORT_FILES.values()]),
            Section(
                "Code that uses what changed", _uses_of_what_changed(edits, self._change), Priority.EVIDENCE, _USES
            ),
            Section(
                f"The change since {self.base.name}",
                partial(self._shown, changed) if changed else "",
                Priority.BACKGROUND,
            ),
        ]

    def command_tool(self) -> AbstractContextManager[Tool | None]:
        return self.commands.in_a_copy()

    def with_evidence(self, report: Block) -> Block:
        if report.action is not Action.WRITE:
            return replace(report, flaw="Send the whole report again, without the sections that were added to it.")
        findings = self.findings_in(report.body)
        misses = [found for found in findings if found.reproduction and not found.reproduction.fails]
        if misses and not self._has_asked_for_better_commands:
            self._has_asked_for_better_commands = True
            return replace(report, flaw=" ".join([*map(_standing_of, misses), _COMMANDS_MUST_FAIL]))
        lines = "\n".join([self._receipt, *([""] if findings else []), *map(_standing_of, findings)]).splitlines()
        indented = "".join(f"    {line}".rstrip() + "\n" for line in lines)
        return replace(report, body=f"{report.body}{EVIDENCE_HEADING}\n{indented}")

    def findings_in(self, report: str) -> list[AuditFinding]:
        """Each with what came of its command, if it has one."""
        findings = []
        for entry in entries_in(report, Citations(self.artifacts.workspace, likely=frozenset(self._diffs))):
            reproduction = self._reproduce(entry.command, entry.finding) if entry.command else None
            findings.append(entry.finding.but(reproduction=reproduction))
        return findings

    def _reproduce(self, command: str, finding: AuditFinding) -> Reproduction:
        place = f"{finding.path}:{finding.line}"
        check = Check(command=command, source=Source.MODEL, title=f"the command for {place}")
        timeout = self.settings.command_timeout
        with ExitStack() as cleanup:
            span = self._span.child("finding", self.artifacts.bus.hash_of(CommandKey(command=command)))
            check_executor = self._check_executor(span, cleanup)
            now = check_executor.trial(check, Phase.REPRODUCTION, {}, timeout)
            fails = now.outcome in (Outcome.FAILED, Outcome.TIMED_OUT)
            reproduction = Reproduction(
                command=command, last_message=last_message(now.output) or now.outcome.words, fails=fails
            )
            if not fails:
                return reproduction
            before = check_executor.trial(check, Phase.REPRODUCTION_BEFORE, self._change.old_files, timeout)
        return reproduction.but(reproduced=before.outcome is Outcome.PASSED)

    @cached_property
    def _change(self) -> ChangeSet:
        return change_to_audit(self.base, self.artifacts.workspace, self.artifacts.store)

    @cached_property
    def _span(self) -> Span:
        bus = self.artifacts.bus
        return bus.span().child("change", bus.hash_of(FilesKey(files=self._change.new_files)))

    @cached_property
    def _diffs(self) -> dict[str, str]:
        edits = [edit for edit in self._change.edits if not is_machine_made(edit.path)]
        return {edit.path: _numbered_diff(edit, self._change) for edit in edits}

    @property
    def _receipt(self) -> str:
        proof = self.assessment.proof
        files = one_line(listed(proof.files, _MOST_FILES_NAMED), 3000)
        return f"Changed since {self.base.name}: {files}\n{verdict_and_receipt(proof)}"

    def _check_executor(self, span: Span, cleanup: ExitStack) -> CheckExecutor:
        runner = CheckRunner(self.commands.shell, self.settings.check_timeout)
        preparation = self.commands.preparer.for_another_change(span, self._change)
        return CheckExecutor(span, self._change, runner, cleanup, preparation=preparation)

    def _shown(self, paths: Sequence[str], budget: int) -> Excerpt:
        """A file counts as read if none of its diff had to be left out."""
        texts = clip_together([self._diffs[path] for path in paths], budget)
        whole = [path for path, text in zip(paths, texts, strict=True) if text == self._diffs[path]]
        return Excerpt("\n".join(texts), tuple(FileRead(path=path, sha256="diff") for path in whole))


def _standing_of(finding: AuditFinding) -> str:
    return f"{finding.path}:{finding.line}: {finding.reproduction or 'No command was given.'}"


def _numbered_diff(edit: Edit, change: ChangeSet) -> str:
    """The numbers are those of the new text, which is what a finding has to cite."""
    old = bare_lines(change.store.text(edit.change.before) or "")
    new = bare_lines(change.store.text(edit.change.after) or "")
    hunks = []
    for group in LineMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        lines = []
        for operation, old_start, old_end, new_start, new_end in group:
            if operation != "equal":
                lines += [f"|-{text[:_LONGEST_LINE]}" for text in old[old_start:old_end]]
            mark = " " if operation == "equal" else "+"
            lines += [f"{index + 1}|{mark}{new[index][:_LONGEST_LINE]}" for index in range(new_start, new_end)]
        hunks.append("\n".join(lines))
    status = "changed" if edit.change.after else "deleted"
    if edit.is_new:
        status = "new"
    body = "\n...\n".join(hunks) or "(no line of text changed)"
    return f'<diff path="{edit.path}" status="{status}">\n{body}\n</diff>'


def _uses_of_what_changed(edits: Sequence[Edit], change: ChangeSet) -> str:
    """The lines elsewhere that name a function or a type that was changed or removed."""
    names = list(dict.fromkeys(name for edit in edits if edit.changes_code for name in _changed_names(edit)))
    if not names:
        return ""
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, names[:_MOST_NAMES]))})\b")
    changed_lines = {edit.path: set(edit.changed_lines) for edit in change.edits}
    uses = defaultdict(list)
    for path in sorted(filter(is_source_code, change.listing), key=change.is_test):
        text = change.workspace.text(path)
        for number, line in enumerate(bare_lines(text) if pattern.search(text) else [], 1):
            if (found := pattern.search(line)) and number not in changed_lines.get(path, ()):
                uses[found[1]].append(f"{path}:{number}: {one_line(line, 160)}")

    shown = []
    for name, places in uses.items():
        shown += places[:_MOST_USES]
        if len(places) > _MOST_USES:
            shown.append(f"[{len(places) - _MOST_USES} more lines name {name}]")
    return "\n".join(shown)


def _changed_names(edit: Edit) -> Iterator[str]:
    """A new one has no users but those in the diff, and a name such as `__init__` would find any class."""
    old_names = dict.fromkeys(found.name for found in definitions(edit.path, edit.old.text))
    present = definitions(edit.path, edit.new.text)
    yield from (name for name in old_names if name not in {found.name for found in present})
    for line in edit.changed_lines:
        above = [found.name for found in present if found.line <= line and not found.name.startswith("__")]
        if above and above[-1] in old_names:
            yield above[-1]
