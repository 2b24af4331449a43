"""The commands that install and build a new project, as its manifests imply them."""

import shlex

from cli_engineer.core.records.checks import Check, Source
from cli_engineer.toolchains.registry import gather
from cli_engineer.toolchains.toolchain import Setup
from cli_engineer.workspace.files import Workspace


def setup_of(project: Workspace) -> tuple[Setup, ...]:
    return gather(lambda toolchain: toolchain.running.setup(project))


def as_a_check(setup: Setup) -> Check:
    return Check(command=setup.command, source=Source.MANIFEST, title=setup.typed, folder=setup.folder)


def typed_at_the_root(command: str, folder: str) -> str:
    return f"(cd {shlex.quote(folder)} && {command})" if folder else command
