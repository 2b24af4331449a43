"""The ArtifactManager and the EventBus on their own: checked writes, a manifest and undo, with no model."""

import tempfile
from pathlib import Path

from cli_engineer import ArtifactManager, EventBus, events

CHANGES = """
<artifact filename="greet.py" action="edit">
<<<<<<< SEARCH
print("Helo")
=======
print("Hello")
>>>>>>> REPLACE
</artifact>
<artifact filename="broken.py">
def f(:
</artifact>
"""


def follow(event: events.Event) -> None:
    if isinstance(event, events.ArtifactUpdated):
        print("updated", event.path)


with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as records:
    greet = Path(project, "greet.py")
    greet.write_text('print("Helo")\n')

    bus = EventBus()
    bus.subscribe(follow)
    artifacts = ArtifactManager(project, records, bus)

    for rejection in artifacts.apply(CHANGES):
        print("refused", rejection.path)
    print(artifacts.diff())

    artifacts.undo()
    print("back to", greet.read_text(), end="")
