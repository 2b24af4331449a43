"""Keeps the content of a project's secret files out of what models and journals get."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from cli_engineer.config.credentials import Credentials
from cli_engineer.core.secrets import Secrets, is_secret_name, is_template, passwords_in_urls
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace import home
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import on_disk

_LARGEST_READ = 200_000  # characters of one file
_SHORTEST_LINE = 8
_SETTING = re.compile(r"""\s*(?:export\s+)?["']?([\w.:/@-]+?)["']?\s*[=:]\s*["']?([^\s"']+)["']?,?\s*(?:#.*)?""")
_SWITCH_OR_NUMBER = re.compile(r"true|false|null|[\d.]+|[\[{]", re.IGNORECASE)
_PIECE_OF_A_KEY = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]*(-----END CERTIFICATE-----|\Z)")
_PASSWORD_IN_XML = re.compile(r"<password>([^<]+)</password>")
_USER_IN_URL = re.compile(r"://([^/:@\s]+):")
_WORD_OF_A_COMMAND = re.compile(r"""[^\s"'=<>|;&()`]*[A-Za-z][^\s"'=<>|;&()`]*""")
_FILES_THAT_NAME_A_PROJECT = ("README.md", "README.rst", "README", *gather(lambda t: t.marks))


def guarded_workspace(root: Path, credentials: Credentials) -> Workspace:
    """A workspace that masks the user's keys and the values in its secret files, but not the project's own names."""
    workspace = Workspace(root)
    open_text = [str(workspace.root), *workspace.latest_survey.own]
    open_text += map(workspace.text, _FILES_THAT_NAME_A_PROJECT)
    values = list(credentials.secrets(root).values)
    for path in workspace.latest_survey.secret_files:
        for line in _lines(workspace, path):
            values += _secret_values(line)
            open_text += _open_values(line)
    for file in (
        *home.settings_of_tools(),
        *(workspace.root / on_disk(path) for path in workspace.secret_files_around),
    ):
        values += (value for line in _lines_of(file) for value in _secret_values(line))

    workspace.secrets = Secrets(values)
    workspace.secrets.release_words_in("\n".join(open_text))
    workspace.secrets.release_parts_of_paths([str(workspace.root), *workspace.latest_survey.own])
    return workspace


def without_secret_lines(output: str, workspace: Workspace) -> str:
    """Take the lines of secret files out of a command's output. `grep`, `diff` and `cat -n` only add to their start."""
    files = dict(_secret_lines(workspace))
    endings = tuple(sorted(files, key=len, reverse=True))
    if not any(ending in output for ending in endings):
        return output
    shown = []
    for line in output.split("\n"):
        text = line.rstrip()
        if text.endswith(endings):
            secret = next(filter(text.endswith, endings))
            line = f"{text.removesuffix(secret)}[a line of {files[secret]}, which may hold secrets]"
        shown.append(line)
    return "\n".join(shown)


def secret_files_named_in(command: str, workspace: Workspace) -> list[str]:
    """A command that names one could pass it on in any encoding."""
    words = [word.removeprefix(f"{workspace.root}/") for word in _WORD_OF_A_COMMAND.findall(command)]
    patterns = [word for word in words if PurePosixPath(word).parts]  # the root itself is no pattern
    return [path for path in _the_users_secret_files(workspace) if any(map(PurePosixPath(path).match, patterns))]


def _the_users_secret_files(workspace: Workspace) -> list[str]:
    own = [path for path in workspace.latest_survey.secret_files if not workspace.was_made_by_the_run(path)]
    return [*own, *workspace.secret_files_around]


def _secret_lines(workspace: Workspace) -> Iterator[tuple[str, str]]:
    """Each line with its file's path. One that also stands in a template such as `.env.example` is no secret."""
    templates = filter(is_template, workspace.latest_survey.own)
    open_lines = {line for path in templates for line in _lines(workspace, path)}
    for path in _the_users_secret_files(workspace):
        for line in _lines(workspace, path):
            if len(line) >= _SHORTEST_LINE and line not in open_lines and not _is_a_plain_switch(line):
                yield line, path


def _is_a_plain_switch(line: str) -> bool:
    """Such as `DEBUG=true`, which any other file may hold too."""
    setting = _SETTING.fullmatch(line)
    return bool(setting and _SWITCH_OR_NUMBER.fullmatch(setting[2].rstrip(",")) and not is_secret_name(setting[1]))


def _secret_values(line: str) -> list[str]:
    if _PIECE_OF_A_KEY.fullmatch(line):
        return [line]
    setting = _SETTING.fullmatch(line)
    named = [setting[2]] if setting and is_secret_name(setting[1]) else []
    return named + passwords_in_urls(line) + _PASSWORD_IN_XML.findall(line)


def _open_values(line: str) -> list[str]:
    """A development password is often the same word as the user's or the database's name."""
    if users := _USER_IN_URL.findall(line):
        return users
    setting = _SETTING.fullmatch(line)
    return [setting[2]] if setting and not is_secret_name(setting[1]) else []


def _lines(workspace: Workspace, path: str) -> list[str]:
    return _lines_of(workspace.root / on_disk(path))


def _lines_of(file: Path) -> list[str]:
    """Without certificates, which are public. A bundle of them has thousands of lines that look like a key's."""
    with suppress(OSError):
        if file.is_file():
            with open(file, encoding="utf-8-sig", errors="replace") as stream:
                text = _CERTIFICATE.sub("", stream.read(_LARGEST_READ))
                return [line.strip() for line in text.splitlines()]
    return []
