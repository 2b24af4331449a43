"""Makes the sandbox's rules for a project's commands, and recognises a command's complaints about them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from cli_engineer.config.credentials import read_dotenv
from cli_engineer.config.settings import Settings
from cli_engineer.core.secrets import MODEL_KEY
from cli_engineer.sandbox.policy import Access, Policy, Rule
from cli_engineer.workspace import home
from cli_engineer.workspace.commands.approvals import Permit
from cli_engineer.workspace.commands.environment import Environment, Place
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.paths import is_run_folder, on_disk
from cli_engineer.workspace.roots import repository_around
from cli_engineer.workspace.survey import secret_files_under

_MOST_MOUNTS = 200
"""Each protected path is a mount, and slows the start of every command."""

# These are mostly the C library's words and codes, which every language passes on.
CANNOT_READ = re.compile(
    r"no such file|not found|does not exist|cannot (find|open|load)|can't open|permission denied|not permitted"
    r"|\b(ENOENT|EACCES)\b",
    re.IGNORECASE,
)
CANNOT_WRITE = re.compile(r"read-only file system|resource busy|readonly database|\b(EROFS|EBUSY)\b", re.IGNORECASE)
_QUOTED = re.compile(r"""['"`\u2018]([^'"`\u2019]+)['"`\u2019]""")
_BETWEEN_COLONS = re.compile(r"(?:^|: )([^:]+)(?=:|$)")
_WORD = re.compile(r"""[^\s'"`\u2018\u2019:,;()]+""")
_MOST_COMPLAINTS_READ = 50
_LONGEST_COMPLAINT = 1000


class Confinement:
    """The rules go from the outside in: the user's home, what may be written, and what within that may not."""

    def __init__(
        self, workspace: Workspace, settings: Settings, environment: Environment, records: Path | None
    ) -> None:
        """`records` is the run's own folder."""
        self._workspace = workspace
        self._settings = settings
        self._environment = environment
        self._records = records
        self.open_ports = list(settings.allow_port)
        """Those of the user's own loopback."""

    @property
    def writable(self) -> list[Path]:
        """Beside the workspace."""
        return [self._environment.temp, self._environment.cache.resolve(), *self._settings.writable_paths]

    def policy(self, place: Place, permit: Permit, withheld: Sequence[str] = (), unkept: Iterable[str] = ()) -> Policy:
        """The `withheld` files look empty. The `unkept` paths are read-only, as no copy of them is kept."""
        is_in_place = place.root == self._workspace.root
        writable = [*filter(Path.exists, self.writable), *filter(None, [place.fills]), place.root]
        if is_in_place and permit.git and self._workspace.git:
            writable += self._workspace.git.folders()
        can_download = permit.network or permit.indexes
        secrets = self._secrets(can_download)
        prepared = [one.folder for one in place.provision or self._environment.provision]
        rules = [*self._surroundings(secrets, can_download), *_rules(Access.READ, prepared)]
        rules += _rules(Access.WRITE, writable)
        if is_in_place:
            rules += self._within_the_workspace(permit, unkept)
        opened_by_writing = [path for path in secrets if any(folder in path.parents for folder in writable)]
        rules += _rules(Access.HIDDEN, [path for path in opened_by_writing if not place.root.is_relative_to(path)])
        rules += _rules(Access.HIDDEN, [(place.root / on_disk(path)).resolve() for path in withheld])
        # One command that gets the network shares the user's loopback, where their own database may have that port.
        is_an_exception = permit.network and not self._settings.allow_network
        return Policy(
            workspace=place.root,
            temp=self._environment.temp,
            rules=tuple(rules),
            network=permit.network,
            stand_in=place.stand_in,
            services={} if is_an_exception or place.fills else self._settings.services_by_port,
            open_ports=() if place.fills else tuple(self.open_ports),
        )

    def for_a_question(self, folder: Path, tools: Sequence[Path]) -> Policy:
        """A package manager may read its settings, and write only this folder."""
        rules = [
            *self._surroundings(self._secrets(True), True),
            *_rules(Access.READ, tools),
            Rule(Access.WRITE, folder),
        ]
        return Policy(workspace=folder, temp=folder, rules=tuple(rules))

    def _surroundings(self, secrets: Sequence[Path], network: bool) -> list[Rule]:
        """The rule for the longer path wins, so showing a folder does not show the credentials in it."""
        has_a_home = home.home().is_dir() and home.home() not in (Path("/"), Path("/tmp"))  # containers may not
        tokens = home.registry_tokens() if network else []
        rules = [
            *_rules(Access.HIDDEN, [home.home()] if has_a_home else []),
            *_rules(Access.READ, [*self._needed, *_with_their_links(tokens)]),
            *_rules(Access.HIDDEN, secrets),
            *_rules(Access.READ, _with_their_links(self._settings.readable_paths)),
        ]
        return sorted(rules, key=lambda rule: len(rule.path.parts))

    @cached_property
    def _needed(self) -> list[Path]:
        """Worked out before any command has run, so that none can widen it for the next."""
        workspace = self._workspace
        projects = [repository_around(root) or root for root in {workspace.root, workspace.origin}]
        packages = self._environment.folders_with_packages()
        of_git = list(Git(workspace.origin).files_it_needs())
        in_home = home.needed_for(workspace.origin, [*packages, *of_git, *self._environment.borrowed()])
        elsewhere = [path.resolve() for path in packages if not path.resolve().is_relative_to(home.home())]
        return [*in_home, *projects, *(path for path in elsewhere if path.is_dir())]

    def _secrets(self, network: bool) -> list[Path]:
        """The user's credentials, and the `.env` files that hold a model's key."""
        root = self._workspace.root
        files = [] if network else home.registry_tokens()
        if Path.cwd() != root:
            files.append(Path.cwd() / ".env")
        own_keys = {variable for endpoint in self._settings.endpoints.values() for variable in endpoint.variables}
        if any(MODEL_KEY.fullmatch(name) or name in own_keys for name in read_dotenv(root)):
            files.append(root / ".env")  # otherwise the project's tests may read it
        return [
            *home.credentials(),
            *self._secret_files_among_the_opened,
            *(path.resolve() for path in files if path.is_file()),
        ]

    @cached_property
    def _secret_files_among_the_opened(self) -> list[Path]:
        """The project's own are for its tests to read."""
        project = repository_around(self._workspace.origin) or self._workspace.origin
        files = [file.resolve() for path in self._settings.readable_paths for file in secret_files_under(path)]
        return [file for file in files if project not in file.parents and file not in home.registry_tokens()][
            :_MOST_MOUNTS
        ]

    def _within_the_workspace(self, permit: Permit, unkept: Iterable[str]) -> list[Rule]:
        root = self._workspace.root
        protected = [*(root / on_disk(path) for path in unkept), *_protected_paths(self._workspace, permit.git)]
        if self._records and self._records.is_relative_to(root):
            protected.append(self._records)
        return [
            *_rules(Access.WRITE, _folders_on_the_way(root, self._settings.artifacts)),
            *(
                Rule(Access.OUT_OF_SIGHT if is_run_folder(path) else Access.READ, path)
                for path in sorted(protected)
                if path.exists() and not path.is_symlink()
            ),
        ]


