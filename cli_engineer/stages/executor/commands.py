"""The `run_command` tool."""

from dataclasses import replace

from cli_engineer.agent.tools.calls import INTERRUPTED
from cli_engineer.agent.tools.tool import CallContext, Tool, tool
from cli_engineer.artifacts.tracking.watcher import Watcher
from cli_engineer.core.records.files import Origin
from cli_engineer.events import SnapshotTaken
from cli_engineer.proof.discovery import only_runs_tests
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.workspace.shell import Shell


class CommandRunner:
    """Runs the commands of steps, one at a time, and records what each changes as its step's work."""

    def __init__(self, shell: Shell, watcher: Watcher, timeout: float) -> None:
        self._shell = shell
        self._watcher = watcher
        self._timeout = timeout

    def tool_for(self, assignment: Assignment) -> Tool:
        def run_command(context: CallContext, command: str) -> str:
            """Run a shell command in the project's root, sandboxed: no stdin, a time limit, network only for an
            install that the user approves. Background processes end with it."""
            return self._run(assignment, context, command)

        # A crash may have come while the tool still waited for its turn, so it sees for itself how far it got.
        return tool(run_command, safe_to_repeat=True)

    def _run(self, assignment: Assignment, context: CallContext, command: str) -> str:
        if context.span.recorded(SnapshotTaken):
            return INTERRUPTED
        author = assignment.author
        if only_runs_tests(command):  # people go on working while a suite runs, whoever has started it
            author = replace(author, origin=Origin.CHECK)
        with assignment.locks.command(assignment.step), self._watcher.watching(context.span, author):
            finished = self._shell.run(context.span, command, self._timeout, may_read_secrets=False)
        ending = f"stopped after {self._timeout:g} s" if finished.code is None else f"exit code {finished.code}"
        return f"{finished.output.rstrip()}\n[{ending}]".lstrip()
