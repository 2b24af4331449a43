"""What a path names, such as a test, a cache or prose, and how a name that is not UTF-8 is recorded."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from cli_engineer.core.secrets import is_secret_file
from cli_engineer.toolchains.registry import any_of, gather

_DEPENDENCY_FOLDERS = gather(lambda t: t.generated.dependency_folders)
_ENVIRONMENT_MARKS = gather(lambda t: t.generated.environment_marks)
_CACHE_MARKS = gather(lambda t: t.generated.cache_marks)
_CLUTTER_NAMES = "|".join([
    r"\.git",
    r"\.DS_Store",
    r"\.cli-engineer-\w+\.tmp",
    any_of(lambda t: t.generated.caches),
    *map(re.escape, _DEPENDENCY_FOLDERS),
])  # fmt: skip
_CLUTTER = re.compile(rf"(^|/)({_CLUTTER_NAMES})(/|$)")
_MACHINE_MADE = re.compile(rf"(\.lock|{any_of(lambda t: t.generated.lock_files)})$")
_BINARY = re.compile(
    r"\.(png|jpe?g|gif|ico|webp|bmp|pdf|zip|gz|bz2|xz|tar|7z|jar|whl|so|dll|dylib|exe|o|a|class|wasm|bin|mo|woff2?|ttf"
    r"|eot|otf|mp[34]|mov|wav|sqlite3?|db|npy|parquet|gguf|safetensors|xlsx|docx|pptx)$",
    re.IGNORECASE,
)
_PROSE_SUFFIXES = (".md", ".rst", ".txt", ".adoc", ".html", ".po", ".json", ".csv")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|spec)/")
_NAMED_AS_A_TEST = re.compile(
    r"(^|/)testdata/"
    r"|(^|/)(test_[^/]*|[^/]*_test|tests?)\.\w+$"
    r"|Tests?\.cs$"
    rf"|{any_of(lambda t: t.tests.files)}"
)
_TEST_SETTING = re.compile(rf"(^|/){any_of(lambda t: t.tests.settings)}$")

_GARBLES_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_ESCAPED_BYTES = range(0xDC80, 0xDD00)  # what Python makes of the stray bytes in a name
_STAND_INS = range(0x10FE80, 0x10FF00)
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_STAND_IN = re.compile("[\U0010fe80-\U0010feff]")
_TO_RECORD = dict(zip(_ESCAPED_BYTES, _STAND_INS, strict=True))
_TO_DISK = dict(zip(_STAND_INS, _ESCAPED_BYTES, strict=True))


def is_clutter(path: str) -> bool:
    """A cache, an installed package or part of a repository."""
    return bool(_CLUTTER.search(path))


def own_files_among(root: Path, paths: Iterable[str]) -> list[str]:
    """Leaves out secret files, caches and dependencies."""
    kept = list(filter(_belongs_to_the_project, paths))
    top_folders = {path.partition("/")[0] for path in kept if "/" in path}
    generated = {folder for folder in top_folders if is_generated_folder(root / folder)}
    return sorted(path for path in kept if path.partition("/")[0] not in generated)


@lru_cache(200_000)  # a run lists its workspace many times
def _belongs_to_the_project(path: str) -> bool:
    return not is_clutter(path) and not is_secret_file(path)


def is_machine_made(path: str) -> bool:
    """A lock file or a bundle: part of the project, but not worth reading."""
    return bool(_MACHINE_MADE.search(path))


def is_binary(path: str) -> bool:
    return bool(_BINARY.search(path))


def is_prose(path: str) -> bool:
    """Text or data, in which nothing is defined."""
    return path.lower().endswith(_PROSE_SUFFIXES)


def is_test(path: str) -> bool:
    return is_named_as_a_test(path) or test_folder_of(path) is not None


def is_named_as_a_test(path: str) -> bool:
    """Whether it would be a test in any folder."""
    return bool(_NAMED_AS_A_TEST.search(path)) and not path.startswith(".github/")


def test_folder_of(path: str) -> str | None:
    """The first folder on the path that has a name such as `tests`, with its final slash."""
    found = _TEST_FOLDER.search(path)
    return path[: found.end()] if found else None


def is_test_setting(path: str) -> bool:
    """A file that decides how tests run, such as `pytest.ini` or `package.json`."""
    return bool(_TEST_SETTING.search(path))


def is_environment(folder: Path) -> bool:
    """A virtual environment, whatever its name."""
    return any(os.path.exists(f"{folder}/{mark}") for mark in _ENVIRONMENT_MARKS)


def holds_dependencies(folder: Path) -> bool:
    return folder.name in _DEPENDENCY_FOLDERS or is_environment(folder)


def is_generated_folder(folder: Path) -> bool:
    """A virtual environment or a build cache, whatever its name."""
    return is_environment(folder) or any(os.path.exists(f"{folder}/{mark}") for mark in _CACHE_MARKS)


def is_run_folder(folder: Path) -> bool:
    return os.path.isfile(folder / "events.jsonl") and os.path.isdir(folder / "objects")


def lies_in(path: str, places: Iterable[str]) -> bool:
    """Whether it is one of these relative paths, or is under one."""
    return any(place in (".", path) or path.startswith(f"{place}/") for place in places)


def can_be_a_name(name: str) -> bool:
    """Any letter or space of any script may be in a file's name, but nothing that would garble a line of text."""
    return not _GARBLES_A_LINE.search(name)


def recordable(name: str) -> str:
    """JSON cannot carry a name that is not UTF-8, so in records each stray byte is a private-use character."""
    return name.translate(_TO_RECORD) if not name.isascii() and _ESCAPED_BYTE.search(name) else name


def on_disk(path: str) -> str:
    return path.translate(_TO_DISK) if not path.isascii() and _STAND_IN.search(path) else path
