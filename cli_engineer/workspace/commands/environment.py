"""The environment variables that commands get: no keys, private caches, and what each toolchain sets."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from cli_engineer.core.secrets import is_secret_name
from cli_engineer.core.storage import digest, user_folder
from cli_engineer.sandbox.policy import StandIn
from cli_engineer.toolchains.registry import gather, toolchains
from cli_engineer.toolchains.toolchain import Site
from cli_engineer.workspace.paths import is_run_folder

_SHARED_CACHE = "XDG_CACHE_HOME"
_STORES = dict(gather(lambda t: t.packages.stores.items()))
_WITHHELD = ("CLI_ENGINEER_", "OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_")
# Git sets these for its hooks. They would lead a test's own git commands to the user's repository and commit.
_OF_ONE_REPOSITORY = re.compile(
    r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH)"
)
_OF_ONE_COMMIT = re.compile(r"GIT_(AUTHOR_\w+|CONFIG_PARAMETERS|REFLOG_ACTION)")
_UNATTENDED = {"CI": "true", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}


@dataclass(frozen=True)
class Place:
    """Where a command runs."""

    root: Path
    """The project, or a scratch copy of it."""
    package: str = ""
    """The working folder, relative to `root`."""
    builds: Path | None = None
    """Where builds in a scratch copy may keep their output."""
    is_clean: bool = False
    """Whether it is a copy that stands by itself, and uses nothing that is installed in the project."""
    stand_in: StandIn | None = None

    @property
    def seen_at(self) -> Path:
        """The path that `root` has for a command."""
        return self.stand_in.project if self.stand_in else self.root


class Environment:
    """Builds the variables for the commands of one run."""

    def __init__(self, project: Path, origin: Path, temp: Path, passed: Sequence[str], is_confined: bool) -> None:
        """`passed` has patterns for the variables that commands get as the user has them."""
        self.temp = temp
        self._site = Site(
            project=project,
            origin=origin,
            folder=project,
            seen_at=project,
            package="",
            temp=temp,
            builds=None,
            is_isolated=is_run_folder(project.parent),
        )
        self._passed = passed
        self._is_confined = is_confined

    @cached_property
    def cache(self) -> Path:
        """A folder for package caches. It lasts from run to run, and is never shared between projects."""
        folder = user_folder("cache") / "projects" / digest(os.fsencode(self._site.origin))[:16]
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            folder = self.temp / "cache"
            folder.mkdir(exist_ok=True)
        return folder

    def variables(self, place: Place, network: bool) -> dict[str, str]:
        site = replace(self._site, folder=place.root, seen_at=place.seen_at, package=place.package, builds=place.builds)
        if place.is_clean:
            site = replace(site, project=place.root, origin=place.root, is_isolated=True, is_clean=True)
        variables = self._inherited() | _UNATTENDED | self._caches(network) | {"TMPDIR": str(self.temp)}
        if not network:
            variables.update(gather(lambda t: t.packages.offline.items()))
        if site.is_isolated:
            variables["GIT_CEILING_DIRECTORIES"] = str(place.seen_at.parent)
        for toolchain in toolchains():
            variables.update(toolchain.variables(site, variables))
        return variables

    def before_install(self, command: str) -> str:
        """Shell commands to put in front of one that installs packages."""
        return "".join(toolchain.packages.before_install(self._site, command) for toolchain in toolchains())

    @property
    def withheld(self) -> list[str]:
        """The names of the user's variables that commands do not get, and that `pass_env` would give them."""
        starts = (*_WITHHELD, *gather(lambda t: t.withheld_variables))
        names = [name for name in os.environ if is_secret_name(name) or name.startswith(starts)]
        return sorted(name for name in names if not self._is_passed(name))

    def installed(self) -> list[str]:
        """Names that change when a package is installed for the project."""
        in_our_stores = [path for name in _STORES.values() for path in (self.cache / name).glob("*/*/*")]
        return sorted(path.name for path in (*gather(lambda t: t.packages.installed(self._site)), *in_our_stores))

    def folders_with_packages(self) -> tuple[Path, ...]:
        return gather(lambda t: t.packages.elsewhere(self._site))

    @staticmethod
    def borrowed() -> Iterator[Path]:
        """What the links in our caches lead to."""
        for variable, paths in gather(lambda t: t.packages.borrowed.items()):
            yield from (_users_own(variable, Path(path)) for path in paths)

    def _inherited(self) -> dict[str, str]:
        left_out = {*self.withheld, *filter(_OF_ONE_REPOSITORY.fullmatch, os.environ)}
        if "GIT_INDEX_FILE" in os.environ:
            left_out.update(filter(_OF_ONE_COMMIT.fullmatch, os.environ))
        return {name: value for name, value in os.environ.items() if name not in left_out}

    def _is_passed(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._passed)

    def _caches(self, network: bool) -> dict[str, str]:
        """Point each package manager at a folder that the sandbox lets it write."""
        folders = {_SHARED_CACHE: self.cache / "xdg"}
        for variable, name in gather(lambda t: t.packages.caches.items()):
            folders[variable] = self.cache / name
        for variable, name in _STORES.items():
            if network or (self.cache / name).exists():
                folders[variable] = self.cache / name
        _update_borrowed_links(folders, network)
        _borrow_unpacked_downloads(folders)
        needed = [variable for variable in folders if self._is_confined or not self._is_passed(variable)]
        return {variable: str(folders[variable]) for variable in needed}


def _update_borrowed_links(our_folders: dict[str, Path], network: bool) -> None:
    for variable, paths in gather(lambda t: t.packages.borrowed.items()):
        if variable not in our_folders:
            continue
        for path in map(Path, paths):
            link = our_folders[variable] / path.name
            with suppress(OSError):  # the link may be as it should be already, and a command can do without it
                if network and variable not in _STORES:
                    link.unlink()  # an install has to write there, and what is borrowed is read-only
                else:
                    _borrow(_users_own(variable, path), link)


def _borrow_unpacked_downloads(our_folders: dict[str, Path]) -> None:
    for variable, pattern in gather(lambda t: t.packages.unpacked.items()):
        usual_home, _, inside = pattern.partition("/")
        their_home = Path(os.environ.get(variable) or Path.home() / usual_home)
        for theirs in their_home.glob(inside):
            if theirs.suffix != ".lck":
                with suppress(OSError):
                    _borrow(theirs, our_folders[variable] / theirs.relative_to(their_home))


def _users_own(variable: str, usual_path: Path) -> Path:
    """Where the user has this, which is under their home unless their own variable moves its folder."""
    folder = os.environ.get(variable) or Path.home() / usual_path.parent
    return Path(folder) / usual_path.name


def _borrow(theirs: Path, link: Path) -> None:
    """Link something of the user's, such as a downloaded browser, into the folder that takes the place of theirs."""
    if theirs.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(theirs)
