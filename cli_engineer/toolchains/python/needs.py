"""What a Python project's tests need, what the user has of that, and the commands that would install it."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cli_engineer.toolchains.preparing import Needs, Setup
from cli_engineer.toolchains.project_files import table
from cli_engineer.toolchains.python import environment, interpreters
from cli_engineer.toolchains.python.declared import Bundle, Declared, Kind, name_of
from cli_engineer.toolchains.toolchain import Project, Site

_FOR_TESTS = re.compile(r"(^|[-_./])test(s|ing)?($|[-_./])")
_FOR_DEVELOPERS = ("", "dev", "develop", "development", "local", "ci")
_FOR_SOMETHING_ELSE = re.compile(r"doc|lint|typ|mypy|pyright|style|format|commit|build|release|publish|bench|fuzz|pkg")
_TEST_CODE = re.compile(r"(^|/)(tests?/.*|testing/.*|test_[^/]*|[^/]*_test|tests|conftest)\.py$")
_IMPORTS = (re.compile(r"\n[ \t]*(?:from|import) +(\w+)"), re.compile(r"importorskip\(.(\w+)"))
"""Each begins with fixed text, which makes the search of many large files several times quicker."""
_MOST_TEST_FILES_READ = 200
_NATIVE_CODE = (".c", ".h", ".cc", ".cpp", ".hpp", ".pyx", ".pxd", ".rs")
_INSTALLED = re.compile(r"([\w.]+?)(?:-([\w.!+]+?))?(?:-py.*)?\.(?:dist|egg)-info")
_AROUND_A_MODULES_NAME = re.compile(r"^(python_|py_?)|(_python|_py|_binary|\d+)$")
_MODULES_BY_DISTRIBUTION = {"beautifulsoup4": "bs4", "pillow": "pil", "scikit-learn": "sklearn", "attrs": "attr"}
_OLDEST_PYTHON_FOR_OUR_PYTEST = (3, 11)


def needs(project: Project, site: Site) -> Needs | None:
    survey = _Survey(project)
    if not (survey.vital or survey.chosen or survey.declared.is_a_package or survey.has_unread_requirements):
        return None
    has_an_environment = environment.of_the_user(site) is not None
    installed = _versions_in(environment.package_folders(site))
    vital = [one for one in survey.vital if _applies(one) and name_of(one) != "pytest"]
    missing = [one for one in vital if name_of(one) not in installed]
    outdated = [one for one in vital if one not in missing and not _is_met(one, installed)]
    everything = [*vital, *(one for bundle in survey.chosen for one in bundle.requirements if _applies(one))]
    has_it_all = all(_is_met(one, installed) for one in everything) and not survey.has_unread_requirements
    is_installed = survey.declared.name in installed or not survey.declared.is_a_package
    return Needs(
        steps=tuple(survey.steps()),
        requirements=tuple(map(str, vital)),
        missing=tuple(map(str, missing)),
        outdated=tuple(map(str, outdated)),
        has_an_environment=has_an_environment,
        would_gain=not has_an_environment and not (has_it_all and is_installed),
        files=(*sorted(survey.declared.files_read), *survey.native_code),
        covers_its_packages=bool(table(survey.declared.pyproject, "tool", "uv", "workspace")),
    )


class _Survey:
    """Chooses among what is declared."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.declared = Declared(project)

    @cached_property
    def chosen(self) -> list[Bundle]:
        """Those that are named for the tests, or installed for them. Only failing that, those for developers."""
        declared = self.declared
        bundles = [one for one in declared.bundles if one not in declared.runtime_files]
        bundles = [one for one in bundles if not _FOR_SOMETHING_ELSE.search(one.purpose)]
        named = [one for one in bundles if _FOR_TESTS.search(one.purpose)]
        named = [one for one in named if _FOR_TESTS.fullmatch(one.purpose)] or named
        used = [one for one in bundles if one not in named and declared.is_used_for_the_tests(one)]
        for_developers = [one for one in bundles if one.purpose in _FOR_DEVELOPERS]
        if any(one.requirements for one in named):
            return [*named, *(one for one in used if one not in for_developers)]
        return [*named, *used] if any(one.requirements for one in used) else [*named, *for_developers]

    @cached_property
    def vital(self) -> list[Requirement]:
        """Those of the program itself, and those that its tests import or its runner loads."""
        for_tests = [one for bundle in self.chosen for one in bundle.requirements if self._is_used_by_tests(one)]
        return list(dict.fromkeys([*self._of_the_runtime, *for_tests]))

    @property
    def has_unread_requirements(self) -> bool:
        """As when a file names only addresses or folders."""
        texts = [self._project.text(file.name) for file in self.declared.runtime_files if not file.requirements]
        return any(re.search(r"^\s*[^#\s]", text, re.MULTILINE) for text in texts)

    @property
    def native_code(self) -> list[str]:
        """An install compiles it, so other code needs another install."""
        return [path for path in self._project.listing() if path.endswith(_NATIVE_CODE) and self.declared.is_a_package]

    def steps(self) -> Iterator[Setup]:
        paths = self._project.listing()
        pyproject = self.declared.pyproject
        loose = self._extra_requirements
        if "uv.lock" in paths or table(pyproject, "tool", "uv", "sources"):
            yield Setup(shlex.join(["uv", "sync", "--inexact", *self._options("--extra", "--group")]))
        elif "poetry.lock" in paths or table(pyproject, "tool", "poetry", "dependencies"):
            yield self._with_poetry()
        else:
            yield self._with_pip()
            return
        if others := [*self._files_and_loose(Kind.FILE, Kind.LOOSE), *loose]:
            yield Setup(shlex.join(["pip", "install", *others]))

    def _with_poetry(self) -> Setup:
        install = shlex.join(["poetry", "install", *self._options("--extras", "--with")])
        return Setup(
            install,
            stand_in=f"{{ poetry check --lock 2>/dev/null || poetry lock; }} && {install}",
            fallback=f"{install} --no-root",
        )

    def _with_pip(self) -> Setup:
        """A tool that no test uses, such as one for the manual, must not keep the tests from running."""
        declared = self.declared
        extras = [one.name for one in self.chosen if one.kind is Kind.EXTRA]
        runtime = [word for file in declared.runtime_files for word in ("-r", file.name)]
        if declared.is_a_package:
            whole = [
                "-e",
                f".[{','.join(extras)}]" if extras else ".",
                *self._files_and_loose(Kind.FILE, Kind.LOOSE, Kind.GROUP),
            ]
            least = ["-e", "."]
        else:
            least = [str(one) for one in declared.in_the_manifest]
            whole = [*least, *self._files_and_loose(*Kind)]
        least += [str(one) for one in self.vital if one not in self._of_the_runtime]
        command, fallback = (
            shlex.join(["pip", "install", *runtime, *words, *self._extra_requirements]) for words in (whole, least)
        )
        has_less = any(one not in self.vital for bundle in self.chosen for one in bundle.requirements)
        return Setup(command, fallback=fallback if has_less and fallback != "pip install" else "")

    def _options(self, for_an_extra: str, for_a_group: str) -> list[str]:
        options = {Kind.EXTRA: for_an_extra, Kind.GROUP: for_a_group}
        return [word for one in self.chosen if one.kind in options for word in (options[one.kind], one.name)]

    def _files_and_loose(self, *kinds: Kind) -> list[str]:
        bundles = [bundle for bundle in self.chosen if bundle.kind in kinds]
        files = [word for bundle in bundles if bundle.kind is Kind.FILE for word in ("-r", bundle.name)]
        loose = [str(one) for bundle in bundles if bundle.kind is not Kind.FILE for one in bundle.requirements]
        return [*files, *dict.fromkeys(loose)]

    @cached_property
    def _extra_requirements(self) -> list[str]:
        """What the tests use and no chosen bundle has, if the project names it anywhere."""
        have = {name_of(one) for one in (*self.vital, *(one for bundle in self.chosen for one in bundle.requirements))}
        have.add(self.declared.name)
        named = [
            *(one for bundle in self.declared.bundles for one in bundle.requirements),
            *self.declared.named_by_the_ci,
        ]
        found = {name_of(one): str(one) for one in reversed(named) if self._is_used_by_tests(one)}
        if interpreters.choose(self._project).version < _OLDEST_PYTHON_FOR_OUR_PYTEST:
            found.setdefault("pytest", "pytest")
        return [found[name] for name in sorted(found.keys() - have)]

    @cached_property
    def _of_the_runtime(self) -> list[Requirement]:
        return [
            *self.declared.in_the_manifest,
            *(one for file in self.declared.runtime_files for one in file.requirements),
        ]

    def _is_used_by_tests(self, requirement: Requirement) -> bool:
        name = name_of(requirement)
        module = name.replace("-", "_")
        likely = {module, _AROUND_A_MODULES_NAME.sub("", module), _MODULES_BY_DISTRIBUTION.get(name)}
        return name.startswith("pytest") or not self._imported_by_tests.isdisjoint(likely)

    @cached_property
    def _imported_by_tests(self) -> set[str]:
        paths = sorted(filter(_TEST_CODE.search, self._project.listing()), key=lambda path: path.count("/"))
        code = "".join(f"\n{self._project.text(path)}" for path in paths[:_MOST_TEST_FILES_READ])
        return {name.lower() for pattern in _IMPORTS for name in pattern.findall(code)}


def _versions_in(folders: Iterable[Path]) -> dict[str, str]:
    """By the name of each distribution. The version is empty where the name of its folder does not give it."""
    names: Sequence[str] = [path.name for folder in folders for path in folder.glob("*-info")]
    return {
        canonicalize_name(found[1]): found[2] or "" for found in map(_INSTALLED.fullmatch, reversed(names)) if found
    }


def _applies(requirement: Requirement) -> bool:
    """One that depends on the version of Python is left out, as the user's need not be ours."""
    marker = requirement.marker
    return marker is None or ("python" not in str(marker) and marker.evaluate({"extra": ""}))


def _is_met(requirement: Requirement, installed: dict[str, str]) -> bool:
    version = installed.get(name_of(requirement))
    return version == "" or (version is not None and requirement.specifier.contains(version, prereleases=True))
