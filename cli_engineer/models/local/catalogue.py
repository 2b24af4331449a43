"""Open coding models, best first, and which of them a machine can run at a usable pace."""

import os
from dataclasses import dataclass

GB = 1_000_000_000
_USABLE_MEMORY = 0.7
_BILLIONS_THAT_ANY_MACHINE_RUNS = 3.2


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
CATALOGUE = (
    Candidate("unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF", "Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf", 18.6, 22, 3.3),
    Candidate("Qwen/Qwen2.5-Coder-7B-Instruct-GGUF", "qwen2.5-coder-7b-instruct-q4_k_m.gguf", 4.7, 7, 7.6),
    Candidate("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf", 1.9, 4, 3.1),
    Candidate("HuggingFaceTB/SmolLM3-3B", "", 6.2, 4, 3.1),
    Candidate("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF", "qwen2.5-coder-1.5b-instruct-q4_k_m.gguf", 1.1, 2.2, 1.5),
    Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct", "", 3.4, 2.8, 1.7),
)


def suited(machine: Machine) -> list[Candidate]:
    """The models for this machine, best first. The last resort is always among them."""
    *others, last_resort = CATALOGUE
    return [*(candidate for candidate in others if candidate.suits(machine)), last_resort]


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
