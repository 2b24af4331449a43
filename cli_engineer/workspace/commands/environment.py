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
from cli_engineer.toolchains.preparing import Provision
from cli_engineer.toolchains.registry import any_of, gather, toolchains
from cli_engineer.toolchains.toolchain import Site
from cli_engineer.workspace.commands.approvals import Permit
from cli_engineer.workspace.paths import is_run_folder

_CACHES = {"XDG_CACHE_HOME": "xdg", **dict(gather(lambda t: t.packages.caches.items()))}
_OF_AN_INDEX = re.compile(any_of(lambda t: t.packages.index_variables))
_CREDENTIALS_IN_A_URL = re.compile(r"(?<=://)[^/\s]*@")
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
    provision: Provision | None = None
    """If it is not the one that the project has now."""
    fills: Path | None = None
    """For a command that prepares an environment, the folder of that which it may write."""
    has_trial_installs: bool = False
    """As its Site has it."""

    @property
    def seen_at(self) -> Path:
        """The path that `root` has for a command."""
        return self.stand_in.project if self.stand_in else self.root


class Environment:
    """Builds the variables for the commands of one run."""

    def __init__(self, project: Path, origin: Path, temp: Path, passed: Sequence[str], is_confined: bool) -> None:
        """`passed` has patterns for the variables that commands get as the user has them."""
        self.temp = temp
        self.provision = Provision()
        self._project = project
        self._origin = origin
        self._passed = passed
        self._is_confined = is_confined

    @cached_property
    def cache(self) -> Path:
        """A folder for package caches. It lasts from run to run, and is never shared between projects."""
        folder = user_folder("cache") / "projects" / digest(os.fsencode(self._origin))[:16]
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            folder = self.temp / "cache"
            folder.mkdir(exist_ok=True)
        return folder

    def site(self, place: Place) -> Site:
        site = Site(
            project=self._project,
            origin=self._origin,
            folder=place.root,
            seen_at=place.seen_at,
            package=place.package,
            temp=self.temp,
            cache=self.cache,
            builds=place.builds,
            is_isolated=is_run_folder(self._project.parent) or bool(place.fills),
            provision=place.provision or self.provision,
            is_being_prepared=bool(place.fills),
            has_trial_installs=place.has_trial_installs,
        )
        if place.is_clean:
            alone = replace(
                site, project=place.root, origin=place.root, provision=Provision(), has_trial_installs=False
            )
            return replace(alone, is_isolated=True, is_clean=True)
        return site

    def variables(self, place: Place, permit: Permit) -> dict[str, str]:
        site = self.site(place)
        can_download = permit.network or permit.indexes
        inherited = self._inherited(with_credentials=permit.indexes and not place.has_trial_installs)
        variables = inherited | _UNATTENDED | self._caches(can_download) | {"TMPDIR": str(self.temp)}
        variables["PATH"] = _with_tools(self.tools_for(place), variables.get("PATH", os.defpath))
        if not can_download:
            variables.update(gather(lambda t: t.packages.offline.items()))
        if place.fills:
            variables.update(gather(lambda t: t.preparing.variables.items()), TOOLS=str(site.provision.own[0].tools))
        if site.is_isolated and not place.fills:
            variables["GIT_CEILING_DIRECTORIES"] = str(place.seen_at.parent)
        for toolchain in toolchains():
            variables.update(toolchain.variables(site, variables))
        return variables

    def variables_for_a_question(self, tools: Sequence[Path], folder: Path) -> dict[str, str]:
        """For a package manager that is asked about the user's settings. No program of the project's can answer."""
        inherited = self._inherited(with_credentials=True)
        programs = [Path(name) for name in inherited.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(name)]
        path = os.pathsep.join(str(one) for one in programs if not one.resolve().is_relative_to(self._origin))
        folders = {variable: folder / name for variable, name in (*_CACHES.items(), *_STORES.items())}
        _update_borrowed_links(folders, network=False)
        private = {variable: str(place) for variable, place in folders.items()}
        return inherited | _UNATTENDED | private | {"PATH": _with_tools(tools, path), "TMPDIR": str(folder)}

    def tools_for(self, place: Place) -> list[Path]:
        return [prepared.tools for prepared in place.provision or self.provision]

    def before_install(self, place: Place, command: str) -> str:
        """Shell commands to put in front of one that installs packages."""
        return "".join(toolchain.packages.before_install(self.site(place), command) for toolchain in toolchains())

    @property
    def withheld(self) -> list[str]:
        """The names of the user's variables that commands do not get, and that `pass_env` would give them."""
        starts = (*_WITHHELD, *gather(lambda t: t.withheld_variables))
        names = [name for name in os.environ if is_secret_name(name) or name.startswith(starts)]
        return sorted(name for name in names if not self._is_passed(name))

    def installed(self) -> list[str]:
        """Names that change when a package is installed for the project."""
        in_our_stores = [path for name in _STORES.values() for path in (self.cache / name).glob("*/*/*")]
        prepared = [one.folder for one in self.provision]
        site = self.site(Place(self._project))
        return sorted(path.name for path in (*gather(lambda t: t.packages.installed(site)), *in_our_stores, *prepared))

    def folders_with_packages(self) -> tuple[Path, ...]:
        return gather(lambda t: t.packages.elsewhere(self.site(Place(self._project))))

    @staticmethod
    def borrowed() -> Iterator[Path]:
        """What the links in our caches lead to."""
        for variable, paths in gather(lambda t: t.packages.borrowed.items()):
            yield from (_users_own(variable, Path(path)) for path in paths)

    def _inherited(self, with_credentials: bool) -> dict[str, str]:
        """Only an install that no model has written gets the credentials for the user's indexes."""
        of_indexes = [name for name in os.environ if _OF_AN_INDEX.fullmatch(name) and not self._is_passed(name)]
        withheld = set(self.withheld).difference(of_indexes if with_credentials else ())
        left_out = {*withheld, *filter(_OF_ONE_REPOSITORY.fullmatch, os.environ)}
        if "GIT_INDEX_FILE" in os.environ:
            left_out.update(filter(_OF_ONE_COMMIT.fullmatch, os.environ))
        variables = dict(os.environ)
        if not with_credentials:
            variables |= {name: _CREDENTIALS_IN_A_URL.sub("", variables[name]) for name in of_indexes}
        return {name: value for name, value in variables.items() if name not in left_out}

    def _is_passed(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._passed)

    def _caches(self, network: bool) -> dict[str, str]:
        """Point each package manager at a folder that the sandbox lets it write."""
        folders = {variable: self.cache / name for variable, name in _CACHES.items()}
        for variable, name in _STORES.items():
            if network or (self.cache / name).exists():
                folders[variable] = self.cache / name
        _update_borrowed_links(folders, network)
        _borrow_unpacked_downloads(folders)
        needed = [variable for variable in folders if self._is_confined or not self._is_passed(variable)]
        return {variable: str(folders[variable]) for variable in needed}


def _with_tools(tools: Sequence[Path], path: str) -> str:
    return os.pathsep.join([*(f"{folder}/{inner}" for folder in tools for inner in ("bin", "node_modules/.bin")), path])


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
    for variable, (usual_home, inside) in gather(lambda t: t.packages.unpacked.items()):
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
