"""Where a batch's jobs run. Each function yields a way to submit a job, which lasts as long as the block."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from cli_engineer.config.sources import Configuration
from cli_engineer.core.extras import missing_extra
from cli_engineer.core.records.result import Result
from cli_engineer.core.records.usage import Usage
from cli_engineer.errors import UsageError
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs.batch.worker import Job, work

Submit = Callable[[Job], Future[Result]]
_CONNECT_SECONDS = 10


@contextmanager
def local_threads(configuration: Configuration, workers: int, notice: Callable[[str], None]) -> Iterator[Submit]:
    cancelled = threading.Event()
    with ModelPool(configuration) as pool, ThreadPoolExecutor(workers) as threads:
        pool.gateway(notice, Usage())  # so that a wrong setting is found once, and not once for each task
        try:
            yield lambda job: threads.submit(work, job, pool, cancelled)
        finally:
            cancelled.set()
            threads.shutdown(cancel_futures=True)


@contextmanager
def dask_cluster(address: str) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("cluster", "--scheduler") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address} ({error}). Start one or fix the address.") from None
    with client:
        executor = client.get_executor(pure=False)
        yield lambda job: executor.submit(work, job)
