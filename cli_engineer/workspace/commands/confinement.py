"""Which of a project's paths, and of the user's, the sandbox has to pin, protect or hide."""

from pathlib import Path

from cli_engineer.config.credentials import read_dotenv
from cli_engineer.config.settings import Settings
from cli_engineer.core.secrets import MODEL_KEY
from cli_engineer.core.storage import user_folder
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_environment, on_disk

_CREDENTIALS_IN_HOME = (
    ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".netrc", ".git-credentials", ".pgpass", ".env",
    ".config/gh", ".config/gcloud", ".cache/huggingface/token", ".codex", ".claude", ".password-store",
    ".local/share/keyrings", "Library/Keychains",
)  # fmt: skip
_MOST_MOUNTS = 200
"""Each protected path is a mount, and slows the start of every command."""


def pinned_folders(root: Path, artifacts: Path) -> tuple[Path, ...]:
    """The folders on the way to the run folders, outermost first."""
    if not artifacts.is_dir():
        return ()
    return tuple(folder for folder in (*reversed(artifacts.parents), artifacts) if root in folder.parents)


def protected_paths(workspace: Workspace, may_change_git: bool) -> tuple[Path, ...]:
    """The run folders, the repositories, every `.env`, and the other secret files at the top of the workspace."""
    survey = workspace.latest_survey
    names = [path for path in survey.secret_files if "/" not in path or "/.env" in path]
    names = [path for path in names if not workspace.was_made_by_the_run(path)]
    if not may_change_git:
        names = [*survey.git_folders, *names]  # first, as the list may be cut short
    paths = [workspace.root / on_disk(name) for name in names[:_MOST_MOUNTS]]

    run_folders = [workspace.root / on_disk(name) for name in survey.run_folders]
    if len(run_folders) > _MOST_MOUNTS:
        run_folders = sorted({folder.parent for folder in run_folders} - {workspace.root}) or run_folders
    return tuple(path for path in (*run_folders, *paths) if path.exists() and not path.is_symlink())


def hidden_paths(workspace: Path, network: bool, settings: Settings) -> tuple[Path, ...]:
    """The user's credentials, our own settings, and the `.env` files that hold a model's key."""
    in_home = [*_CREDENTIALS_IN_HOME, *gather(lambda t: t.packages.credentials)]
    if not network:
        in_home += gather(lambda t: t.packages.registry_tokens)
    paths = [Path.home() / name for name in in_home]
    paths.append(user_folder("config"))
    if Path.cwd() != workspace:
        paths.append(Path.cwd() / ".env")
    own_keys = {variable for endpoint in settings.endpoints.values() for variable in endpoint.variables}
    if any(MODEL_KEY.fullmatch(name) or name in own_keys for name in read_dotenv(workspace)):
        paths.append(workspace / ".env")  # otherwise the project's tests may read it

    # Some people call their virtual environment `.env`.
    existing = [path.resolve() for path in paths if path.exists() and not is_environment(path)]
    return tuple(dict.fromkeys(path for path in existing if not workspace.is_relative_to(path)))
