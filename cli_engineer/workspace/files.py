"""The Workspace: which files there are, which paths may be touched, and how a file is read."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from cli_engineer.core.records.files import Sight, Version
from cli_engineer.core.secrets import Secrets, is_secret_file
from cli_engineer.core.storage import digest
from cli_engineer.core.text import listed, size
from cli_engineer.errors import Refusal
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.textfile import TextFile, bare_lines

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

LARGEST_FILE = 2_000_000
DEPENDENCY_FOLDERS = frozenset({"node_modules", ".venv", "bower_components", "site-packages"})
_CACHES = re.compile(
    r"(^|/)(\.git|__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.tox|\.nox|\.gradle|\.next|[^/]+\.egg-info"
    rf"|{'|'.join(map(re.escape, DEPENDENCY_FOLDERS))})(/|$)"
    r"|\.pyc$|(^|/)(\.coverage|\.DS_Store|\.cli-engineer-\w+\.tmp)$"
    r"|[\ud800-\udfff]"  # a name that is not UTF-8 can be neither shown nor journalled
)
_BINARY = re.compile(
    r"\.(png|jpe?g|gif|ico|webp|bmp|pdf|zip|gz|bz2|xz|tar|7z|jar|whl|so|dll|dylib|exe|o|a|class|wasm|bin|mo|woff2?|ttf"
    r"|eot|otf|mp[34]|mov|wav|sqlite3?|db|npy|parquet|gguf|safetensors|xlsx|docx|pptx)$",
    re.IGNORECASE,
)


@lru_cache(200_000)  # a run lists its workspace many times
def _belongs(path: str) -> bool:
    return not _CACHES.search(path) and not is_secret_file(path)


def is_machine_made(path: str) -> bool:
    """Lock files and bundles."""
    return bool(re.search(r"(\.lock|-lock\.(json|yaml)|\.sum|\.min\.\w+|\.map)$", path))


def is_generated_folder(folder: Path) -> bool:
    """A virtual environment or a build cache, whatever its name."""
    return any(os.path.exists(f"{folder}/{mark}") for mark in ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"))


def is_run_folder(folder: Path) -> bool:
    return (folder / "events.jsonl").is_file() and (folder / "objects").is_dir()


class Workspace:
    def __init__(self, root: Path, secrets: Secrets | None = None) -> None:
        self.root = root.resolve()
        self.secrets = secrets or Secrets()
        self.own_content: dict[str, str] = {}
        """Hashes of files that the run made, which are no secret from it whatever they are called."""

    @cached_property
    def git(self) -> Git | None:
        return Git.at(self.root)

    def paths(self, *git_filter: str) -> list[str]:
        """Project files: not ignored, not secret, no cache or dependency. `git_filter` narrows that where git can."""
        found = self.git.paths(*(git_filter or ("--cached", "--others"))) if self.git else self._walk("", [])
        kept = list(filter(_belongs, found))
        tops = {path.partition("/")[0] for path in kept if "/" in path}
        generated = {top for top in tops if is_generated_folder(self.root / top)}
        return sorted(path for path in kept if path.partition("/")[0] not in generated)

    def listing(self) -> list[str]:
        """The text files that a model may be told about, those of nested repositories included."""
        found: list[str] = []
        for path in self.paths():
            if os.path.isfile(full := f"{self.root}/{path}"):
                found.append(path)
            elif os.path.exists(f"{full}/.git") and not os.path.islink(full):
                found += [f"{path.rstrip('/')}/{inner}" for inner in Workspace(Path(full)).listing()]
        return [path for path in found if not _BINARY.search(path)]

    def changed_after(self, moment: float) -> bool:
        return any(os.stat(f"{self.root}/{path}").st_ctime > moment for path in self.listing())

    def _walk(self, folder: str, rules: list[tuple[str, "GitIgnoreSpec"]]) -> Iterator[str]:
        try:
            entries = list(os.scandir(self.root / folder))
            if any(entry.name == ".gitignore" for entry in entries):
                from pathspec import GitIgnoreSpec

                lines = (self.root / folder / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
                rules = [(folder, GitIgnoreSpec.from_lines(lines)), *rules]
        except (OSError, ValueError):
            return
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = folder + entry.name + "/" * is_folder
            verdicts = (spec.check_file(path.removeprefix(base)).include for base, spec in rules)
            if _CACHES.search(path) or next((verdict for verdict in verdicts if verdict is not None), False):
                continue
            if not is_folder:
                yield path
            elif not is_generated_folder(Path(entry.path)):
                yield from self._walk(path, rules)

    def locate(self, name: str) -> str:
        """The real path, relative to the root, that a name stands for. Links are followed, but never outside."""
        if not name or not name.isprintable() or max(map(size, name.split("/"))) > 255 or name.startswith("~"):
            raise Refusal(f"{name[:80]!r} is not a usable path.")
        real = Path(os.path.realpath(self.root / name))
        if not real.is_relative_to(self.root):
            raise Refusal(f"{name} is outside the workspace. Use a relative path inside it.")
        path = real.relative_to(self.root).as_posix()
        folders = [self.root / parent for parent in PurePosixPath(path).parents[:-1]]
        if ".git" in path.lower().split("/") or any(map(is_run_folder, folders)):
            raise Refusal(f"{name} belongs to git or to a run's records, and is off limits.")
        if (is_secret_file(path) or is_secret_file(name)) and real.exists() and not self._is_own(path):
            raise Refusal(f"{name} may hold secrets, so it is neither read nor changed.")
        return path

    def _is_own(self, path: str) -> bool:
        with suppress(OSError):
            found = self.snapshot(path, LARGEST_FILE)
            return found is not None and found[0].sha256 == self.own_content.get(path)
        return False

    def namesakes(self, path: str) -> list[str]:
        """Files that `path` may be short for."""
        return [found for found in self.listing() if found.endswith(f"/{path}")]

    def read(self, path: str) -> tuple[TextFile, str]:
        """A located file's text and hash."""
        try:
            facts = (self.root / path).stat()
            if not stat.S_ISREG(facts.st_mode):
                raise Refusal(f"{path} is not a file.")
            if facts.st_size > LARGEST_FILE:
                raise Refusal(f"{path} is {facts.st_size / 1e6:,.1f} MB; the limit is {LARGEST_FILE / 1e6:g} MB.")
            data = (self.root / path).read_bytes()
        except FileNotFoundError:
            similar = self.namesakes(PurePosixPath(path).name)
            raise Refusal(
                f"{path} does not exist." + (f" Did you mean {listed(similar)}?" if similar else "")
            ) from None
        except OSError as error:
            raise Refusal(f"{path} cannot be read: {error.strerror}.") from None
        if (file := TextFile.decode(data)) is None:
            raise Refusal(f"{path} is a binary file.")
        return file, digest(data)

    def text(self, name: str) -> str:
        """What a model may see of a file; empty if nothing."""
        try:
            return self.secrets.mask(self.read(self.locate(name))[0].text)
        except Refusal:
            return ""

    def show(
        self, name: str, room: int, first: int = 1, last: int | None = None, numbered: bool = False
    ) -> tuple[str, Sight]:
        """As many of the lines as fit in `room` bytes, saying which those are."""
        path = self.locate(name)
        file, sha256 = self.read(path)
        lines, shown = bare_lines(self.secrets.mask(file.text)), list[str]()
        for number, line in enumerate(lines[first - 1 : last], first):
            line = f"{number}| {line}" if numbered else line
            if (room := room - size(line) - 1) < 0:
                break
            shown.append(line)
        sight = Sight(path=path, sha256=sha256, first=first, last=first + len(shown) - 1, total=len(lines))
        part = "" if len(shown) == len(lines) else f' lines="{first}-{sight.last} of {len(lines)}"'
        if room < 0:
            shown.append(f"[Line {sight.last + 1} and later did not fit. Use read_file or search for them.]")
        return "\n".join([f'<file path="{path}"{part}>', *shown, "</file>"]), sight

    def snapshot(self, path: str, largest: int = 25 * LARGEST_FILE) -> tuple[Version, bytes] | None:
        """The file or link itself as it is now; None if there is none. Raises OSError if it cannot be kept."""
        full = self.root / path
        try:
            facts = full.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not (is_link := stat.S_ISLNK(facts.st_mode)) and not stat.S_ISREG(facts.st_mode):
            return None
        if facts.st_size > largest:
            raise OSError(f"{path} is too large to keep")
        data = os.fsencode(os.readlink(full)) if is_link else full.read_bytes()
        return Version(sha256=digest(data), size=len(data), mode=stat.S_IMODE(facts.st_mode), is_link=is_link), data
