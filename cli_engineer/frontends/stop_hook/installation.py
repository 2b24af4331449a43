"""Puts the hook into an agent's settings file and takes it out again. All else in the file stays as it is."""

import json
import os
import re
import shlex
import stat
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.artifacts.edits.matching import rewrite
from cli_engineer.core.documents import explain_json, read_document, refusing_deep_nesting
from cli_engineer.core.records.base import Json
from cli_engineer.core.storage import write_atomically
from cli_engineer.errors import UsageError
from cli_engineer.workspace.textfile import TextFile

_EVENTS = ("UserPromptSubmit", "Stop")
_SECONDS_TO_CLEAN_UP = 60
_ARGUMENTS = ["-P", "-m", "cli_engineer", "verify", "--hook"]
_INDENT = re.compile(r"\n([ \t]+)")


@dataclass(frozen=True)
class Host:
    """An agent that runs hooks, and the places where it looks for them."""

    name: str
    in_a_project: str
    home_variable: str
    usual_home: str
    in_its_home: str
    next_step: str

    def settings_file(self, project: Path | None) -> Path:
        """With no project, the file that holds for all of the user's."""
        if project:
            return project / self.in_a_project
        return Path(os.environ.get(self.home_variable) or Path.home() / self.usual_home) / self.in_its_home


HOSTS = {
    "claude": Host(
        name="Claude Code",
        in_a_project=".claude/settings.local.json",
        home_variable="CLAUDE_CONFIG_DIR",
        usual_home=".claude",
        in_its_home="settings.json",
        next_step="A session that is open normally picks it up at once.",
    ),
    "codex": Host(
        name="Codex",
        in_a_project=".codex/hooks.json",
        home_variable="CODEX_HOME",
        usual_home=".codex",
        in_its_home="hooks.json",
        next_step="Codex skips a hook in silence until you trust it: start Codex, and type /hooks.",
    ),
}


def install(file: Path, flags: Sequence[str], seconds: int) -> None:
    """It replaces one that is there. The command names this Python, as the agent's PATH may not lead to us."""
    command = shlex.join([sys.executable, *_ARGUMENTS, *flags])
    text = _read(file)
    settings = _without_our_hook(_parse(text, file))
    hooks = settings.setdefault("hooks", {})
    handler = {"type": "command", "command": command, "timeout": seconds + _SECONDS_TO_CLEAN_UP}
    for event in _EVENTS:
        while_it_runs = {"statusMessage": "CLI Engineer is proving the change"} if event == "Stop" else {}
        hooks.setdefault(event, []).append({"hooks": [handler | while_it_runs]})
    _write(file, settings, like=text)


def remove(file: Path) -> bool:
    """Returns whether it was there. A file that held nothing else goes too."""
    text = _read(file)
    settings = _parse(text, file)
    remaining = _without_our_hook(settings)
    if remaining == settings:
        return False
    if remaining or file.is_symlink():
        _write(file, remaining, like=text)
    else:
        file.unlink()
    return True


def _read(file: Path) -> str:
    return read_document(file) if file.exists() else ""


def _parse(text: str, file: Path) -> Json:
    try:
        with refusing_deep_nesting(file):
            settings = json.loads(text.strip() or "{}")
    except json.JSONDecodeError as error:
        raise UsageError(f"{file} is {explain_json(error)}. It has not been changed.") from None
    if not _has_the_usual_shape(settings):
        shape = '{"hooks": {"Stop": [{"hooks": [...]}]}}'
        raise UsageError(f"{file} is not of the form {shape}. Correct it first; it has not been changed.")
    return dict(settings)


def _has_the_usual_shape(settings: object) -> bool:
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict):
        return False
    for groups in (hooks.get(event, []) for event in _EVENTS):
        if not isinstance(groups, list):
            return False
        if not all(isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups):
            return False
    return True


def _without_our_hook(settings: Json) -> Json:
    """A group, an event or a table that only our hook was in goes with it."""
    hooks = dict(settings.get("hooks", {}))
    for event in hooks.keys() & _EVENTS:
        groups = [kept for group in hooks[event] if (kept := _without_our_handler(group)) is not None]
        if hooks[event] and not groups:
            del hooks[event]
        else:
            hooks[event] = groups
    if hooks or settings.get("hooks") == {}:
        return settings | {"hooks": hooks}
    return {name: value for name, value in settings.items() if name != "hooks"}


def _without_our_handler(group: Json) -> Json | None:
    handlers = group.get("hooks", [])
    others = [handler for handler in handlers if not _is_ours(handler)]
    if others == handlers:
        return group
    return group | {"hooks": others} if others else None


def _is_ours(handler: object) -> bool:
    """Only as `install` writes it. A command that the user has written around ours is theirs."""
    try:
        _python, *words = shlex.split(str(handler.get("command")) if isinstance(handler, dict) else "")
    except ValueError:
        return False
    return words[: len(_ARGUMENTS)] == _ARGUMENTS and all(word.startswith("--") for word in words[len(_ARGUMENTS) :])


def _write(file: Path, settings: Json, like: str) -> None:
    """In the form and with the mode that the file had, and through a link, since dotfiles are often links."""
    indent = _INDENT.search(like)
    text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    real = file.resolve()
    mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else None
    old = (TextFile.decode(real.read_bytes()) if real.exists() else None) or TextFile()
    write_atomically(real, rewrite(old.text, text).encode(old.encoding, errors="backslashreplace"), mode)
