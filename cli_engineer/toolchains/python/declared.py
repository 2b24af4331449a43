"""The requirements that a Python project declares, wherever it does so, and which of them its CI or tox installs."""

import ast
import configparser
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from cli_engineer.core.records.base import Json
from cli_engineer.toolchains.project_files import AUTOMATION_FILE, strings, table, toml_in
from cli_engineer.toolchains.toolchain import Project

_REQUIREMENTS_FILE = re.compile(r"((tests?|ci)/)?([\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.txt")
_NAMES_FOR_THE_RUNTIME = ("", "base", "common", "main", "default")
_INCLUDES = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S+)")
_COMMENT = re.compile(r"(^|\s)#.*|\s--hash\S+")
_RUNS_TESTS = re.compile(r"pytest|unittest|\btox\b|\bnox\b|\btests?\b")
_INSTALLS = re.compile(r"(?:pip3? install|(?:uv|poetry|pdm) (?:sync|install|run)|session\.install\()(.*)")
_GIVEN_TO_PIP = re.compile(r"(?:pip3? install|session\.install\()([^&|;#\n]*)")
_OPTION_WITH_A_VALUE = re.compile(r"(?<![\w-])(-[rcefit]|--(group|python|target|only-binary|no-binary))[ =\"',]+\S+")
_WORD = re.compile(r"""[^\s"'()]+""")
_EXTRAS = re.compile(r"\.\[([\w, -]+)\]|(?:--extras?|-E)[ =]([\w,-]+)")
_GROUPS = re.compile(r"(?:--group|--with|-G)[ =]([\w,-]+)")
_TOXS_CONDITION = re.compile(r"[\w{},!.-]+: ")


class Kind(Enum):
    """The ways in which a project groups its requirements."""

    EXTRA = auto()
    GROUP = auto()
    FILE = auto()
    LOOSE = auto()
    """They stand in the settings of a tool that is not used here, such as tox."""


class Bundle(NamedTuple):
    """Requirements that are installed together."""

    kind: Kind
    name: str
    """For a file, that is its path."""
    requirements: tuple[Requirement, ...]

    @property
    def purpose(self) -> str:
        """Such as `test`, for `requirements-test.txt` too."""
        return re.sub(r"requirements|\.txt$", "", self.name).strip("-_./").lower()


