"""Which open model suits this machine, and getting its GGUF file from the Hugging Face hub.

The catalogue is best first. The hub's client resumes downloads, and renames them when they are whole.
"""

import logging
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2
from huggingface_hub import constants, list_repo_files, set_client_factory, snapshot_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import disable_progress_bars

from cli_engineer.core.network import route_to
from cli_engineer.core.storage import replacing, user_folder
from cli_engineer.errors import UsageError

GB = 1_000_000_000
_USABLE_MEMORY = 0.7
_BILLIONS_THAT_ANY_MACHINE_RUNS = 3.2

Notify = Callable[[str], None]
_WEIGHTS = "model*.safetensors"
_FILES_TO_CONVERT = [_WEIGHTS, "config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"]
_UNAVAILABLE = (OSError, ValueError, httpx2.HTTPError)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Machine:
    """What a model would run on. Memory is in bytes."""

    memory: int
    cores: int
    gpu: str = ""
    """Its name, if the engine can use one."""
    gpu_memory: int = 0


@dataclass(frozen=True)
class Candidate:
    """A model on the Hugging Face hub."""

    repo: str
    file: str
    """A GGUF file. If this is empty, the repository's own weights are converted here."""
    download_gigabytes: float
    gigabytes: float
    """What it takes in memory, with its context."""
    active_billions: float
    """The parameters used for each token, which set the pace."""

    def suits(self, machine: Machine) -> bool:
        """One core for each billion parameters writes eight tokens a second."""
        if self.gigabytes * GB <= machine.gpu_memory:
            return True
        fits = self.gigabytes * GB <= _USABLE_MEMORY * machine.memory
        return fits and self.active_billions <= max(machine.cores, _BILLIONS_THAT_ANY_MACHINE_RUNS)

    def __str__(self) -> str:
        return f"{self.repo} ({self.download_gigabytes:g} GB)"


# All are under the Apache-2.0 licence. Not every mirror of the hub serves GGUF files, so two can also be converted.
_CATALOGUE = (
    Candidate("unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF", "Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf", 18.6, 22, 3.3),
    Candidate("Qwen/Qwen2.5-Coder-7B-Instruct-GGUF", "qwen2.5-coder-7b-instruct-q4_k_m.gguf", 4.7, 7, 7.6),
    Candidate("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf", 1.9, 4, 3.1),
    Candidate("HuggingFaceTB/SmolLM3-3B", "", 6.2, 4, 3.1),
    Candidate("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF", "qwen2.5-coder-1.5b-instruct-q4_k_m.gguf", 1.1, 2.2, 1.5),
    Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct", "", 3.4, 2.8, 1.7),
)


def suited(machine: Machine) -> list[Candidate]:
    """The models for this machine, best first. The last resort is always among them."""
    *others, last_resort = _CATALOGUE
    return [*(candidate for candidate in others if candidate.suits(machine)), last_resort]


def this_machine() -> Machine:
    """It has a GPU only if the installed build of llama.cpp can use one."""
    import xllamacpp

    kind = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_GPU
    gpus = [device for device in xllamacpp.get_device_info() if device["type"] == kind]
    return Machine(
        memory=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        cores=cores(),
        gpu=", ".join(gpu["description"] for gpu in gpus),
        gpu_memory=sum(gpu["memory_total"] for gpu in gpus),
    )


def obtain(name: str, notice: Notify) -> Path:
    """`name` is a GGUF file, a folder of safetensors, `OWNER/REPO`, `OWNER/REPO/FILE.gguf`, or empty for the best."""
    if not name:
        return _the_best(notice)
    if found := find_on_disk(name):
        return found
    folder = Path(name).expanduser()
    if any(folder.glob(_WEIGHTS)):
        return _converted(folder, str(folder.resolve()), notice)
    _prepare_the_client()
    repo, file = _repo_and_file(name)
    try:
        file = file or _best_file_in(repo)
        size = _bytes_to_download(repo, file)
    except _UNAVAILABLE as error:
        raise UsageError(f"{name} is neither a file here nor on the hub ({_why(error)}). Check the name.") from error
    return _download(repo, file, size, notice)


def find_on_disk(name: str) -> Path | None:
    """The model, if it can be had without the network."""
    if not name:
        return next(filter(None, map(_cached, _suited_first())), None)
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    repo, file = _repo_and_file(name)
    file = file or next((candidate.file for candidate in _CATALOGUE if candidate.repo == repo), "")
    try:
        return _cached_file(repo, file)
    except ValueError:  # it is not a repository's name
        return None


