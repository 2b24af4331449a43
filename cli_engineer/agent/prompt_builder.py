"""The one prompt builder. What never changes comes first, so that providers' prefix caches hit."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from cli_engineer.agent import prompts
from cli_engineer.artifacts.diffs import readable
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.files import Sight
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import clip, clip_together, listed, one_line, size
from cli_engineer.errors import Refusal
from cli_engineer.events import ConversationOpened
from cli_engineer.workspace.conventions import conventions
from cli_engineer.workspace.excerpts import excerpt

_STUCK = "This exact state was reached before. Take a different approach now, or the run stops."
_LEAST_SHOWN = 1500  # bytes; a smaller piece of a file only misleads


class Briefing:
    def __init__(self, task: Task, artifacts: ArtifactManager, network: bool = False) -> None:
        self._task, self._artifacts, self.workspace = task, artifacts, artifacts.workspace
        self._network = network

    @cached_property
    def _conventions(self) -> str:
        return conventions(self.workspace) if self._task.workspace else ""

    def compose(
        self,
        context: IterationContext,
        room: int,
        *,
        system: str,
        closing: str,
        plan: Plan | None = None,
        results: Sequence[StepResult] = (),
        material: Mapping[str, str] | None = None,
        files: Sequence[str] = (),
        terse: bool = False,
        in_hindsight: bool = False,
    ) -> ConversationOpened:
        """The request, the plan and the open issues stay word for word; the rest shares what is left of `room`.

        `terse` is for small models, which pay for every token and are led astray by what they cannot use.
        `in_hindsight` is for when the iteration's work is done, and the old failures may no longer hold.
        """
        task = self._task
        sections = {
            "Request": task.description,
            "Project": clip(self._conventions, room // 6) if terse else self._project(room),
            "Earlier conversation": clip(task.history, room // 6),
            **({} if terse else self._standing(context, room, in_hindsight)),
            "Plan": _outline(plan, results) if plan else "",
            **(material or {}),
        }
        head = "\n\n".join(f"# {title}\n{text}" for title, text in sections.items() if text)
        shown, sights = self._files(files, room - size(head) - size(closing))
        prompt = "\n\n".join(filter(None, [head, shown, closing]))
        return ConversationOpened(system=system, prompt=prompt, sights=tuple(sights))

    def _project(self, room: int) -> str:
        task = self._task
        place = f"{self.workspace.root.name}, an existing project." if task.workspace else "A new project."
        limit = f"Only {task.write_limit} may be written." if task.write_limit else ""
        lines = [f"{place} Paths are relative to its root.", prompts.render(f"kinds/{task.kind}"), limit]
        lines.append("Commands may use the network and install packages." * self._network)
        return "\n".join(filter(None, [*lines, clip(self._conventions, room // 5)]))

    def _standing(self, context: IterationContext, room: int, in_hindsight: bool) -> dict[str, str]:
        previous, changed = context.previous, list(self._artifacts.state)
        issues = "\n".join(f"- {clip(str(issue), 2000)}" for issue in previous.issues) if previous else ""
        progress = {
            f"Iteration {context.number} of {context.limit}": f"Changed so far: {listed(changed, 50) or 'nothing'}."
        }
        if in_hindsight:
            return {**progress, "Earlier issues, which this iteration set out to mend": issues}
        return {
            **progress,
            "Open issues": issues,
            "Failing output": failing_output(context, min(room // 4, 12_000)),
            "Warning": _STUCK * bool(context.repeats),
        }

    def edits_so_far(self, room: int) -> str:
        """As diffs, since the place that matters may lie beyond the part of a long file that fits."""
        edited = [change for change in self._artifacts.changes if change.before and change.after]
        return "\n".join(clip_together([readable(change, self._artifacts, context=8) for change in edited], room))

    def _files(self, names: Sequence[str], room: int) -> tuple[str, list[Sight]]:
        shown, sights, left_out = [], [], []
        for name in dict.fromkeys(names):
            try:
                if not (self.workspace.root / self.workspace.locate(name)).is_file():
                    continue
                if room < _LEAST_SHOWN and size(self.workspace.text(name)) > room:
                    left_out.append(name)
                    continue
                # One long file does not crowd out all that follow it.
                own = room if self._task.report or name == names[-1] else max(room * 2 // 3, min(room, _LEAST_SHOWN))
                part = excerpt(self.workspace, name, own, numbered=bool(self._task.report))
                text, sight = part.text, part.sight
                sights.append(sight)
            except Refusal as refusal:
                text = f"[{refusal}]"
            shown.append(text)
            room -= size(text)
        if left_out:
            shown.append(f"[No room here for {listed(left_out, 30)}. Use read_file.]")
        return "\n".join(["# Files", *shown]) if shown else "", sights


def failing_output(context: IterationContext, room: int) -> str:
    failing = [result for result in context.previous.evidence.checks if result.blocks] if context.previous else []
    return "\n".join(clip_together([f"$ {result.check}\n{result.output.strip()}" for result in failing], room))


def _outline(plan: Plan, results: Sequence[StepResult]) -> str:
    states = {result.step.id: result.state.value for result in results}
    lines = [
        f"{step.id}. [{states.get(step.id, 'to do')}] {step.description}"
        + (f" ({listed(step.files)})" if step.files else "")
        for step in plan.steps
    ]
    return "\n".join([*lines, *(f"Check: {one_line(check, 300)}" for check in plan.checks)])
