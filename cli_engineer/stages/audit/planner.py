"""Plans an audit without a model: the files are dealt into parts that each fit a prompt, and a last step sums up."""

from collections.abc import Sequence

from cli_engineer.agent.windows import prompt_budget
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Category, Plan, Step
from cli_engineer.core.records.task import Task
from cli_engineer.core.shares import Share
from cli_engineer.core.text import listed
from cli_engineer.stages.audit.subject import Subject
from cli_engineer.stages.kit import StageKit
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.file_kinds import is_prose, is_test
from cli_engineer.workspace.files import LARGEST_FILE
from cli_engineer.workspace.ranking import ranked

_MOST_PARTS = 40
_FILES_OF_A_PART = Share(2, 3)  # of a step's prompt
_USUALLY_FILLED = Share(3, 4)  # of a part, since files do not pack perfectly
_HEADING_SIZE = 100


class AuditPlanner:
    """The Planner of `review` and `security`."""

    def __init__(self, kit: StageKit, subject: Subject, report: str) -> None:
        """`report` is the path of the file to write."""
        self._kit = kit
        self._subject = subject
        self._report = report

    def plan(self, context: IterationContext) -> Plan:
        report = self._report
        if context.previous and report in context.previous.files:
            return Plan(steps=(_step("report", f"Revise {report} to meet the open issues.", [report]),))

        parts = self._parts(context.task)
        write_the_report = f"Write {report}: a summary, then the findings by severity, each with its `path:line`."
        if len(parts) <= 1:
            files = parts[0] if parts else []
            return Plan(steps=(_step("report", write_the_report, [*files, report]),))

        readings = []
        for number, files in enumerate(parts, 1):
            examine = f"Examine {listed(files, 3)}, reading any part that is not shown, and reply with your findings."
            readings.append(_step(str(number), examine, files))
        summing_up = _step("report", write_the_report, [report], depends_on=[step.id for step in readings])
        return Plan(steps=(*readings, summing_up))

    def _parts(self, task: Task) -> list[list[str]]:
        """Source comes before tests and tests before prose, and neighbouring files stay together."""
        part_budget = _FILES_OF_A_PART.of(prompt_budget(self._kit.agent.window(Role.EXECUTOR)))
        sizes = self._files_that_can_be_read(task, part_budget)
        parts: list[list[str]] = []
        filled = 0
        for path in sorted(sizes, key=lambda path: (is_prose(path), is_test(path), not is_source_code(path), path)):
            if not parts or filled + sizes[path] > part_budget:
                parts.append([])
                filled = 0
            parts[-1].append(path)
            filled += sizes[path]
        return parts[:_MOST_PARTS]

    def _files_that_can_be_read(self, task: Task, part_budget: int) -> dict[str, int]:
        """Each with the bytes that it takes in a prompt. If not all fit, the most relevant code is chosen."""
        workspace = self._kit.workspace
        by_relevance = ranked(workspace, self._subject.paths(), task.description)
        left = _USUALLY_FILLED.of(part_budget * _MOST_PARTS)
        sizes = {}
        for path in sorted(by_relevance, key=is_prose):
            size = self._subject.size_of(path) + _HEADING_SIZE
            size_shown = min(size, part_budget)
            if size < LARGEST_FILE and size_shown <= left:
                sizes[path] = size
                left -= size_shown
        return sizes


def _step(step_id: str, description: str, files: Sequence[str], depends_on: Sequence[str] = ()) -> Step:
    return Step(
        id=step_id,
        category=Category.REVIEW,
        description=description,
        why="It was asked for.",
        files=tuple(files),
        depends_on=tuple(depends_on),
    )
