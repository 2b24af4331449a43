"""For `doctor`: how far a project is from a verdict, as its files tell. Nothing is run or installed."""

import shlex
from contextlib import ExitStack

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.config.settings import Settings
from cli_engineer.core.records.base import Record
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.checks.discovery import project_checks
from cli_engineer.proof.prepare import recipes
from cli_engineer.proof.prepare.job import Job
from cli_engineer.proof.prepare.preparer import Preparer
from cli_engineer.toolchains.preparing import Prepared
from cli_engineer.workspace.commands.approvals import remembered_leave
from cli_engineer.workspace.commands.ports import MentionedService, mentioned_services, service_option
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import temporary_folder
from cli_engineer.workspace.files import Workspace


class Readiness(Record):
    """What a project's tests are, what they have, and what they lack."""

    folder: str
    suites: tuple[str, ...]
    environments: tuple[str, ...]
    """In sentences."""
    missing: tuple[str, ...]
    services: tuple[MentionedService, ...]
    command: str
    """The one that would give a verdict."""


def readiness_of(workspace: Workspace, settings: Settings, given: list[str]) -> Readiness:
    """`given` has the options that the user has typed, and would have to type again."""
    with temporary_folder() as temp, ExitStack() as cleanup:
        shell = Shell(workspace, settings, temp)
        preparer = Preparer(shell, settings, cleanup, only_reuses=True)
        as_it_is = ChangeSet([], workspace, VersionStore(workspace, temp / "objects"))
        found = [(job, preparer.in_the_cache(job)) for job in preparer.jobs(as_it_is) if job.matters]
        environments = [_in_words(job, prepared) for job, prepared in found]

    environments += [job.needs.misfit for job, _ in found if job.needs.misfit]
    if preparer.recipe:
        environments.append(recipes.in_words(workspace.origin, preparer.recipe))
    if leave := remembered_leave(workspace.origin):
        environments.append(f"You have allowed installs here. Delete {leave} to take that back.")
    suites = settings.check or tuple(check.command for check in project_checks(workspace))
    missing = tuple(name for job, prepared in found if not prepared for name in job.needs.missing)
    services = mentioned_services(workspace)

    provided = (*settings.services_by_port, *settings.allow_port)
    words = ["cli-engineer verify", *map(shlex.quote, given)]
    words += ["--install"] if missing and not shell.installs_unasked else []
    words += [service_option(service.port) for service in services if service.port not in provided]
    words += [] if suites else ["--check COMMAND"]
    return Readiness(
        folder=str(workspace.root),
        suites=suites,
        environments=tuple(environments),
        missing=missing,
        services=services,
        command=" ".join(words),
    )


def _in_words(job: Job, prepared: Prepared | None) -> str:
    needs = job.needs
    name = " and ".join(job.names)
    if needs.hindrance:
        return f"{name}: {needs.hindrance}"
    if prepared and (needs.missing or needs.would_gain):
        return f"{name}: installed already, in {prepared.folder}."
    if not needs.missing:
        return f"{name}: {'your own environment' if needs.has_an_environment else 'this machine'} has what it needs."
    commands = ", ".join(f"`{step.typed}`" for step in needs.steps)
    return f"{name}: to be installed outside the project, with {commands}."