class Declared:
    """Reads the files, and never runs one."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.pyproject = toml_in(project.text("pyproject.toml"))
        self._poetry = table(self.pyproject, "tool", "poetry")
        self._setup_cfg = _ini_in(project.text("setup.cfg"))
        self._tox = _ini_in(project.text("tox.ini")).get("testenv", {})
        self._setup_py = _arguments_of_setup(project.text("setup.py"))
        self.files_read: set[str] = set()

    @property
    def name(self) -> str:
        tables = (table(self.pyproject, "project"), self._poetry, self._setup_py, self._setup_cfg.get("metadata", {}))
        return canonicalize_name(next((str(found["name"]) for found in tables if "name" in found), ""))

    @property
    def is_a_package(self) -> bool:
        """An application may have a `[project]` only to list its dependencies, and then cannot be installed itself."""
        return "build-system" in self.pyproject or "setup(" in self._project.text("setup.py")

    @cached_property
    def in_the_manifest(self) -> tuple[Requirement, ...]:
        return _parsed([
            *strings(table(self.pyproject, "project").get("dependencies")),
            *_from_a_table(table(self._poetry, "dependencies")),
            *_from_a_table(table(toml_in(self._project.text("Pipfile")), "packages")),
            *self._setup_cfg.get("options", {}).get("install_requires", "").splitlines(),
            *strings(self._setup_py.get("install_requires")),
        ])  # fmt: skip

    @cached_property
    def runtime_files(self) -> list[Bundle]:
        """Beside a manifest, a plain `requirements.txt` is usually a list of the developers' tools."""
        reads_a_file = "requirements" in self._project.text("setup.py") + str(
            table(self.pyproject, "tool", "setuptools")
        )
        if self.in_the_manifest or (self.is_a_package and not reads_a_file):
            return []
        return [one for one in self.bundles if one.kind is Kind.FILE and one.purpose in _NAMES_FOR_THE_RUNTIME]

    @cached_property
    def bundles(self) -> list[Bundle]:
        found = [Bundle(Kind.EXTRA, name, self._expanded(lines)) for name, lines in self._extras.items()]
        found += [Bundle(Kind.GROUP, name, self._expanded(lines)) for name, lines in self._groups.items()]
        files = filter(_REQUIREMENTS_FILE.fullmatch, self._project.listing())
        found += [Bundle(Kind.FILE, path, self._expanded(self._lines_of(path))) for path in files]
        return found + [Bundle(Kind.LOOSE, name, self._expanded(lines)) for name, lines in self._loose.items() if lines]

    def is_used_for_the_tests(self, bundle: Bundle) -> bool:
        """By tox, or by a file of the CI that runs tests."""
        commands = "\n".join(self._install_commands)
        if bundle.kind is Kind.FILE:
            return bool(re.search(rf"(-r|--requirement)[ =\"',]*(\S*/)?{re.escape(bundle.name)}", commands))
        is_an_extra = bundle.kind is Kind.EXTRA
        named = [
            word for found in (_EXTRAS if is_an_extra else _GROUPS).finditer(commands) for word in found.groups("")
        ]
        setting = "extras" if is_an_extra else "dependency_groups"
        named += [self._tox.get(setting, ""), *strings(self._toxs_table.get(setting))]
        return bundle.name in re.findall(r"[\w-]+", " ".join(named))

    @cached_property
    def named_by_the_ci(self) -> tuple[Requirement, ...]:
        """Those that it gives to pip by name. A folder's name must not pass for that of a stranger's package."""
        lists = [*(found for text in self._automation for found in _GIVEN_TO_PIP.findall(text)), *self._loose["test"]]
        words = [word for text in lists for word in _WORD.findall(_OPTION_WITH_A_VALUE.sub("", text))]
        own = {part.removesuffix(".py") for path in self._project.listing() for part in path.split("/")}
        return tuple(one for one in _parsed(word for word in words if "/" not in word) if one.name not in own)

    @cached_property
    def _install_commands(self) -> list[str]:
        return [*(command for text in self._automation for command in _INSTALLS.findall(text)), *self._loose["test"]]

    @cached_property
    def _automation(self) -> list[str]:
        """The text of each such file that runs tests."""
        paths = [*filter(AUTOMATION_FILE.fullmatch, self._project.listing()), "noxfile.py"]
        return [text.replace("\\\n", " ") for text in map(self._project.text, paths) if _RUNS_TESTS.search(text)]

    @cached_property
    def _toxs_table(self) -> Json:
        settings = table(self.pyproject, "tool", "tox") or toml_in(self._project.text("tox.toml"))
        return table(settings, "env_run_base")

    @cached_property
    def _extras(self) -> dict[str, list[str]]:
        extras = table(self.pyproject, "project", "optional-dependencies") | table(self._poetry, "extras")
        in_setup_cfg = {
            name: text.splitlines() for name, text in self._setup_cfg.get("options.extras_require", {}).items()
        }
        return {
            name: strings(lines) for name, lines in (extras | table(self._setup_py, "extras_require")).items()
        } | in_setup_cfg

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        groups = {name: list(self._standard_group(name)) for name in table(self.pyproject, "dependency-groups")}
        for name in table(self._poetry, "group"):
            groups.setdefault(name, []).extend(_from_a_table(table(self._poetry, "group", name, "dependencies")))
        older = [
            *_from_a_table(table(self._poetry, "dev-dependencies")),
            *strings(table(self.pyproject, "tool", "uv").get("dev-dependencies")),
        ]
        return groups | ({"dev": [*groups.get("dev", ()), *older]} if older else {})

    def _standard_group(self, name: str, seen: tuple[str, ...] = ()) -> Iterator[str]:
        entries = table(self.pyproject, "dependency-groups").get(name)
        yield from strings(entries)
        for entry in entries if isinstance(entries, list) and name not in seen else ():
            if isinstance(entry, dict):
                yield from self._standard_group(str(entry.get("include-group")), (*seen, name))

    @cached_property
    def _loose(self) -> dict[str, list[str]]:
        """Of tox's, only those that hold in all its environments."""
        tool = table(self.pyproject, "tool")
        of_tox = [*self._tox.get("deps", "").splitlines(), *strings(self._toxs_table.get("deps"))]
        for_tests = [line.strip() for line in of_tox if not _TOXS_CONDITION.match(line.strip())]
        for_tests += strings(self._setup_py.get("tests_require"))
        for_tests += strings(table(tool, "pdm", "dev-dependencies").get("test"))
        for name in ("test", "hatch-test"):
            for setting in ("dependencies", "extra-dependencies"):
                for_tests += strings(table(tool, "hatch", "envs", name).get(setting))
        for_developers = [
            *strings(table(tool, "hatch", "envs", "default").get("dependencies")),
            *strings(table(tool, "pdm", "dev-dependencies").get("dev")),
            *_from_a_table(table(toml_in(self._project.text("Pipfile")), "dev-packages")),
        ]
        in_some_environments = [_TOXS_CONDITION.sub("", line.strip(), count=1) for line in of_tox]
        return {"test": for_tests, "dev": for_developers, "tox": in_some_environments}

    def _lines_of(self, path: str, seen: tuple[str, ...] = ()) -> Iterator[str]:
        self.files_read.add(path)
        for line in self._project.text(path).replace("\\\n", " ").splitlines() if path not in seen else ():
            if found := _INCLUDES.match(line.strip()):
                included = posixpath.normpath(posixpath.join(posixpath.dirname(path), found[2]))
                lines = list(self._lines_of(included, (*seen, path)))
                yield from lines if found[1] in ("-r", "--requirement") else ()
            else:
                yield line

    def _expanded(self, lines: Iterable[str], seen: tuple[str, ...] = ()) -> tuple[Requirement, ...]:
        """A project can name its own extras among its requirements."""
        found: list[Requirement] = []
        for requirement in _parsed(lines):
            if name_of(requirement) != self.name:
                found.append(requirement)
                continue
            for extra in sorted(requirement.extras.difference(seen)):
                found += self._expanded(self._extras.get(extra, ()), (*seen, extra))
        return tuple(found)