def _the_best(notice: Notify) -> Path:
    """A model that is here already is used, since nobody should meet a large download by surprise twice."""
    candidates = suited(this_machine())
    if found := find_on_disk(""):
        best = candidates[0]
        is_the_best = any(_cached(other) for other in candidates if other.gigabytes >= best.gigabytes)
        if not is_the_best:
            notice(f"This machine can run a better model. `--model local:{best.repo}` downloads it, once.")
        return found
    _prepare_the_client()
    for candidate in candidates:
        try:
            size = _bytes_to_download(candidate.repo, candidate.file)
        except _UNAVAILABLE as error:
            notice(f"The hub does not serve {candidate.repo} ({_why(error)}).")
        else:
            return _download(candidate.repo, candidate.file, size, notice)
    raise UsageError("No model could be downloaded. Check the network, set an API key, or use --model local:FILE.gguf.")


def _suited_first() -> list[Candidate]:
    """The others count too, as whoever downloaded one wanted it."""
    return [*suited(this_machine()), *reversed(_CATALOGUE)]


def _prepare_the_client() -> None:
    from huggingface_hub.utils._http import hf_request_event_hook

    def client() -> httpx2.Client:
        route = httpx2.HTTPTransport(**route_to(constants.ENDPOINT))
        hooks = {"request": [hf_request_event_hook]}
        return httpx2.Client(transport=route, event_hooks=hooks, follow_redirects=True, timeout=None)

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    set_client_factory(client)


def _repo_and_file(name: str) -> tuple[str, str]:
    parts = name.split("/")
    return "/".join(parts[:2]), "/".join(parts[2:])


def _best_file_in(repo: str) -> str:
    """A GGUF file that is not split into parts, 4-bit if possible. It is empty if there are only weights."""
    whole = [file for file in list_repo_files(repo) if file.endswith(".gguf") and "-of-0" not in file]
    for quantisation in ("q4_k_m", "q4", ""):
        for file in whole:
            if quantisation in file.lower():
                return file
    return ""


def _cached(candidate: Candidate) -> Path | None:
    return _cached_file(candidate.repo, candidate.file)


def _cached_file(repo: str, file: str) -> Path | None:
    found = try_to_load_from_cache(repo, file) if file else _conversion_path(repo)
    if isinstance(found, str | Path) and Path(found).is_file():
        return Path(found)
    return None


def _bytes_to_download(repo: str, file: str) -> int:
    with disable_progress_bars():
        files = snapshot_download(repo, allow_patterns=file or _FILES_TO_CONVERT, dry_run=True)
    if not any(entry.filename.endswith((".gguf", ".safetensors")) for entry in files):
        raise FileNotFoundError(file or _WEIGHTS)
    return sum(entry.file_size or 0 for entry in files if entry.will_download)


def _download(repo: str, file: str, size: int, notice: Notify) -> Path:
    cache = Path(constants.HF_HUB_CACHE)
    if size:
        free = shutil.disk_usage(next(folder for folder in (cache, *cache.parents) if folder.exists())).free
        if size > free:
            advice = "Free some space, or set HF_HOME to a folder on another disk."
            raise UsageError(f"{repo} takes {size / GB:.1f} GB, and {cache} has {free / GB:.1f} GB free. {advice}")
        notice(f"Downloading {repo}, {size / GB:.1f} GB, to {cache}. This happens once.")
    try:
        folder = Path(snapshot_download(repo, allow_patterns=file or _FILES_TO_CONVERT))
    except _UNAVAILABLE as error:
        raise UsageError(f"The download broke off ({_why(error)}). Run the command again.") from error
    return folder / file if file else _converted(folder, repo, notice)


def _converted(folder: Path, name: str, notice: Notify) -> Path:
    from cli_engineer.models.local.convert import convert

    target = _conversion_path(name)
    if not target.exists():
        notice("Converting it for llama.cpp, which takes a minute or so. This happens once.")
        with replacing(target) as scratch:
            convert(folder, sorted(folder.glob(_WEIGHTS)), scratch)
    return target


def _conversion_path(name: str) -> Path:
    return user_folder("cache") / "models" / f"{name.strip('/').replace('/', '--')}.gguf"


def _why(error: BaseException) -> str:
    """The hub's client wraps the error that says most."""
    response = getattr(error, "response", None)
    if response is not None:
        return f"HTTP {response.status_code}"
    return _why(error.__cause__) if error.__cause__ else type(error).__name__
