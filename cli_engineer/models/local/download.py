"""Gets a GGUF file from the Hugging Face hub. The hub's client resumes downloads, and renames them when whole."""

import logging
from collections.abc import Callable
from pathlib import Path

import httpx2
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, list_repo_files, try_to_load_from_cache

from cli_engineer.core.storage import replacing, user_folder
from cli_engineer.errors import UsageError
from cli_engineer.models.local.catalogue import GB, suited

Notify = Callable[[str], None]
_WEIGHTS = "model.safetensors"
_BESIDE_THE_WEIGHTS = ("config.json", "tokenizer.json", "tokenizer_config.json")
_UNAVAILABLE = (OSError, ValueError, httpx2.HTTPError)


def obtain(name: str, notice: Notify) -> Path:
    """`name` is a GGUF file, a folder of safetensors, `OWNER/REPO`, `OWNER/REPO/FILE.gguf`, or empty for the best."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if found := find_on_disk(name):
        return found
    if not name:
        return _download_the_best(notice)
    folder = Path(name).expanduser()
    if (folder / _WEIGHTS).is_file():
        return _converted(folder, str(folder.resolve()), notice)
    repo, file = _repo_and_file(name)
    try:
        return _download(repo, file or _best_file_in(repo), notice)
    except _UNAVAILABLE as error:
        raise UsageError(f"{name} is neither a file here nor on the hub ({_why(error)}). Check the name.") from error


def find_on_disk(name: str) -> Path | None:
    """The model, if it can be had without the network."""
    if not name:
        cached = (_cached(candidate.repo, candidate.file) for candidate in suited())
        return next(filter(None, cached), None)
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    repo, file = _repo_and_file(name)
    try:
        return _cached(repo, file or _WEIGHTS)
    except ValueError:  # it is not a repository's name
        return None


def _repo_and_file(name: str) -> tuple[str, str]:
    parts = name.split("/")
    return "/".join(parts[:2]), "/".join(parts[2:])


def _download_the_best(notice: Notify) -> Path:
    for candidate in suited():
        try:
            get_hf_file_metadata(hf_hub_url(candidate.repo, candidate.file))
        except _UNAVAILABLE as error:
            notice(f"The hub does not serve {candidate.repo} ({_why(error)}).")
            continue
        try:
            return _download(candidate.repo, candidate.file, notice)
        except _UNAVAILABLE as error:
            raise UsageError(f"The download broke off ({_why(error)}). Run the command again.") from error
    raise UsageError("No model could be downloaded. Check the network, set an API key, or use --model local:FILE.gguf.")


def _best_file_in(repo: str) -> str:
    """A GGUF file that is not split into parts, 4-bit if possible. Failing that, the weights to convert."""
    whole = [file for file in list_repo_files(repo) if file.endswith(".gguf") and "-of-0" not in file]
    for quantisation in ("q4_k_m", "q4", ""):
        for file in whole:
            if quantisation in file.lower():
                return file
    return _WEIGHTS


def _cached(repo: str, file: str) -> Path | None:
    found = _conversion_path(repo) if file == _WEIGHTS else try_to_load_from_cache(repo, file)
    if isinstance(found, str | Path) and Path(found).is_file():
        return Path(found)
    return None


def _download(repo: str, file: str, notice: Notify) -> Path:
    if not isinstance(try_to_load_from_cache(repo, file), str):
        size = get_hf_file_metadata(hf_hub_url(repo, file)).size or 0
        notice(f"Downloading {repo}, {size / GB:.1f} GB, once.")
    downloaded = Path(hf_hub_download(repo, file))
    if file != _WEIGHTS:
        return downloaded
    for name in _BESIDE_THE_WEIGHTS:
        hf_hub_download(repo, name)
    return _converted(downloaded.parent, repo, notice)


def _converted(folder: Path, name: str, notice: Notify) -> Path:
    from cli_engineer.models.local.convert import convert

    target = _conversion_path(name)
    if not target.exists():
        notice("Converting it for llama.cpp, once.")
        with replacing(target) as scratch:
            convert(folder, scratch)
    return target


def _conversion_path(name: str) -> Path:
    return user_folder("cache") / "models" / f"{name.strip('/').replace('/', '--')}.gguf"


def _why(error: Exception) -> str:
    response = getattr(error, "response", None)
    if response is None:
        return type(error).__name__
    return f"HTTP {response.status_code}"
