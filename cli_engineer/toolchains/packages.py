"""Finds the packages of a project, each of which is a folder with a manifest."""

import re
from pathlib import PurePosixPath

from cli_engineer.toolchains.toolchain import Project

_NOT_THE_PRODUCT = re.compile(r"(^|/)(tests?|__tests__|testdata|fixtures?|examples?|samples?|templates?)/")


def product_files(project: Project) -> list[str]:
    """Without those that are only material for it, the shallowest first."""
    paths = [path for path in project.listing() if not _NOT_THE_PRODUCT.search(path)]
    return sorted(paths, key=lambda path: path.count("/"))


def folders_with(project: Project, manifest: str) -> list[str]:
    """The root is the empty string."""
    return [path.rpartition("/")[0] for path in product_files(project) if PurePosixPath(path).name == manifest]


def text_in(project: Project, folder: str, name: str) -> str:
    return project.text(str(PurePosixPath(folder, name)))
