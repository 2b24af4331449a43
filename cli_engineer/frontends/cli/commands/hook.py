"""`verify --hook`, which another agent runs, and `hook`, which puts that into the agent's settings."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.base import explain
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.proof import Proof
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import USUAL_HOOK_TIMEOUT, VerifyOptions
from cli_engineer.frontends.stop_hook import installation
from cli_engineer.frontends.stop_hook.hook import Answer, HostEvent, StopHook
from cli_engineer.frontends.stop_hook.turn import note_the_installation
from cli_engineer.proof.receipt import verdict_and_receipt
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import repository_top

_CHECKS_WITHIN_THE_LIMIT = 4
"""A suite that never ends is run before and after the change, and there must be time left for the nearest tests."""


def answer_the_host(options: VerifyOptions, project: Path, refactor: bool, seconds: int) -> None:
    """Whatever goes wrong here, the agent is let through. `project` is relative to the repository's top."""
    try:
        with _interrupted_after(seconds):
            answer = _answer(options, project, refactor, seconds)
    except KeyboardInterrupt:
        answer = Answer(f"judged nothing, as it was stopped or ran out of its {seconds} s. Run `cli-engineer verify`.")
    except ValidationError as error:
        answer = Answer(f"could not read the agent's event: {explain(error)}")
    except Exception as error:
        answer = Answer(f"could not judge this turn: {error}")
    terminal.say_json(answer.as_json())


def _answer(options: VerifyOptions, project: Path, refactor: bool, seconds: int) -> Answer:
    if sys.stdin.isatty():
        raise UsageError("--hook reads an agent's event on standard input. `cli-engineer hook install` sets that up.")
    event = HostEvent.model_validate_json(sys.stdin.buffer.read())
    if options.config and options.config.exists():  # any other is looked for in the project
        options = replace(options, config=options.config.resolve())
    prove = partial(_prove, options, refactor, seconds)
    return StopHook(event.but(cwd=event.cwd.absolute()), project, prove).answer()


def _prove(
    options: VerifyOptions, refactor: bool, seconds: int, root: Path, store: VersionStore, changes: tuple[Change, ...]
) -> Proof:
    from cli_engineer.frontends.verifying import assess
    from cli_engineer.proof.bases import Found
    from cli_engineer.proof.change import ChangeSet

    def find_change(workspace: Workspace, _: VersionStore) -> Found:
        return Found(ChangeSet(changes, workspace, store), "the start of the turn")

    with chdir(root):  # where the project's config.toml is
        configuration = options.configuration()
        if "check_timeout" not in configuration.origins:
            configuration = configuration.with_settings(check_timeout=seconds / _CHECKS_WITHIN_THE_LIMIT)
        proof = assess(root, find_change, refactor, configuration, on_event=None).proof
    terminal.tell(verdict_and_receipt(proof))
    return proof


@contextmanager
def _interrupted_after(seconds: int) -> Iterator[None]:
    """As if by Ctrl-C, so that commands are ended and the scratch copy is removed."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def install_hook(options: VerifyOptions, agent: str, everywhere: bool, seconds: int) -> None:
    configuration = options.configuration()  # a wrong setting is reported now, and not after every turn
    host = installation.HOSTS[agent]
    file = host.settings_file(None if everywhere else _project())
    flags = options.as_words()
    if seconds != USUAL_HOOK_TIMEOUT:
        flags.append(f"--hook-timeout={seconds}")
    has_checks_of_its_own = configuration.settings.check and (
        options.check or options.config or Path("config.toml").is_file()
    )
    if has_checks_of_its_own and not everywhere and (here := Path.cwd().relative_to(_project())).parts:
        flags.append(f"--workspace={here}")  # the checks are written for this folder
    installation.install(file, flags, seconds)
    note_the_installation()
    lines = [f"{host.name} now has to prove each change before it stops. The hook is in {file}.", host.next_step]
    if flags:
        lines.append(f"It runs with {shlex.join(flags)}.")
    if not everywhere:
        lines.append("It names a path on this machine, so keep the file out of your commits.")
    _report(options, file, installed=True, text="\n".join(lines))


def remove_hook(options: VerifyOptions, agent: str, everywhere: bool) -> None:
    file = installation.HOSTS[agent].settings_file(None if everywhere else _project())
    text = f"Removed the hook from {file}." if installation.remove(file) else f"The hook is not in {file}."
    _report(options, file, installed=False, text=text)


def _project() -> Path:
    top = repository_top(Path.cwd())
    if top is None:
        raise UsageError("This is not a git repository. Run it inside one, or add --user for all your projects.")
    return top


def _report(options: VerifyOptions, file: Path, installed: bool, text: str) -> None:
    if options.json:
        terminal.say_json({"file": file, "installed": installed})
    else:
        terminal.say(text)
