"""What a project's own files say: where its packages are, and which commands its CI, tox or the like spell out."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from cli_engineer.core.records.base import Json
from cli_engineer.toolchains.toolchain import Project

SCENARIOS_IN_A_PROJECT = "tests/scenarios"
"""Where `export` puts them. At the top, setuptools would take the folder for the project's package."""
START_OF_THE_SCENARIOS = f"{SCENARIOS_IN_A_PROJECT}/start.json"

_NOT_THE_PRODUCT = re.compile(r"(^|/)(tests?|__tests__|testdata|fixtures?|examples?|samples?|templates?)/")

AUTOMATION_FILE = re.compile(
    r"Makefile|[Jj]ustfile|tox\.ini|\.pre-commit-config\.yaml"
    r"|\.github/workflows/.*|\.(gitlab-ci|travis)\.yml|\.circleci/config\.yml|azure-pipelines\.yml"
    r"|(scripts?/|bin/)?(run[-_]?)?tests?(\.sh)?"
)
_LEAD = re.compile(
    r"^[\s@-]*((run:|script:|command:|commands\s*=)\s*)?"
    r"((uv|poetry|pdm|pipenv|hatch) run (--[\w-]+(=\S+)? )*|uvx |python3? -m )*"
)
_NOXS_COMMAND = re.compile(r"session\.run\(([^()]*)")
_STRING = re.compile(r"""(?<![=:{]) ?["']([^"'\n]*)["']\s*(?:,|$)""")
_TOXS_PYTHON = re.compile(r"\{env_?python\}")
_TOXS_FOLDERS = re.compile(r"\{(toxinidir|tox_root|env_?site_?packages_?dir)\}/")
_TOXS_ARGUMENTS = re.compile(r"\{posargs:?([^{}]*)\}")
_NEEDS_ITS_CONTEXT = re.compile(r"[$`{|;&<>\\]")


class ListedOnce:
    """A Project that is about to be put before every toolchain, each of which would have its files listed again.

    Its scenarios are left out, since they are in Python whatever the project is in.
    """

    def __init__(self, project: Project) -> None:
        self.root = project.root
        self.text = project.text
        self.listing = cache(lambda: without_scenarios(project.listing()))


def keeps_scenarios(project: Project) -> bool:
    return (project.root / START_OF_THE_SCENARIOS).is_file()


def without_scenarios(paths: list[str]) -> list[str]:
    if START_OF_THE_SCENARIOS not in paths:
        return paths
    return [path for path in paths if not path.startswith(f"{SCENARIOS_IN_A_PROJECT}/")]


def product_files(project: Project) -> list[str]:
    """Without those that are only material for it, the shallowest first."""
    paths = [path for path in project.listing() if not _NOT_THE_PRODUCT.search(path)]
    return sorted(paths, key=lambda path: path.count("/"))


def folders_with(project: Project, manifest: str) -> list[str]:
    """The root is the empty string."""
    return [path.rpartition("/")[0] for path in product_files(project) if PurePosixPath(path).name == manifest]


def text_in(project: Project, folder: str, name: str) -> str:
    return project.text(str(PurePosixPath(folder, name)))


def toml_in(text: str) -> Json:
    """Empty if it is not valid, which the tool that it is for can put better."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}


def table(settings: Json, *names: str) -> Json:
    """Empty if the settings have none there, or something else."""
    for name in names:
        inner = settings.get(name)
        settings = inner if isinstance(inner, dict) else {}
    return settings


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list | tuple) else []


def automation_lines(project: Project) -> list[str]:
    """Every line of those files that is no comment, without what only launches a program."""
    texts = [project.text(path) for path in project.listing() if AUTOMATION_FILE.fullmatch(path)]
    lines = [line for text in texts for line in re.sub(r" *\\\n\s*", " ", text).splitlines()]
    lines += [shlex.join(_STRING.findall(call.strip())) for call in _NOXS_COMMAND.findall(project.text("noxfile.py"))]
    plain = [without_launcher(_without_toxs_placeholders(line)) for line in lines]
    return [line.removesuffix(' "$@"') for line in dict.fromkeys(plain) if line and not line.startswith("#")]


def _without_toxs_placeholders(line: str) -> str:
    return _TOXS_ARGUMENTS.sub(r"\1", _TOXS_FOLDERS.sub("", _TOXS_PYTHON.sub("python", line)))


def without_launcher(line: str) -> str:
    return _LEAD.sub("", line).strip()


def spelled_out(lines: list[str], program: str) -> list[str]:
    """The lines that start with this pattern, and can be run as they stand."""
    return [line for line in lines if re.match(rf"({program})( |$)", line) and not _NEEDS_ITS_CONTEXT.search(line)]


def mentions(lines: list[str], pattern: str) -> bool:
    return any(re.search(pattern, line) for line in lines)


def path_dependencies(manifest: Path, pattern: str) -> Iterator[Path]:
    """The folders that the pattern's group names in a manifest, and that have such a manifest themselves."""
    text = manifest.read_text(errors="replace") if manifest.is_file() else ""
    for named in re.findall(pattern, text):
        if (manifest.parent / named / manifest.name).is_file():
            yield manifest.parent / named
