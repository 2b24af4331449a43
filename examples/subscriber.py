"""Follow a run through its events."""

import cli_engineer
from cli_engineer import events


def follow(event: events.Event) -> None:
    match event:
        case events.ArtifactCreated():
            print("new file:", event.path)
        case events.ApiCallCompleted():
            print(event.role, "used", event.usage.total_tokens, "tokens")
        case events.CheckCompleted():
            print(event.result.check, event.result.outcome)


print(cli_engineer.run("build a Python function is_prime(n), with tests", on_event=follow).summary)
