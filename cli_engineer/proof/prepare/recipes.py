"""Remembers the commands with which a model has set up a project that the toolchains' rules could not."""

import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cli_engineer.core.storage import digest, user_folder, write_atomically


def file_for(project: Path) -> Path:
    return user_folder("state") / "recipes" / f"{digest(os.fsencode(project))[:16]}.json"


def recall(project: Path) -> tuple[str, ...]:
    try:
        return TypeAdapter(tuple[str, ...]).validate_json(file_for(project).read_bytes())
    except (OSError, ValidationError):
        return ()


def remember(project: Path, commands: Sequence[str]) -> None:
    write_atomically(file_for(project), TypeAdapter(tuple[str, ...]).dump_json(tuple(commands), indent=2))


def in_words(project: Path, commands: Sequence[str]) -> str:
    quoted = ", ".join(f"`{command}`" for command in commands)
    return f"Set up by a model-written recipe: {quoted}. Delete {file_for(project)} to forget it."
