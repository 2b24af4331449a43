"""What one command may touch, in terms that every back end understands."""

from dataclasses import dataclass
from pathlib import Path

from cli_engineer.config.credentials import read_dotenv
from cli_engineer.core.secrets import MODEL_KEY, is_secret_file
from cli_engineer.core.storage import user_folder
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace.file_kinds import is_environment, is_run_folder

_CREDENTIALS_IN_HOME = (
    ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".netrc", ".git-credentials", ".pgpass", ".env",
    ".config/gh", ".config/gcloud", ".cache/huggingface/token", ".codex", ".claude", ".password-store",
    ".local/share/keyrings", "Library/Keychains",
)  # fmt: skip
_MOST_RUN_FOLDERS_PROTECTED = 100


@dataclass(frozen=True)
class Policy:
    """A command may write `workspace`, `temp` and `writable`. The rest of the machine it can only read."""

    workspace: Path
    temp: Path
    writable: tuple[Path, ...] = ()
    protected: tuple[Path, ...] = ()
    """Read-only, though inside the workspace."""
    hidden: tuple[Path, ...] = ()
    """Not even readable."""
    network: bool = False

    @property
    def all_writable(self) -> list[Path]:
        existing = [path for path in self.writable if path.exists()]
        return [self.temp, *existing, self.workspace]


def protected_paths(workspace: Path, artifacts: Path, may_change_git: bool) -> tuple[Path, ...]:
    """The latest run folders, the secret files at the top of the workspace, and the repositories."""
    paths = []
    if artifacts.is_dir() and artifacts.is_relative_to(workspace):
        latest = sorted(artifacts.iterdir(), reverse=True)[:_MOST_RUN_FOLDERS_PROTECTED]
        paths += [folder for folder in latest if is_run_folder(folder)]
    paths += [path for path in workspace.iterdir() if is_secret_file(path.name) and path.is_file()]
    if not may_change_git:
        paths += [workspace / ".git", *workspace.glob("*/.git"), *workspace.glob("*/*/.git")]
    return tuple(path for path in paths if path.exists() and not path.is_symlink())


def hidden_paths(workspace: Path, network: bool) -> tuple[Path, ...]:
    """The user's credentials, our own settings, and the `.env` files that hold a model's key."""
    in_home = [*_CREDENTIALS_IN_HOME, *gather(lambda t: t.packages.credentials)]
    if not network:
        in_home += gather(lambda t: t.packages.registry_tokens)
    paths = [Path.home() / name for name in in_home]
    paths.append(user_folder("config"))
    if Path.cwd() != workspace:
        paths.append(Path.cwd() / ".env")
    if any(MODEL_KEY.fullmatch(name) for name in read_dotenv(workspace)):
        paths.append(workspace / ".env")  # otherwise the project's tests may read it

    # Some people call their virtual environment `.env`.
    existing = [path.resolve() for path in paths if path.exists() and not is_environment(path)]
    return tuple(dict.fromkeys(path for path in existing if not workspace.is_relative_to(path)))
