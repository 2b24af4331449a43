"""A step's commands, which run in the workspace itself."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from cli_engineer.agent.tools.calls import INTERRUPTED
from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput
from cli_engineer.artifacts.tracking.watcher import Watcher
from cli_engineer.core.records.files import Origin
from cli_engineer.events import SnapshotTaken
from cli_engineer.proof.command_kinds import only_runs_tests
from cli_engineer.stages.commands.runner import Command, CommandRunner, command_tool
from cli_engineer.stages.executor.assignment import Assignment


@dataclass(frozen=True)
class StepCommands:
    """Runs the commands of steps one at a time, and records what each changes as its step's work."""

    runner: CommandRunner
    watcher: Watcher

    @contextmanager
    def tool_for(self, assignment: Assignment) -> Iterator[Tool]:
        with self.runner_for(assignment) as run:
            yield command_tool(run)

    @contextmanager
    def runner_for(self, assignment: Assignment) -> Iterator[Callable[[CallContext, Command], ToolOutput]]:
        """What the step has put in the background ends with the block."""
        processes = ExitStack()
        watches = ExitStack()
        session = self.runner.session_in_place(processes)
        unclaimed = replace(assignment.author, origin=Origin.CHECK)
        has_background_work = False

        def run(call: CallContext, command: Command) -> ToolOutput:
            nonlocal has_background_work
            if call.span.recorded(SnapshotTaken):
                return ToolOutput(INTERRUPTED)
            # People go on working while a suite or a server runs, so what changes meanwhile may be theirs.
            author = unclaimed if only_runs_tests(command.line) else assignment.author
            with assignment.locks.command(assignment.step):
                if command.background and not has_background_work:
                    has_background_work = True
                    watches.enter_context(self.watcher.watching(call.span.child("background"), unclaimed))
                with self.watcher.watching(call.span, author):
                    return self.runner.run(session, call, command)

        try:
            yield run
        finally:
            processes.close()
            if has_background_work:
                with assignment.locks.command(assignment.step):
                    watches.close()
