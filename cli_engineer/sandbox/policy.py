"""What one command may touch, in terms that every back end understands."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

FULL_PROTECTION = "writes only in the workspace; .git and run folders read-only; no outside network; home hidden"


class Access(StrEnum):
    """What a command may do with a path."""

    HIDDEN = auto()
    OUT_OF_SIGHT = auto()
    """Read-only, and also empty where a back end can make it look so. A formatter would trip over its content."""
    READ = auto()
    WRITE = auto()
    """Everything but moving or removing the path itself."""


class Rule(NamedTuple):
    """It holds for the path and all that is under it. Only the path's last part may be a link."""

    access: Access
    path: Path


class Mount(NamedTuple):
    """For a back end with namespaces: `target` shows `source`, or else nothing."""

    access: Access
    source: Path
    target: Path

    @property
    def is_blank(self) -> bool:
        return self.access in (Access.HIDDEN, Access.OUT_OF_SIGHT)


@dataclass(frozen=True)
class StandIn:
    """Puts a copy at its project's own path, so that whatever knows that path leads to the copy.

    The copy links to what was not worth copying. Those links would then lead back to themselves, so they go through
    `alias`. Outside the sandbox that is a link to `original`, and inside it `original` is mounted there.
    """

    project: Path
    original: Path
    """The project, or the repository around it."""
    alias: Path
    """It is alone in its folder."""


@dataclass(frozen=True)
class Policy:
    """An ordered list of rules, in which a later one overrides an earlier. What none mentions can only be read."""

    workspace: Path
    """Where the command starts."""
    temp: Path
    rules: tuple[Rule, ...]
    network: bool = False
    stand_in: StandIn | None = None
    """If the workspace is a copy, and the back end `can_mount`."""
    services: Mapping[int, str] = field(default_factory=dict)
    """By port, the commands that are started in the sandbox first."""
    open_ports: tuple[int, ...] = ()
    """Those of the user's own loopback that it may reach without the `network`."""
    covers: Mapping[Path, Path] = field(default_factory=dict)
    """By a folder of the workspace, the one that is shown in its place. Only for a back end that `can_mount`."""

    @cached_property
    def in_force(self) -> list[Rule]:
        """The rules that make a difference. One for a folder comes before those for its content."""
        lasting: dict[Path, Access] = {}
        for access, path in reversed(self.rules):
            if lasting.keys().isdisjoint([path, *path.parents]):
                lasting[path] = access
        return [
            Rule(access, path)
            for path, access in reversed(lasting.items())
            if access is Access.WRITE or access is not _access_by(lasting, path.parent)
        ]

    def access_to(self, path: Path) -> Access:
        return _access_by({rule.path: rule.access for rule in self.in_force}, path)

    def paths_with(self, *accesses: Access) -> list[Path]:
        return [rule.path for rule in self.in_force if rule.access in accesses]

    @property
    def permissions(self) -> tuple[object, ...]:
        """What an approval, or a secret file that the command names, can change."""
        writable = [path for path in self.paths_with(Access.WRITE) if not path.is_relative_to(self.workspace)]
        return self.network, self.open_ports, *self.covers.values(), *writable, None, *self.paths_with(Access.HIDDEN)

    def sealed(self, temp: Path) -> "Policy":
        """It has no network, and can write nothing but `temp`. Only for a back end that `can_seal`."""
        rules = [Rule(Access.READ, rule.path) if rule.access is Access.WRITE else rule for rule in self.rules]
        return replace(self, temp=temp, rules=(*rules, Rule(Access.WRITE, temp)), network=False)

    @property
    def mounts(self) -> list[Mount]:
        """In the order in which they have to be made."""
        mounts = [Mount(access, path, path) for access, path in self.in_force]
        if self.stand_in is None:
            return [*mounts, *(Mount(Access.WRITE, shown, folder) for folder, shown in self.covers.items())]
        project, original, alias = self.stand_in.project, self.stand_in.original, self.stand_in.alias
        second_views = [
            Mount(Access.READ, original, alias),
            Mount(self.access_to(self.workspace), self.workspace, project),
        ]
        hidden_again = [
            Mount(Access.HIDDEN, path, view.target / path.relative_to(view.source))
            for view in second_views
            for path in self.paths_with(Access.HIDDEN)
            if path.is_relative_to(view.source)
        ]
        uncovered = [mount for mount in mounts if not mount.target.is_relative_to(project)]
        return [*uncovered, Mount(Access.HIDDEN, alias.parent, alias.parent), *second_views, *hidden_again]


def _access_by(rules: dict[Path, Access], path: Path) -> Access:
    return next((rules[step] for step in (path, *path.parents) if step in rules), Access.READ)
