"""All three stages of your own. No model is asked, and the run still has its check, its journal and undo."""

import cli_engineer
from cli_engineer import Attempt, IterationContext, Plan, ReviewResult, Step, StepResult

TEMPLATES = {"hello.py": 'print("hello")\n', "README.md": "Run `python hello.py`.\n"}


class TemplatePlanner:
    def plan(self, context: IterationContext) -> Plan:
        return Plan(steps=tuple(Step(id=path, description=f"Write {path}.", files=(path,)) for path in TEMPLATES))


class TemplateExecutor:
    def execute(self, context: IterationContext, plan: Plan) -> list[StepResult]:
        for step in plan.steps:
            (context.workspace / step.id).write_text(TEMPLATES[step.id])
        return [StepResult(step=step, state="done", text="Written.") for step in plan.steps]


class CountingReviewer:
    def review(self, context: IterationContext, attempt: Attempt) -> ReviewResult:
        is_complete = attempt.files.keys() == TEMPLATES.keys()
        return ReviewResult(ready_to_deploy=is_complete, summary=f"It has {len(attempt.files)} files.")


result = cli_engineer.run(
    "scaffold a greeter",
    planner=TemplatePlanner(),
    executor=TemplateExecutor(),
    reviewer=CountingReviewer(),
    check="python hello.py | grep -x hello",
)
print(result.summary)
