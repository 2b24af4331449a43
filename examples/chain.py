"""A hand-written plan of two steps, in which the second works from what the first found. Prints its trace."""

import cli_engineer
from cli_engineer import Category, Plan, Step, events

BLURB = "The Kestrel 14 pairs an eight-core 3.5 GHz processor with 16 GB of memory and a 1 TB SSD, at just 1.2 kg."

plan = Plan(
    steps=(
        Step(id="extract", category=Category.ANALYSIS, description="List the technical specifications in the blurb."),
        Step(id="json", description="Write them to specs.json.", files=("specs.json",), depends_on=("extract",)),
    ),
    checks=("python -m json.tool specs.json",),
)


def trace(event: events.Event) -> None:
    if isinstance(event, events.ApiCallCompleted):
        print(f"{event.span} ({event.seconds:.1f} s)\n  {event.reply.text[:70]!r}")


result = cli_engineer.run(f"Give this product's specifications as JSON: {BLURB}", plan=plan, on_event=trace)
print((result.workspace / "specs.json").read_text() if "specs.json" in result.files else result.summary)
