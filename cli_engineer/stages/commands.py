"""The `run_command` tool. A step's commands run in the workspace, and the planner's and the reviewer's in a copy."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput, tool
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.secrets import is_secret_file
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.core.text import Share, clip, counted, joined, size
from cli_engineer.errors import Refusal
from cli_engineer.proof.checks.discovery import runs_a_suite
from cli_engineer.proof.checks.runner import without_noise
from cli_engineer.proof.prepare.during_a_run import RunPreparer
from cli_engineer.toolchains.registry import installs_into_the_project
from cli_engineer.workspace.commands.approvals import without_mere_text
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.scratch import scratch_place
from cli_engineer.workspace.commands.session import Session
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.context.excerpts import OpenFile
from cli_engineer.workspace.copies import Purpose
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.survey import Stamp, walk

_LONGEST_OUTPUT = 20_000
_AROUND_THE_OUTPUT = 200
_FILE_NAME = re.compile(r"[\w./@-]+")

_TRIAL_INSTALL = "[The checks have only the packages that the project's own files declare]"

_START = Share(1, 5)
_END = Share(2, 5)
_TROUBLE = Share(1, 4)
_TELLS_OF_TROUBLE = re.compile(r"error|fail|panic|exception|fatal|not ok", re.IGNORECASE)
_LONGEST_LINE = 500


@dataclass(frozen=True)
class Command:
    """The arguments of one call."""

    line: str
    cwd: str
    background: bool
    network: bool


def command_tool(run: Callable[[CallContext, Command], ToolOutput]) -> Tool:
    """`run` has to see for itself how far an earlier process got."""

    def run_command(
        call: CallContext, command: str, cwd: str = ".", background: bool = False, network: bool = False
    ) -> ToolOutput:
        """Run a shell command in a sandbox, with no stdin and a time limit. A `background` one, such as a server,
        runs until the step ends. `network` asks the user for it."""
        return run(call, Command(command, cwd, background, network))

    return tool(run_command, safe_to_repeat=True)


@dataclass(frozen=True)
class CommandRunner:
    """Serves every stage of a run."""

    shell: Shell
    workspace: Workspace
    timeout: float
    preparer: RunPreparer

    def session_in_place(self, cleanup: ExitStack) -> Session:
        return Session(self.shell, Place(self.workspace.root), cleanup)

    @contextmanager
    def in_a_copy(self) -> Iterator[Tool]:
        """A tool whose commands leave no trace. The copy is made at its first call."""
        with ExitStack() as cleanup:

            @cache
            def session() -> Session:
                _, place = scratch_place(self.workspace, self.shell, cleanup)
                return Session(self.shell, place, cleanup)

            def run(call: CallContext, command: Command) -> ToolOutput:
                setback = self.preparer.refresh(call.span)
                return self.run(session(), call, command, setback)

            yield command_tool(run)

    def run(self, session: Session, call: CallContext, command: Command, setback: str) -> ToolOutput:
        """`setback` says why the project's packages could not be installed, if that is news."""
        if command.background or not installs_into_the_project(without_mere_text(command.line)):
            return self._run(session, call, command, setback)
        with ExitStack() as cleanup:
            return self._install(session.place.root, call, command, cleanup)

    def _install(self, root: Path, call: CallContext, command: Command, cleanup: ExitStack) -> ToolOutput:
        """It runs in a copy, so that the user's packages stay as they are. The files that it edits are brought back."""
        tree, place = scratch_place(self.workspace, self.shell, cleanup, purpose=Purpose.BARE)
        before = {path: Stamp.of(tree.root, path) for path in walk(tree.root)}
        output = self._run(Session(self.shell, place, cleanup), call, command, _TRIAL_INSTALL)
        for path in walk(tree.root):
            file = tree.root / path
            is_written = Stamp.of(tree.root, path) != before.get(path) and file.resolve() == file
            if is_written and not is_secret_file(path) and (root / path).resolve() == root / path:
                write_atomically(root / path, file.read_bytes(), stat.S_IMODE(file.stat().st_mode))
        return output

    def _run(self, session: Session, call: CallContext, command: Command, note: str) -> ToolOutput:
        folder = self._folder(session, command.cwd)
        launch = session.prepare(call.span, command.line, folder, command.network)
        log = self.shell.temp / f"output-{digest(call.span.id.encode())[:6]}.log"
        if command.background:
            finished = session.start(call.span, launch, log)
            ending = f"still running, with its output going to $TMPDIR/{log.name}"
        else:
            finished = session.run(call.span, launch, self.timeout)
            ending = f"stopped after {self.timeout:g} s"
        if finished.code is not None:
            ending = f"exit code {finished.code}"

        output = finished.output.replace(str(session.place.root), str(self.workspace.root)).rstrip()  # not the copy's
        shown = without_noise(output) if runs_a_suite(command.line) else output
        budget = min(call.budget - _AROUND_THE_OUTPUT, _LONGEST_OUTPUT)
        if size(shown) > budget and not command.background:
            write_atomically(log, finished.output.encode(errors="replace"), durably=False)
            ending += f"; all the output is in $TMPDIR/{log.name}, for grep or sed"
        text = joined([abridged(shown, budget), f"[{ending}]", note])
        return ToolOutput(text, tuple(self._files_printed(command.line, folder, text)))

    def _files_printed(self, line: str, folder: str, output: str) -> Iterator[FileRead]:
        """A file that a command has shown whole, as `cat` does, need not be shown again."""
        for word in sorted(set(_FILE_NAME.findall(line))):
            name = os.path.join(folder, word)
            text = self.workspace.text(name).rstrip()
            if text and text in output:
                file = OpenFile(self.workspace, name)
                total = len(file.lines)
                yield FileRead(path=file.name, sha256=file.sha256, first=1, last=total, total=total)

    def _folder(self, session: Session, cwd: str) -> str:
        folder = self.workspace.locate(cwd or ".")
        if not (session.place.root / folder).is_dir():
            raise Refusal(f"Not run: there is no folder {cwd}. Leave `cwd` out for the top one.")
        return "" if folder == "." else folder


def abridged(output: str, budget: int) -> str:
    """Cuts a command's long output to what matters: its start, its end, and the lines between that tell of trouble."""
    if size(output) <= budget:
        return output
    lines = [clip(line, _LONGEST_LINE) for line in output.split("\n")]
    rows = range(len(lines))
    trouble = [row for row in rows if _TELLS_OF_TROUBLE.search(lines[row])]
    kept: set[int] = set()
    for candidates, share in ((rows, _START), (rows[::-1], _END), (trouble, _TROUBLE)):
        left = share.of(budget)
        for row in (row for row in candidates if row not in kept):
            left -= size(lines[row]) + 1
            if left < 0:
                break
            kept.add(row)

    shown = []
    previous = -1
    for row in sorted(kept):
        if row > previous + 1:
            shown.append(f"[... {counted(row - previous - 1, 'line')} ...]")
        shown.append(lines[row])
        previous = row
    return clip("\n".join(shown), budget)
