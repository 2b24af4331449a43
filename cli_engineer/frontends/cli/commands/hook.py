"""`verify --hook`, which another agent runs, and `hook`, which puts that into the agent's settings."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from cli_engineer.core.records.files import Change
from cli_engineer.core.records.proof import Proof
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import USUAL_HOOK_TIMEOUT, VerifyOptions
from cli_engineer.frontends.stop_hook import installation
from cli_engineer.frontends.stop_hook.hook import HostEvent, Session, StopHook
from cli_engineer.workspace.git import repository_top

_CHECKS_WITHIN_THE_LIMIT = 4
"""A suite that never ends is run before and after the change, and there must be time left for the nearest tests."""


def answer_the_host(options: VerifyOptions, project: Path, refactor: bool, seconds: int) -> None:
    """Whatever goes wrong here, the agent is let through. `project` is relative to the repository's top."""
    try:
        with _interrupted_after(seconds):
            reason = _reason_to_go_on(options, project, refactor, seconds)
    except KeyboardInterrupt:
        terminal.tell(f"CLI Engineer was stopped or ran out of its {seconds} s, and has judged nothing.")
        reason = None
    except Exception as error:
        terminal.tell(f"CLI Engineer could not judge this turn: {error}")
        reason = None
    terminal.say_json({"decision": "block", "reason": reason} if reason else {})


def _reason_to_go_on(options: VerifyOptions, project: Path, refactor: bool, seconds: int) -> str | None:
    if sys.stdin.isatty():
        raise UsageError("--hook reads an agent's event on standard input. `cli-engineer hook install` sets that up.")
    event = HostEvent.model_validate_json(sys.stdin.buffer.read())
    git = event.git_for(project)
    if git is None:
        return None
    os.chdir(git.root)  # where the project's config.toml is
    hook = StopHook(Session(event.session_id, git), partial(_prove, options, refactor, seconds))
    return hook.reason_to_go_on(event)


def _prove(
    options: VerifyOptions, refactor: bool, seconds: int, session: Session, changes: tuple[Change, ...]
) -> Proof:
    from cli_engineer.frontends.verifying import assess
    from cli_engineer.proof.change import ChangeSet
    from cli_engineer.proof.receipt import verdict_and_receipt

    configuration = options.configuration()
    if "check_timeout" not in configuration.origins:
        configuration = configuration.with_settings(check_timeout=seconds / _CHECKS_WITHIN_THE_LIMIT)
    proof = assess(
        Path.cwd(),
        lambda workspace, _: (ChangeSet(changes, workspace, session.store), "the start of the turn"),
        refactor,
        configuration,
        on_event=None,
    ).proof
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
    options.configuration()  # a wrong setting is reported now, since the hook itself would keep quiet about it
    host = installation.HOSTS[agent]
    file = host.settings_file(None if everywhere else _project())
    flags = options.as_words()
    if seconds != USUAL_HOOK_TIMEOUT:
        flags.append(f"--hook-timeout={seconds}")
    if options.check and not everywhere and (here := Path.cwd().relative_to(_project())).parts:
        flags.append(f"--workspace={here}")  # the checks are written for this folder
    installation.install(file, flags, seconds)
    lines = [f"{host.name} now has to prove each change before it stops. The hook is in {file}.", host.next_step]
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
