"""One step: a conversation in which blocks land and commands run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cli_engineer.agent import prompts
from cli_engineer.agent.context import output_room
from cli_engineer.agent.prompt_builder import Briefing
from cli_engineer.agent.tools.tool import Tool, Use, tool
from cli_engineer.agent.turns import INTERRUPTED, Conversations, GaveUp, Reaction, Script
from cli_engineer.artifacts import blocks
from cli_engineer.artifacts.blocks import Block
from cli_engineer.artifacts.files_seen import Sights
from cli_engineer.artifacts.manager import ArtifactManager, Author
from cli_engineer.artifacts.validation import Vetting
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Reply, Role
from cli_engineer.core.records.plan import Category, Plan, Step, StepResult, StepState
from cli_engineer.core.text import clip_together, fingerprint, listed, one_line
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked, ConversationOpened, FeedbackGiven, StepStarted
from cli_engineer.stages.audit import planner as survey
from cli_engineer.stages.executor.locks import Traffic
from cli_engineer.workspace.shell import Shell

_NO_CHANGE = re.compile(
    r"\bno (?!further|other|more|additional)(\w+ )?changes? (is |are |was |were )?(needed|necessary|required)",
    re.IGNORECASE,
)
_NOTHING_WRITTEN = "Nothing was written. Send the files in <artifact> blocks, or say NO CHANGE NEEDED and why."
_CUT_SHORT = "Your reply hit the output limit. Go on from the first unfinished block, in smaller pieces."


@dataclass(frozen=True)
class Workbench:
    """What every step works with."""

    conversations: Conversations
    briefing: Briefing
    artifacts: ArtifactManager
    watcher: Watcher
    shell: Shell
    tools: Sequence[Tool] = ()
    command_timeout: float = 120


@dataclass(frozen=True)
class Assignment:
    context: IterationContext
    plan: Plan
    step: Step
    results: dict[str, StepResult]
    """Of the steps that were finished when this one started."""
    traffic: Traffic

    @property
    def inputs(self) -> list[StepResult]:
        return [self.results[name] for name in self.step.depends_on]


class StepWork:
    def __init__(self, bench: Workbench, assignment: Assignment) -> None:
        self._bench, self._assignment = bench, assignment
        self._task, self._step = assignment.context.task, assignment.step
        self._author = Author(self._step.id, assignment.context.number)
        self._sights = Sights()
        self._closing = ""
        self._landed: dict[str, object] = {}
        self._refused: dict[str, str] = {}
        self._used_tools = False

    def perform(self, span: Span) -> StepResult:
        span.emit_once(StepStarted(step=self._step))
        try:
            self._converse(span)
            unmet = not self._refused.keys().isdisjoint(self._step.files) and not _NO_CHANGE.search(self._closing)
            state = StepState.FAILED if unmet and not self._task.write_limit else StepState.DONE
            text = self._closing
        except GaveUp as error:
            state, text = StepState.FAILED, one_line(str(error), 600)
        refused = [one_line(f"{path} was not written. {reason}", 300) for path, reason in self._refused.items()]
        files = sorted({*self._bench.artifacts.written_by(self._author), *self._landed})
        return StepResult(
            step=self._step,
            state=state,
            text=text,
            files=tuple(files),
            refused=tuple(refused),
            read=tuple(sorted(self._sights.ever_whole)),
        )

    def _converse(self, span: Span) -> None:
        commands = [] if self._task.write_limit else [tool(self.run_command, safe_to_repeat=True)]
        subject = f"{self._task.description}\nThe current step: {self._step.description}"
        script = Script(
            Role.EXECUTOR, subject, self._opening, self._react, [*self._bench.tools, *commands], sights=self._sights
        )
        self._bench.conversations.hold(span, script)

    def _opening(self, room: int) -> ConversationOpened:
        step, assignment = self._step, self._assignment
        findings = clip_together(
            [f"Step {r.step.id}: {r.text}" for r in assignment.inputs if r.text],
            room * 2 // 3 if self._task.report else room // 3,
        )
        inherited = [] if self._task.report else [path for r in assignment.inputs for path in (*r.files, *r.step.files)]
        guidance = prompts.render(f"steps/{step.category}")
        return self._bench.briefing.compose(
            assignment.context,
            room,
            system=prompts.render("executor"),
            plan=None if self._task.report else assignment.plan,
            results=list(assignment.results.values()),
            material={"From earlier steps": "\n".join(findings)},
            files=[*step.files, *self._landed, *inherited],
            closing=f"# Your step: {step.id}\n{guidance}\n"
            + (f"Why: {step.why}\n" if step.why else "")
            + step.description,
        )

    def _react(self, turn: Span, reply: Reply) -> Reaction:
        parsed = blocks.parse(reply.text, reply.cut_short)
        self._closing = parsed.prose or self._closing
        found = self._blocks(parsed, reply)
        self._used_tools |= bool(reply.calls)
        before, objections = (
            dict(self._landed),
            self._land(turn, found) if found or turn.recorded(BlocksChecked) else [],
        )
        if reply.cut_short:
            objections.append(_CUT_SHORT)
        elif not (objections or reply.calls or _NO_CHANGE.search(parsed.prose)) and self._owes_files(turn):
            objections.append(_NOTHING_WRITTEN)
        return Reaction("\n".join(objections), fingerprint(self._landed) if self._landed != before else "")

    def _blocks(self, parsed: blocks.Parsed, reply: Reply) -> Sequence[Block]:
        task, files = self._task, self._step.files
        if task.report:
            if task.report not in files:  # one part of a survey: whatever it writes is its findings
                self._closing = "\n".join([parsed.prose, *(block.body for block in parsed.blocks)])
                return ()
            earlier = [
                *self._assignment.results.values(),
                *(s for a in self._assignment.context.attempts for s in a.steps),
            ]
            read = {*self._sights.ever_whole, *(path for result in earlier for path in result.read)}
            return [survey.audited(block, task, self._bench.artifacts.workspace, read) for block in parsed.blocks]
        if parsed.blocks or len(files) != 1 or reply.calls or reply.cut_short or self._landed or self._step.only_reads:
            return parsed.blocks
        # A bare fence may be a mere excerpt, so it is never taken for a file that the user had.
        artifacts, code = self._bench.artifacts, blocks.only_fence(parsed.prose, files[0])
        is_ours = files[0] in artifacts.created or not artifacts.workspace.text(files[0]).strip()
        return [Block(files[0], code)] if code and is_ours else ()

    def _owes_files(self, turn: Span) -> bool:
        step = self._step
        if turn.recorded(FeedbackGiven):  # it did at the time, whatever later turns went on to write
            return True
        if self._landed or self._bench.artifacts.written_by(self._author):
            return False
        if step.category in (Category.TESTING, Category.FILE_OPERATION) and self._used_tools:
            return False  # running tests or installing packages changes no file
        if step.category in (Category.TESTING, Category.DOCUMENTATION) and not step.files:
            return False
        return self._task.report in step.files or not step.only_reads

    def _land(self, turn: Span, found: Sequence[Block]) -> list[str]:
        """Returns what the model has to be told."""
        self._assignment.traffic.begin_landing(self._step)
        checked = turn.once(BlocksChecked, lambda: self._vetting(turn).check(found))
        overtaken = self._bench.artifacts.land(turn, checked.changes, self._author)
        self._sights.add(checked.sights)
        written = {change.path: change.after for change in checked.changes if change.path not in overtaken}
        refused = {rejection.path: rejection.reason for rejection in checked.rejections}
        refused |= dict.fromkeys(overtaken, "Someone else has just changed the file. Read it again.")
        self._landed |= written
        self._refused = {path: reason for path, reason in self._refused.items() if path not in written} | refused
        told = [f"{path} was not written. {reason}" for path, reason in refused.items()]
        return [*told, f"Written, so do not send again: {listed(written, 30)}."] if told and written else told

    def _vetting(self, turn: Span) -> Vetting:
        window = self._bench.conversations.models.profile(Role.EXECUTOR).window
        return Vetting(
            self._bench.artifacts,
            self._sights,
            intent=f"{self._task.description}\n{self._step.description}",
            planned=self._step.files,
            disposable=self._disposable(),
            claim=self._claim,
            notice=turn.notice,
            room=output_room(window),
        )

    def _disposable(self) -> Sequence[str]:
        return [self._task.report] if self._task.report else []

    def _claim(self, path: str) -> None:
        if not self._task.may_write(path):
            raise Refusal(f"This task may write only {self._task.write_limit}.")
        self._assignment.traffic.claim(self._step, path)

    def run_command(self, use: Use, command: str) -> str:
        """Run a shell command in the project's root, sandboxed: no stdin, a time limit, network only for an install
        that the user approves. Background processes end with it."""
        bench = self._bench
        with self._assignment.traffic.command(self._step):
            if bench.watcher.catch_up(use.span, self._author):
                return INTERRUPTED
            with bench.watcher.watching(use.span, self._author):
                done = bench.shell.run(use.span, command, bench.command_timeout)
        ending = f"stopped after {bench.command_timeout:g} s" if done.code is None else f"exit code {done.code}"
        return f"{done.output.rstrip()}\n[{ending}]".lstrip()
