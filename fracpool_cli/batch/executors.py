"""Where jobs run: in this process, in worker processes, or on a Dask cluster."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from fracpool_cli.errors import FatalError, describe, missing_extra
from fracpool_cli.files.staging import remove_unfinished

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 10


class Workers(NamedTuple):
    executor: Executor
    size: int
    stop: Callable[[], None]
    """Ends all work at once."""
    crashes: tuple[type[BaseException], ...] = ()
    """What a future raises if its worker died."""
    shares_memory: bool = True


def start(scheduler: str | None, count: int) -> Workers:
    if scheduler:
        return cluster(scheduler)
    return in_process() if count == 1 else processes(count)


def in_process() -> Workers:
    """On a second thread, so that Ctrl-C gets through while a decoder is busy."""
    executor = ThreadPoolExecutor(1)
    return Workers(executor, 1, lambda: executor.shutdown(wait=False, cancel_futures=True))


def processes(count: int) -> Workers:
    """Threads would share the GIL on small files, and a decoder that crashes would end the run."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(count, context, _start_worker)

    def stop() -> None:
        for process in multiprocessing.active_children():
            process.kill()
        executor.shutdown(cancel_futures=True)

    return Workers(executor, count, stop, (BrokenExecutor,))


def _start_worker() -> None:
    import multiprocessing

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            remove_unfinished()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()


def cluster(address: str) -> Workers:
    import logging

    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise FatalError(
            f"cannot reach the scheduler {address} ({describe(error)}); "
            "start one with `dask scheduler`, and give its address as tcp://HOST:PORT"
        ) from error

    def stop() -> None:
        with suppress(Exception):
            client.close(timeout=1)

    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError as error:
        stop()
        raise FatalError(
            f"the scheduler {address} has no workers; start some with `dask worker {address}`"
        ) from error
    count = sum(client.nthreads().values())
    return Workers(client.get_executor(pure=False), count, stop, (distributed.KilledWorker,), False)
