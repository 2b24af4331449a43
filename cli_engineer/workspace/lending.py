"""Lends a project what an install has made for it in our cache, such as `node_modules`, by way of links."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cli_engineer.core.storage import writing
from cli_engineer.toolchains.preparing import LENT_MARK, Prepared, Provision
from cli_engineer.workspace.copies import CACHES_AMONG_PACKAGES
from cli_engineer.workspace.paths import holds_dependencies, is_clutter


def lend_to_a_copy(provision: Provision, root: Path) -> None:
    """What the copy has of the user's in the same place gives way."""
    for prepared in provision:
        for product in _products_with_a_place(prepared, root):
            with writing(root / product):
                if prepared in provision.own:
                    _remove(root / product)
                _link(prepared, product, root / product)


class Loan:
    """The links in the user's own folder, which are there only while a run needs them.

    Those that a killed run has left are known by their mark and by where they lead, and the next run takes them back.
    """

    def __init__(self, root: Path, store: Path, temp: Path) -> None:
        self._root = root
        self._store = store
        self._temp = temp
        self._products: list[str] = []
        self.covers: dict[Path, Path] = {}
        """For each folder of the user's that is in the way, one of links that a sandbox can show in its place."""

    def make(self, provision: Provision) -> None:
        self.take_back()
        for prepared in provision.own:
            for product in _products_with_a_place(prepared, self._root):
                place = self._root / product
                self._take_back(place)
                self._products.append(product)
                with writing(place):
                    if not os.path.lexists(place):
                        _link(prepared, product, place)
                    elif place.is_dir():
                        self.covers[place.resolve()] = self._temp / "covers" / prepared.folder.name / product
                        _link(prepared, product, self.covers[place.resolve()])

    def take_back(self) -> None:
        for product in self._products:
            self._take_back(self._root / product)
        self._products, self.covers = [], {}

    def _take_back(self, place: Path) -> None:
        """If somebody has since installed packages there, those stay."""
        with suppress(OSError):
            if place.is_symlink():
                if place.readlink().is_relative_to(self._store):
                    place.unlink()
            elif (place / LENT_MARK).exists():
                for entry in list(_packages_in(place)):
                    if entry.is_symlink() and entry.readlink().is_relative_to(self._store):
                        entry.unlink()
                (place / LENT_MARK).unlink()
                if not any(entry.is_dir() and not entry.is_symlink() for entry in _packages_in(place)):
                    shutil.rmtree(place)


def _products_with_a_place(prepared: Prepared, root: Path) -> Iterator[str]:
    """Nothing is made or removed through a link, which may lead to the user's files."""
    for product in prepared.products:
        folder = (root / product).parent
        if folder.is_dir() and folder.resolve() == folder:
            yield product


def _link(prepared: Prepared, product: str, place: Path) -> None:
    """One link for each package, so that tools can write their caches beside them. What is there already stays."""
    source = prepared.tree / product
    if not holds_dependencies(source):
        with suppress(FileExistsError):
            place.symlink_to(source)
        return
    if place.is_symlink():
        return
    place.mkdir(parents=True, exist_ok=True)
    (place / LENT_MARK).touch()
    (place / ".gitignore").write_text("*\n")
    for entry in _packages_in(source):
        link = place / entry.relative_to(source)
        link.parent.mkdir(exist_ok=True)
        if link.parent.resolve() == link.parent:
            with suppress(FileExistsError):
                link.symlink_to(entry.readlink() if _leads_to_the_projects_own(entry, prepared.tree) else entry)


def _leads_to_the_projects_own(entry: Path, tree: Path) -> bool:
    """As the link to a package of a monorepo does, which must lead to the code that is being judged."""
    if not entry.is_symlink() or entry.readlink().is_absolute():
        return False
    target = Path(os.path.normpath(entry.parent / entry.readlink()))
    return target.is_relative_to(tree) and not is_clutter(str(target.relative_to(tree)))


def _packages_in(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name.startswith("@") and entry.is_dir() and not entry.is_symlink():
            yield from entry.iterdir()
        elif entry.name not in CACHES_AMONG_PACKAGES:
            yield entry


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
