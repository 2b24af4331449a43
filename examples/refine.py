"""Draft, critique, refine. The given plan drafts a naive Fibonacci; the reviewer's critique drives the next round."""

import cli_engineer
from cli_engineer import Plan, Step, events

draft = Plan(
    steps=(Step(id="draft", description="As a first draft, write fib(n) by plain recursion.", files=("fib.py",)),)
)


def critique(event: events.Event) -> None:
    if isinstance(event, events.ReviewCompleted):
        print("critique:", event.review.summary, *event.review.issues)


result = cli_engineer.run(
    "Write fib(n) in fib.py. The final version must run in linear time.",
    plan=draft,
    check=["python -c 'from fib import fib; assert fib(10) == 55'"],
    on_event=critique,
)
print(result.verdict)
for name in result.files:
    print((result.workspace / name).read_text())
