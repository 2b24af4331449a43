"""A reviewer of your own in place of the model's: no function is ready without a docstring."""

import ast

import cli_engineer
from cli_engineer import Attempt, Issue, IterationContext, ReviewResult


class DocstringReviewer:
    def review(self, context: IterationContext, attempt: Attempt) -> ReviewResult:
        issues = []
        for path in attempt.files:
            file = context.workspace / path
            if file.suffix == ".py" and file.exists():
                for node in ast.walk(ast.parse(file.read_bytes())):
                    if isinstance(node, ast.FunctionDef) and not ast.get_docstring(node):
                        location = f"{path}:{node.lineno}"
                        issues.append(Issue(description=f"{node.name} has no docstring.", location=location))
        summary = "Docstrings are missing." if issues else "Every function is documented."
        return ReviewResult(ready_to_deploy=not issues, summary=summary, issues=tuple(issues))


result = cli_engineer.run("build a function slugify(text)", reviewer=DocstringReviewer())
print(result.summary)