def _rules(access: Access, paths: Iterable[Path]) -> list[Rule]:
    return [Rule(access, path) for path in paths]


def _with_their_links(paths: Iterable[Path]) -> list[Path]:
    return [step for path in paths for step in home.with_its_links(path)]


def _folders_on_the_way(root: Path, artifacts: Path) -> list[Path]:
    """Those that lead to the run folders, outermost first. A rule of its own keeps each from being moved."""
    if not artifacts.is_dir():
        return []
    return [
        folder for folder in (*reversed(artifacts.resolve().parents), artifacts.resolve()) if root in folder.parents
    ]


def _protected_paths(workspace: Workspace, may_change_git: bool) -> list[Path]:
    """The run folders, the repositories, every `.env`, and the other secret files at the top of the workspace."""
    survey = workspace.latest_survey
    names = [path for path in survey.secret_files if "/" not in path or "/.env" in path]
    names = [path for path in names if not workspace.was_made_by_the_run(path)]
    if not may_change_git:
        names = [*survey.git_folders, *names]  # first, as the list may be cut short
    paths = [workspace.root / on_disk(name) for name in names[:_MOST_MOUNTS]]

    run_folders = [workspace.root / on_disk(name) for name in sorted(survey.run_folders)]
    if len(run_folders) > _MOST_MOUNTS:
        run_folders = sorted({folder.parent for folder in run_folders} - {workspace.root}) or run_folders
    return [*run_folders, *paths]


def paths_complained_of(output: str, complaint: re.Pattern[str], folder: Path) -> Iterator[Path]:
    """The paths that may be meant on the lines with such a complaint, by a command that ran in `folder`."""
    lines = filter(complaint.search, output.split("\n")) if complaint.search(output) else ()
    for line in list(dict.fromkeys(line[:_LONGEST_COMPLAINT] for line in lines))[:_MOST_COMPLAINTS_READ]:
        for name in dict.fromkeys([*_QUOTED.findall(line), *_BETWEEN_COLONS.findall(line), *_WORD.findall(line)]):
            yield Path(os.path.realpath(folder / os.path.expanduser(name)))


def hidden_paths_in(output: str, policy: Policy, folder: Path) -> list[str]:
    """Those of the user's home that a command has missed, as the user would type them."""
    shown = policy.paths_with(Access.READ, Access.WRITE)
    found = [
        path
        for path in paths_complained_of(output, CANNOT_READ, folder)
        if path.is_relative_to(home.home()) and policy.access_to(path) is Access.HIDDEN
        if os.path.exists(path) and not any(other.is_relative_to(path) for other in shown)
    ]
    return [f"~/{path.relative_to(home.home())}" for path in dict.fromkeys(found)]