def name_of(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _parsed(lines: Iterable[str]) -> tuple[Requirement, ...]:
    """Options and paths are passed over, as only an installer has to understand those."""
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            found.append(Requirement(_COMMENT.sub("", line).strip()))
    return tuple(found)


def _from_a_table(dependencies: Json) -> Iterator[str]:
    """As Poetry and Pipenv write them."""
    for name, wanted in dependencies.items():
        details = wanted if isinstance(wanted, dict) else {"version": wanted}
        is_conditional = isinstance(wanted, list) or details.keys() & {"optional", "python", "platform", "markers"}
        if name != "python" and not is_conditional:
            yield name + _as_a_specifier(str(details.get("version", "")))


def _as_a_specifier(version: str) -> str:
    if version.startswith(("^", "~")) and "=" not in version:
        return f">={version[1:]}"
    if version[:1].isdigit():
        return f"=={version}"
    return "" if "*" in version or "|" in version else version


def _ini_in(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def _arguments_of_setup(script: str) -> Json:
    """Those that are written out, in the call or in a variable."""
    try:
        nodes = list(ast.walk(ast.parse(script)))
    except (SyntaxError, ValueError):
        return {}
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}

    def value_of(node: ast.expr) -> object:
        node = variables.get(ast.unparse(node), node)
        if isinstance(node, ast.Dict):
            return {
                str(value_of(key)): _literal(variables.get(ast.unparse(value), value))
                for key, value in zip(node.keys, node.values, strict=True)
                if key
            }
        return _literal(node)

    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup")]
    return {keyword.arg: value_of(keyword.value) for call in calls for keyword in call.keywords if keyword.arg}


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
