"""The arguments and options that several commands declare as their own."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cli_engineer.frontends.cli.options import Format

Request = Annotated[str | None, Argument(help="What to do, in quotes; - reads standard input.", show_default=False)]
Run = Annotated[
    str | None, Argument(help="A run's name or a unique part of it (default: the latest).", show_default=False)
]
Workspace = Annotated[
    Path | None, Option("--workspace", "-w", metavar="DIR", help="Work in this folder, which a build makes.")
]
New = Annotated[bool, Option("--new", help="Build a new project in the run's folder.")]
Images = Annotated[list[Path] | None, Option("--image", metavar="FILE", help="A picture for the model; repeatable.")]
Specifications = Annotated[
    list[Path] | None, Option("--spec", metavar="FILE", help="A specification, which joins the request; repeatable.")
]
Branch = Annotated[
    str | None, Option("--branch", metavar="NAME", help="Work in a copy of HEAD, and commit to this new branch.")
]
Confirm = Annotated[bool, Option("--confirm", help="Show each plan, to accept, edit, comment on or refuse.")]

Form = Annotated[
    Format, Option("--format", metavar="FORM", help="text, markdown, github or sarif.", show_default=False)
]
SarifFile = Annotated[Path | None, Option("--sarif", metavar="FILE", help="Also write the findings there, as SARIF.")]
HookTimeout = Annotated[int, Option(min=1, max=86_400, metavar="S", help="Seconds after which the hook gives up.")]
USUAL_HOOK_TIMEOUT = 540  # the hosts allow 600 unless they are told otherwise
