"""What one command may touch, in terms that every back end understands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.config.credentials import read_dotenv
from cli_engineer.core.secrets import MODEL_KEY, is_secret_file
from cli_engineer.core.storage import user_folder
from cli_engineer.workspace.files import is_run_folder

_CREDENTIALS = (
    ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".netrc", ".git-credentials", ".pypirc", ".pgpass", ".env",
    ".config/gh", ".config/gcloud", ".cargo/credentials", ".cargo/credentials.toml", ".cache/huggingface/token",
    ".codex", ".claude", ".password-store", ".local/share/keyrings", "Library/Keychains",
)  # fmt: skip
_RUN_FOLDERS_PROTECTED = 100


@dataclass(frozen=True)
class Policy:
    """Everything else on the machine can be read and not written."""

    workspace: Path
    temp: Path
    writable: tuple[Path, ...] = ()
    protected: tuple[Path, ...] = ()
    """Read-only, though inside the workspace."""
    hidden: tuple[Path, ...] = ()
    network: bool = False

    @property
    def all_writable(self) -> list[Path]:
        return [self.temp, *(path for path in self.writable if path.exists()), self.workspace]


def policy_for(root: Path, temp: Path, opened: Sequence[Path], artifacts: Path, network: bool, git: bool) -> Policy:
    home = Path.home()
    # A package manager needs its registry's token, but only while it may reach the registry.
    hidden = [*(home / name for name in _CREDENTIALS), user_folder("config"), *([] if network else [home / ".npmrc"])]
    for folder in {root, Path.cwd()}:
        # A project's own .env stays readable for its tests, unless a model's key is in it.
        if folder != root or any(map(MODEL_KEY.fullmatch, read_dotenv(folder))):
            hidden.append(folder / ".env")
    runs = sorted(artifacts.iterdir(), reverse=True) if artifacts.is_dir() and artifacts.is_relative_to(root) else []
    protected = [run for run in runs[:_RUN_FOLDERS_PROTECTED] if is_run_folder(run)]
    protected += [path for path in root.iterdir() if is_secret_file(path.name) and path.is_file()]
    protected += [] if git else [root / ".git", *root.glob("*/.git"), *root.glob("*/*/.git")]
    hidden = [path.resolve() for path in hidden if path.exists() and not (path / "pyvenv.cfg").exists()]
    return Policy(
        workspace=root,
        temp=temp,
        writable=tuple(opened),
        protected=tuple(path for path in protected if path.exists() and not path.is_symlink()),
        hidden=tuple(dict.fromkeys(path for path in hidden if not root.is_relative_to(path))),
        network=network,
    )
