"""Open coding models, best first, and which of them a machine can run at a usable pace."""

import os
import platform
from dataclasses import dataclass

GB = 1_000_000_000


@dataclass(frozen=True)
class Candidate:
    repo: str
    file: str
    gigabytes: float
    """In memory, with its context."""
    active_billions: float
    """Parameters used for each token, which set the pace."""


# All are Apache-2.0. The last has no GGUF that every mirror of the hub serves, so it is converted here.
CATALOGUE = (
    Candidate("unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF", "Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf", 22, 3.3),
    Candidate("Qwen/Qwen2.5-Coder-7B-Instruct-GGUF", "qwen2.5-coder-7b-instruct-q4_k_m.gguf", 7, 7.6),
    Candidate("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF", "qwen2.5-coder-1.5b-instruct-q4_k_m.gguf", 2.2, 1.5),
    Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct", "model.safetensors", 2.8, 1.7),
)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def suited(memory: int | None = None, processors: int | None = None) -> list[Candidate]:
    """A core writes about eight tokens a second for each billion parameters; Apple's GPUs do several times that."""
    memory = memory or os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    power = processors or cores() * (3 if (platform.system(), platform.machine()) == ("Darwin", "arm64") else 1)
    fitting = [c for c in CATALOGUE[:-1] if c.gigabytes * GB <= 0.7 * memory and c.active_billions <= max(power, 2)]
    return [*fitting, CATALOGUE[-1]]
