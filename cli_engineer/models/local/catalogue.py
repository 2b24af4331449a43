"""Open coding models, best first, and which of them a machine can run at a usable pace."""

import os
import platform
from dataclasses import dataclass

GB = 1_000_000_000
_USABLE_MEMORY = 0.7
_APPLE_GPU_SPEEDUP = 3
_BILLIONS_THAT_ANY_MACHINE_RUNS = 2


@dataclass(frozen=True)
class Candidate:
    """A model on the Hugging Face hub."""

    repo: str
    file: str
    gigabytes: float
    """What it takes in memory, with its context."""
    active_billions: float
    """The parameters used for each token, which set the pace."""


# All are under the Apache-2.0 licence.
_CATALOGUE = (
    Candidate("unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF", "Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf", 22, 3.3),
    Candidate("Qwen/Qwen2.5-Coder-7B-Instruct-GGUF", "qwen2.5-coder-7b-instruct-q4_k_m.gguf", 7, 7.6),
    Candidate("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF", "qwen2.5-coder-1.5b-instruct-q4_k_m.gguf", 2.2, 1.5),
)
# It has no GGUF file that every mirror of the hub serves, so it is converted here.
_LAST_RESORT = Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct", "model.safetensors", 2.8, 1.7)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def suited(memory: int | None = None, processors: int | None = None) -> list[Candidate]:
    """The models for this machine, best first. One core for each billion parameters writes eight tokens a second."""
    memory = memory or os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    most_billions = max(processors or _effective_cores(), _BILLIONS_THAT_ANY_MACHINE_RUNS)
    fitting = [
        candidate
        for candidate in _CATALOGUE
        if candidate.gigabytes * GB <= _USABLE_MEMORY * memory and candidate.active_billions <= most_billions
    ]
    return [*fitting, _LAST_RESORT]


def _effective_cores() -> int:
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return cores() * _APPLE_GPU_SPEEDUP
    return cores()
