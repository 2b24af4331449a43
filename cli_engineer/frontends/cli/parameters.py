"""The arguments and options that several commands declare as their own."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Request = Annotated[str | None, Argument(help="What to do, in quotes; - reads standard input.", show_default=False)]
Run = Annotated[
    str | None, Argument(help="A run's name or a unique part of it (default: the latest).", show_default=False)
]
Workspace = Annotated[Path | None, Option("--workspace", "-w", metavar="DIR", help="The project's folder.")]
HookTimeout = Annotated[int, Option(min=1, max=86_400, metavar="S", help="Seconds after which the hook gives up.")]
USUAL_HOOK_TIMEOUT = 540  # the hosts allow 600 unless they are told otherwise
