"""Finds every toolchain in this folder, and helps to ask all of them at once."""

import importlib
import pkgutil
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

from cli_engineer.toolchains.toolchain import Language, Toolchain

T = TypeVar("T")


@cache
def toolchains() -> tuple[Toolchain, ...]:
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = [importlib.import_module(f"{__package__}.{name}") for name in names]
    defined = [module.TOOLCHAIN for module in modules if hasattr(module, "TOOLCHAIN")]
    return tuple(sorted(defined, key=lambda toolchain: toolchain.order))


def gather(field: Callable[[Toolchain], Iterable[T]]) -> tuple[T, ...]:
    """The items of one field, from every toolchain."""
    return tuple(item for toolchain in toolchains() for item in field(toolchain))


def any_of(field: Callable[[Toolchain], Iterable[str]]) -> str:
    """One regular expression that matches whatever a pattern of this field matches, in any toolchain."""
    return "(?:" + "|".join(gather(field)) + ")"


_LANGUAGES = {suffix: language for language in gather(lambda t: t.languages) for suffix in language.suffixes}
_PROJECT_MARKS = gather(lambda t: t.marks)
_INSTALL = re.compile(any_of(lambda t: t.packages.installs))


def language_of(path: str) -> Language | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix)


def is_source_code(path: str) -> bool:
    """Whether the file is in a language that a toolchain has a grammar for."""
    return path.endswith(tuple(_LANGUAGES))


def is_project_root(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in _PROJECT_MARKS)


def installs_packages(command: str) -> bool:
    return bool(_INSTALL.search(command))


def installs_into_the_project(command: str) -> bool:
    """As npm does, and Go does not."""
    patterns = gather(lambda t: t.packages.installs if t.generated.dependency_folders else ())
    return any(re.search(pattern, command) for pattern in patterns)
