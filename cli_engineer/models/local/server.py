"""Runs llama.cpp in a child process, which keeps its log out of the terminal and ends when we do.

The child is this module, run as a script. It reads its API key from standard input and prints its address.
"""

import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

from cli_engineer.core.text import one_line
from cli_engineer.errors import NoCredentials, UsageError, is_installed
from cli_engineer.models.local.download import GB, cores, this_machine
from cli_engineer.models.providers import Endpoint

_WINDOWS_BY_LEAST_FILE_SIZE = {3 * GB: 32_768, 1.5 * GB: 16_384, 0: 8192}
_MOST_THREADS = 16
_AS_MANY_AS_FIT = -1
_LOG_QUOTED = 300


@contextmanager
def serve(endpoint: Endpoint, window: int | None, notice: Callable[[str], None]) -> Iterator[Endpoint]:
    """Download the model if need be, and serve it on loopback while the block runs. Yields where it answers."""
    if not is_installed("xllamacpp"):
        raise NoCredentials(
            "No model is set up. Set a key such as OPENAI_API_KEY, run `cli-engineer login` to use a ChatGPT plan, "
            "or run `pip install '.[local]'` in the cli-engineer clone for a model that needs none."
        )
    from cli_engineer.models.local.download import obtain

    path = obtain(endpoint.model, notice)
    if window is None:
        window = next(tokens for least, tokens in _WINDOWS_BY_LEAST_FILE_SIZE.items() if path.stat().st_size >= least)
    if gpu := this_machine().gpu:
        notice(f"The model runs on {gpu}.")
    key = uuid.uuid4().hex
    command = [sys.executable, "-P", "-m", __name__, str(path), str(window)]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True
        ) as child,
    ):
        try:
            assert child.stdin and child.stdout
            os.write(child.stdin.fileno(), f"{key}\n".encode())
            address = next((line.strip() for line in child.stdout if line.startswith("http://")), None)
            if address is None:
                advice = "Choose another with --model local:NAME."
                raise UsageError(f"llama.cpp could not load {path}: {_end_of(log)} {advice}")
            yield replace(endpoint, model=path.stem, url=f"{address}/v1", key=key)
        finally:
            child.kill()


def _end_of(log: IO[bytes]) -> str:
    log.seek(0)
    return one_line(log.read()[-_LOG_QUOTED:].decode(errors="replace"), _LOG_QUOTED)


def _run_the_child(path: str, window: str) -> None:
    import xllamacpp

    threads = min(cores(), _MOST_THREADS)
    parameters = xllamacpp.CommonParams()
    parameters.model.path = path
    parameters.api_keys = [input()]
    parameters.hostnames = ["127.0.0.1"]
    parameters.port = 0  # any free one
    parameters.n_ctx = int(window)
    parameters.n_parallel = 1
    parameters.n_gpu_layers = _AS_MANY_AS_FIT
    parameters.cpuparams.n_threads = threads
    parameters.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(parameters)
    os.write(sys.stdout.fileno(), f"{server.listening_address}\n".encode())
    sys.stdin.read()  # returns when the parent is gone, however it went
    os._exit(0)


if __name__ == "__main__":
    _run_the_child(*sys.argv[1:])
