"""The records with which a toolchain says what a project needs installed, and is told what has been."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

LENT_MARK = ".cli-engineer-lent"
"""A folder of packages that has this file is not the user's. It holds links to an environment of ours."""


@dataclass(frozen=True)
class Setup:
    """One of the commands that make a project ready to test and to start."""

    typed: str
    """As its owner types it."""
    folder: str = ""
    downloads: bool = False
    stand_in: str | None = None
    """What is run here in its place. It is empty if there is nothing to do."""
    fallback: str = ""
    """A command that asks for less, and is tried if this one fails."""
    is_worth_telling: bool = True
    """Whether its success says anything about the project."""

    @property
    def command(self) -> str:
        return self.typed if self.stand_in is None else self.stand_in


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What one package's own files ask for, and how far the user's environment meets that."""

    steps: tuple[Setup, ...]
    """They install all of it into an empty environment."""
    requirements: tuple[str, ...] = ()
    """Those that the tests cannot do without, each with its versions."""
    missing: tuple[str, ...] = ()
    """Those of them that the user does not have."""
    outdated: tuple[str, ...] = ()
    """Those that the user has in another version."""
    has_an_environment: bool = False
    """Whether the user keeps one for this project, and does not merely happen to have some packages."""
    would_gain: bool = False
    """Whether an environment of its own would serve it better, even if nothing is missing."""
    files: tuple[str, ...] = ()
    """What the steps read, beside the usual manifests."""
    covers_its_packages: bool = False
    """Whether the steps also install the packages in its folders, as for a workspace."""
    hindrance: str = ""
    """Why it cannot be installed from here, and what to do."""
    misfit: str = ""
    """How the user's runtime differs from what it asks for. Its tests may run all the same."""


@dataclass(frozen=True, kw_only=True)
class Manager:
    """A package manager, and how to ask it where it gets packages from."""

    programs: str
    """A pattern for a command that uses it."""
    question: str
    """A command that prints those addresses, and `proxy URL` if it has one. It runs far from the project."""
    is_watched: bool = False
    """For a manager that cannot say. The question then fetches something, and is watched to see where it goes."""


@dataclass(frozen=True)
class Prepared:
    """An environment in our cache."""

    folder: Path
    ecosystems: tuple[str, ...]
    package: str
    tree: Path
    """The copy of the project in which it was installed. Only the `products` and the `lock_files` are left of that."""
    products: tuple[str, ...] = ()
    """What the install made in the project and the tests need, such as `node_modules`."""
    lock_files: tuple[str, ...] = ()
    """Those that the install wrote."""
    refused: tuple[str, ...] = ()
    """The hosts that the install asked for, and had to do without."""

    @property
    def content(self) -> Path:
        """All that the install may write."""
        return self.folder / "content"

    @property
    def tools(self) -> Path:
        """Holds the package managers that the user does not have."""
        return self.folder / "tools"


@dataclass(frozen=True)
class Provision:
    """The environments of ours that one version of a project runs with."""

    own: tuple[Prepared, ...] = ()
    spare: tuple[Prepared, ...] = ()
    """For old code, those of the new. They give it the packages that it lacks altogether, which new tests may need."""

    def __iter__(self) -> Iterator[Prepared]:
        return iter((*self.own, *self.spare))


def nearest(environments: Sequence[Prepared], ecosystem: str, package: str) -> Prepared | None:
    """The package's own, or else that of a folder around it."""
    around = [one for one in environments if ecosystem in one.ecosystems and Path(package).is_relative_to(one.package)]
    return max(around, key=lambda one: len(one.package), default=None)
