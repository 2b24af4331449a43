"""The user's home is hidden from commands. This says what stays in sight there, and what never comes into it."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cli_engineer.config.credentials import anthropic_folder
from cli_engineer.core.storage import user_folder
from cli_engineer.toolchains.registry import gather

SKILL_FOLDERS = (".agents/skills", ".claude/skills")

_CREDENTIALS = (
    ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".netrc", ".git-credentials", ".pgpass", ".env",
    ".config/gh", ".config/gcloud", ".config/git/credentials", ".cache/huggingface/token", ".codex", ".claude",
    ".password-store", ".local/share/keyrings", "Library/Keychains", *gather(lambda t: t.packages.credentials),
)  # fmt: skip
_FOR_ANY_LANGUAGE = (
    "~/.gitconfig", "~/.config/git", "~/.asdf", "$ASDF_DATA_DIR", "~/.local/share/mise", "~/.config/mise",
    "~/.local/state/mise", "~/.nix-profile", "$SSL_CERT_FILE", "$SSL_CERT_DIR", "$CURL_CA_BUNDLE",
    "$LD_LIBRARY_PATH", "$PKG_CONFIG_PATH", "$CPATH", "$LIBRARY_PATH", *(f"~/{folder}" for folder in SKILL_FOLDERS),
)  # fmt: skip
_FROM_ABOVE = (".tool-versions", "mise.toml", ".editorconfig", *gather(lambda t: t.packages.from_above))
_SHARED_BY_ALL_PROGRAMS = (".local", ".local/share", ".config", ".cache", "Library")
_FOLDERS_OF_PROGRAMS = ("bin", "sbin", "condabin", "shims")
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "pkg")
_OF_THE_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")


def home() -> Path:
    return Path.home().resolve()


def credentials() -> list[Path]:
    """Those that exist, and our own settings and copies."""
    paths = [*(Path.home() / name for name in _CREDENTIALS), user_folder("config"), user_folder("state")]
    paths.append(anthropic_folder())
    if identity_token := os.environ.get("ANTHROPIC_IDENTITY_TOKEN_FILE"):
        paths.append(Path(identity_token))
    # Some people call their virtual environment `.env`.
    return [path.resolve() for path in paths if os.path.exists(path) and not os.path.exists(path / "pyvenv.cfg")]


def registry_tokens() -> list[Path]:
    paths = [Path.home() / name for name in gather(lambda t: t.packages.registry_tokens)]
    return list(filter(os.path.exists, paths))


def settings_of_tools() -> list[Path]:
    """The files that tools cannot do without, and in which people also keep passwords."""
    return [path for path in (*_named_by_toolchains(), *registry_tokens()) if os.path.isfile(path)]


def needed_for(project: Path, others: Iterable[Path]) -> list[Path]:
    """Interpreters, environments, programs and caches, with each link on the way to them. `others` are needed too."""
    ours = [Path(sys.executable), Path(sys.base_prefix) / "bin", Path(__file__).parents[1]]
    above = [folder / name for folder in project.parents if folder.is_relative_to(home()) for name in _FROM_ABOVE]
    wanted = {*ours, *above, *others, *_named_by_toolchains(), *_programs()}
    found = {step for path in wanted for step in _with_its_installation(path)}
    too_much = {*home().parents, home(), *(home() / name for name in _SHARED_BY_ALL_PROGRAMS)}
    return sorted(path for path in found - too_much if path.is_relative_to(home()))


def with_its_links(path: Path) -> Iterator[Path]:
    """Each link that leads to an existing path, and then the path that is reached."""
    if not os.path.exists(path):
        return
    for step in (*reversed(path.parents), path):
        if step.is_symlink():
            yield Path(os.path.normpath(step))
            yield from with_its_links(step.parent / step.readlink() / path.relative_to(step))
            return
    yield Path(os.path.normpath(path))


def _named_by_toolchains() -> Iterator[Path]:
    for name in (*_FOR_ANY_LANGUAGE, *gather(lambda t: t.packages.in_home)):
        variable, _, rest = name.partition("/")
        values = str(Path.home()) if variable == "~" else os.environ.get(variable.removeprefix("$"), "")
        yield from (Path(value, rest) for value in values.split(os.pathsep) if os.path.isabs(value))


def _programs() -> Iterator[Path]:
    """The folders on PATH, and the links in them, as an installer such as pipx makes them."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        yield Path(folder)
        if folder not in _OF_THE_SYSTEM:
            with suppress(OSError), os.scandir(folder) as entries:
                # A link within the folder leads nowhere new.
                yield from (Path(entry) for entry in entries if entry.is_symlink() and "/" in os.readlink(entry))


def _with_its_installation(path: Path) -> Iterator[Path]:
    """A program needs the libraries that were installed with it, and one in an environment needs its interpreter."""
    steps = list(with_its_links(path))
    yield from steps
    for step in steps:
        if "node_modules" in step.parts:
            yield Path(*step.parts[: step.parts.index("node_modules") + 1])
        for folder in (step, step.parent):
            if folder.name in _FOLDERS_OF_PROGRAMS:
                yield from _installation(folder.parent)
                if (folder.parent / "pyvenv.cfg").exists() and folder / "python" not in steps:
                    yield from _with_its_installation((folder / "python").resolve())
                    yield from with_its_links(folder / "python")


def _installation(prefix: Path) -> Iterator[Path]:
    """Of a repository, which may be the user's own work, only the programs and their libraries are shown."""
    libraries = [prefix / name for name in _BESIDE_PROGRAMS if (prefix / name).is_dir()]
    yield from (step for folder in libraries for step in with_its_links(folder))
    if libraries and not (prefix / ".git").exists():
        yield prefix
