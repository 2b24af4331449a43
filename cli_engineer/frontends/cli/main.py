"""The `cli-engineer` program: prepares the process, finds the command, and turns errors into exit codes."""

import difflib
import gc
import io
import re
import signal
import sys

from cli_engineer.errors import EngineerError, Stopped, UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.app import app_for, command_names, options_with_a_value
from cli_engineer.frontends.cli.terminal import ExitCode
from cli_engineer.frontends.signals import signals_to_stop

_TOP_LEVEL_FLAGS = ("--help", "-h", "--version", "--install-completion", "--show-completion")
_WRONG_HOOK = "CLI Engineer: judged nothing, as the hook's options are wrong. Run `cli-engineer hook install` again."
_ONE_WORD = re.compile(r"[A-Za-z][A-Za-z-]*")


def main() -> None:
    gc.set_threshold(500_000)  # most objects are made by imports and never freed, so looking for garbage is wasted
    for number in signals_to_stop():
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:])
    except SystemExit as ending:
        if not ending.code or "--hook" not in sys.argv:
            raise
        terminal.say_json({"systemMessage": _WRONG_HOOK})
        sys.exit(ExitCode.OK)  # an agent's host takes exit code 2 for an order to go on


def _run(words: list[str]) -> None:
    try:
        words = with_command(words)
        app_for(words[0] if words else "")(words, prog_name="cli-engineer")
    except EngineerError as error:
        terminal.tell(str(error))
        sys.exit(_exit_code_for(error))
    except OSError as error:
        terminal.tell(f"{error}. Check that the path exists and is yours.")
        sys.exit(ExitCode.USAGE)
    finally:
        gc.freeze()  # spares the interpreter a last collection on the way out


def with_command(words: list[str]) -> list[str]:
    """The arguments with a command first. A request alone means `run`, but a mistyped command never goes to a model."""
    commands = command_names()
    if not words or words[0] in commands or words[0] in _TOP_LEVEL_FLAGS:
        return words
    at = _first_argument(words)
    if at is not None and words[at] in commands:
        return [words[at], *words[:at], *words[at + 1 :]]
    if at is not None and _ONE_WORD.fullmatch(words[at]) and "--continue" not in words:
        similar = difflib.get_close_matches(words[at].lower(), commands, n=1, cutoff=0.7)
        hint = f"Did you mean `{similar[0]}`?" if similar else "Put a request in quotes, or see --help."
        raise UsageError(f"There is no command `{words[at]}`. {hint}")
    return ["run", *words]


def _first_argument(words: list[str]) -> int | None:
    """The index of the first word that is neither an option nor an option's value."""
    take_a_value = options_with_a_value() if words[0].startswith("-") else set()
    for at, word in enumerate(words):
        if not word.startswith("-") and not (at and words[at - 1] in take_a_value):
            return at
    return None


def _exit_code_for(error: EngineerError) -> ExitCode:
    if isinstance(error, UsageError):
        return ExitCode.USAGE
    if isinstance(error, Stopped):
        return ExitCode.NOT_READY
    return ExitCode.FAILED
