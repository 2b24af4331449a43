"""Gets a GGUF file from the Hugging Face hub. The hub's client resumes downloads and renames them when whole."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx2
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, list_repo_files, try_to_load_from_cache

from cli_engineer.core.storage import replacing, user_folder
from cli_engineer.errors import UsageError
from cli_engineer.models.local.catalogue import GB, suited

Notice = Callable[[str], None]
_WEIGHTS = "model.safetensors"
_UNAVAILABLE = (OSError, ValueError, httpx2.HTTPError)


def obtain(name: str, notice: Notice) -> Path:
    """`name` is a GGUF file, a folder of safetensors, `OWNER/REPO`, `OWNER/REPO/FILE.gguf`, or empty for the best."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if found := at_hand(name):
        return found
    if not name:
        return _best(notice)
    if ((path := Path(name).expanduser()) / _WEIGHTS).is_file():
        return _converted(str(path.resolve()), lambda: path, notice)
    repo, file = _split(name)
    try:
        return _fetch(repo, file or _pick(repo), notice)
    except _UNAVAILABLE as error:
        raise UsageError(f"{name} is neither a file here nor on the hub ({_why(error)}). Check the name.") from error


def at_hand(name: str) -> Path | None:
    """The model, if it can be had without the network."""
    if not name:
        return next(filter(None, (_cached(candidate.repo, candidate.file) for candidate in suited())), None)
    if (path := Path(name).expanduser()).is_file():
        return path
    repo, file = _split(name)
    with suppress(ValueError):
        return _cached(repo, file or _WEIGHTS)
    return None


def _split(name: str) -> tuple[str, str]:
    parts = name.split("/")
    return "/".join(parts[:2]), "/".join(parts[2:])


def _best(notice: Notice) -> Path:
    for candidate in suited():
        try:
            get_hf_file_metadata(hf_hub_url(candidate.repo, candidate.file))
        except _UNAVAILABLE as error:
            notice(f"The hub does not serve {candidate.repo} ({_why(error)}).")
            continue
        try:
            return _fetch(candidate.repo, candidate.file, notice)
        except _UNAVAILABLE as error:
            raise UsageError(f"The download broke off ({_why(error)}). Run the command again.") from error
    raise UsageError("No model could be downloaded. Check the network, set an API key, or use --model local:FILE.gguf.")


def _pick(repo: str) -> str:
    whole = [file for file in list_repo_files(repo) if file.endswith(".gguf") and "-of-0" not in file]
    return min(whole, key=lambda file: ("q4_k_m" not in file.lower(), "q4" not in file.lower()), default=_WEIGHTS)


def _cached(repo: str, file: str) -> Path | None:
    found = _target(repo) if file == _WEIGHTS else try_to_load_from_cache(repo, file)
    return Path(found) if isinstance(found, str | Path) and Path(found).is_file() else None


def _fetch(repo: str, file: str, notice: Notice) -> Path:
    if not isinstance(try_to_load_from_cache(repo, file), str):
        notice(f"Downloading {repo}, {(get_hf_file_metadata(hf_hub_url(repo, file)).size or 0) / GB:.1f} GB, once.")
    if file != _WEIGHTS:
        return Path(hf_hub_download(repo, file))

    def download() -> Path:
        files = ("config.json", "tokenizer.json", "tokenizer_config.json", _WEIGHTS)
        return [Path(hf_hub_download(repo, name)) for name in files][-1].parent

    return _converted(repo, download, notice)


def _converted(name: str, source: Callable[[], Path], notice: Notice) -> Path:
    from cli_engineer.models.local.convert import convert

    if not (target := _target(name)).exists():
        folder = source()
        notice("Converting it for llama.cpp, once.")
        with replacing(target) as scratch:
            convert(folder, scratch)
    return target


def _target(name: str) -> Path:
    return user_folder("cache") / "models" / f"{name.strip('/').replace('/', '--')}.gguf"


def _why(error: Exception) -> str:
    response = getattr(error, "response", None)
    return f"HTTP {response.status_code}" if response is not None else type(error).__name__
