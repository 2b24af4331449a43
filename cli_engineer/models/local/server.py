"""Runs llama.cpp in a child process, which keeps its log out of the terminal and ends when we do."""

import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from cli_engineer.core.extras import is_installed
from cli_engineer.core.text import one_line
from cli_engineer.errors import UsageError
from cli_engineer.models.local.catalogue import GB, cores
from cli_engineer.models.providers import Endpoint


@contextmanager
def serve(endpoint: Endpoint, window: int | None, notice: Callable[[str], None]) -> Iterator[Endpoint]:
    if not is_installed("xllamacpp"):
        raise UsageError(
            "No model is set up. Set a key such as OPENAI_API_KEY, or run `pip install '.[local]'` "
            "in the cli-engineer clone for a model that needs none."
        )
    from cli_engineer.models.local.download import obtain

    path, key = obtain(endpoint.model, notice), uuid.uuid4().hex
    window = window or (32_768 if path.stat().st_size > 3 * GB else 8192)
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
            if not address:
                log.seek(0)
                reason = one_line(log.read()[-300:].decode(errors="replace"), 300)
                raise UsageError(f"llama.cpp could not load {path}: {reason} Choose another with --model local:NAME.")
            yield replace(endpoint, model=path.stem, url=f"{address}/v1", key=key)
        finally:
            child.kill()


def _main(path: str, window: str) -> None:
    import xllamacpp

    parameters = xllamacpp.CommonParams()
    parameters.model.path, parameters.api_keys = path, [input()]
    parameters.hostnames, parameters.port = ["127.0.0.1"], 0
    parameters.n_ctx, parameters.n_parallel = int(window), 1
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = min(cores(), 16)
    server = xllamacpp.Server(parameters)
    os.write(1, f"{server.listening_address}\n".encode())
    sys.stdin.read()  # returns when the parent is gone, however it went
    os._exit(0)


if __name__ == "__main__":
    _main(*sys.argv[1:])
