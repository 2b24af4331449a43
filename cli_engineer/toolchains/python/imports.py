"""What has to be on `PYTHONPATH`: the code that is being tried, and pytest where an environment has none."""

import importlib.util
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cli_engineer.toolchains.toolchain import Site

_PYTEST_AND_ITS_NEEDS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_QUOTED_PATH = re.compile(r"'(/[^']+)'")


def has_package(environment: Path, name: str) -> bool:
    return any(environment.glob(f"lib/*/site-packages/{name}"))


def import_path(site: Site, environment: Path | None, inherited: str) -> list[str]:
    """An editable install leads to the project itself, so in a scratch copy the same folders of the copy go first."""
    folders = [*_source_folder(site.folder / site.package), *map(Path, filter(None, inherited.split(":")))]
    if site.is_clean:
        folders = []
    if environment and site.folder != site.origin:
        folders += [
            folder
            for folder in _editable_folders(environment)
            if _in_the_copy(site, folder).is_relative_to(site.folder)
        ]
    if environment and not has_package(environment, "pytest"):
        folders.append(_lend_pytest(environment, site.temp))
    return [str(_in_the_copy(site, folder)) for folder in dict.fromkeys(folders)]


def _in_the_copy(site: Site, folder: Path) -> Path:
    for original in (site.project, site.origin):
        if folder.is_relative_to(original) and not folder.is_relative_to(site.temp):
            return site.folder / folder.relative_to(original)
    return folder


def _source_folder(package: Path) -> list[Path]:
    """`src`, if there is one and nothing in it would hide a module of the standard library."""
    source = package / "src"
    modules = {path.stem for path in source.glob("*") if path.suffix == ".py" or (path / "__init__.py").exists()}
    return [source] if source.is_dir() and modules.isdisjoint(sys.stdlib_module_names) else []


def _editable_folders(environment: Path) -> Iterator[Path]:
    """Most installers list them in a `.pth` file. Setuptools may write a finder that names each package's folder."""
    for file in environment.glob("lib/*/site-packages/*.pth"):
        yield from (Path(line) for line in file.read_text(errors="replace").splitlines() if line.startswith("/"))
    for file in environment.glob("lib/*/site-packages/__editable__*_finder.py"):
        mapping = file.read_text(errors="replace").partition("MAPPING")[2].partition("\n")[0]
        yield from (Path(package).parent for package in _QUOTED_PATH.findall(mapping))


def _lend_pytest(environment: Path, temp: Path) -> Path:
    """A folder of links to our own pytest, and to those of its needs that the environment lacks."""
    folder = temp / "lent"
    folder.mkdir(exist_ok=True)
    for name in _PYTEST_AND_ITS_NEEDS:
        found = importlib.util.find_spec(name)
        if found and found.origin and not has_package(environment, name):
            ours = Path(found.origin).parent if found.submodule_search_locations else Path(found.origin)
            with suppress(FileExistsError):
                (folder / ours.name).symlink_to(ours)
    return folder
