"""Where jobs run: in this process, in worker processes, or on a Dask cluster."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from fracpool_cli.errors import FatalError, describe, missing_extra
from fracpool_cli.files import staging

CONNECT_SECONDS = 4
_WORKER_SECONDS = 10
PATIENCE_SECONDS = 30
"""How long a run waits for a new worker after the last one died."""
_MOST_ON_WINDOWS = 61


class Workers(NamedTuple):
    executor: Executor
    size: int
    stop: Callable[[], None]
    """Ends all work at once."""
    crashes: tuple[type[BaseException], ...] = ()
    """What a future raises if its worker died."""
    shares_memory: bool = True
    watch: Callable[[], None] = lambda: None
    """Called while nothing finishes. It raises if nothing ever will."""


def start(scheduler: str | None, count: int, warn: Callable[[str], None]) -> Workers:
    if scheduler:
        return cluster(scheduler, warn)
    return in_process() if count == 1 else processes(count)


def in_process() -> Workers:
    """On a second thread, so that Ctrl-C gets through while a decoder is busy."""
    executor = ThreadPoolExecutor(1)
    return Workers(executor, 1, lambda: executor.shutdown(wait=False, cancel_futures=True))


def processes(count: int) -> Workers:
    """Threads would share the GIL on small files, and a decoder that crashes would end the run."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    count = min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" else count
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(count, context, _start_worker, (staging.work_prefix,))

    def stop() -> None:
        for process in multiprocessing.active_children():
            process.kill()
        executor.shutdown(cancel_futures=True)
        staging.remove_work_folders()

    return Workers(executor, count, stop, (BrokenExecutor,))


def _start_worker(work_prefix: str) -> None:
    import multiprocessing

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            staging.remove_unfinished()
            os._exit(1)

    staging.work_prefix = work_prefix
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()


def cluster(address: str, warn: Callable[[str], None]) -> Workers:
    import logging

    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    logging.disable()  # Dask logs a traceback for each lost connection. `_Watch` says what matters.
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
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
    executor, watch = client.get_executor(pure=False), _Watch(client, address, warn)
    return Workers(executor, count, stop, (distributed.KilledWorker,), False, watch)


class _Watch:
    """Dask itself waits for ever for a worker, and for long for its scheduler."""

    def __init__(self, client: Any, address: str, warn: Callable[[str], None]) -> None:
        self._client, self._address, self._warn = client, address, warn
        self._asked = time.monotonic()
        self._deserted: float | None = None

    def __call__(self) -> None:
        lost = FatalError(f"the scheduler {self._address} was lost; start it and its workers again")
        if self._client.status != "running":
            raise lost
        if (now := time.monotonic()) - self._asked < 1:
            return
        self._asked = now
        try:
            workers = self._client.sync(
                self._client.scheduler.ncores, callback_timeout=PATIENCE_SECONDS
            )
        except Exception as error:
            raise lost from error
        if workers:
            self._deserted = None
        elif self._deserted is None:
            self._deserted = now
            self._warn(f"the cluster has no workers left; waiting {PATIENCE_SECONDS} s for one")
        elif now - self._deserted > PATIENCE_SECONDS:
            raise FatalError(
                f"the cluster has had no workers for {PATIENCE_SECONDS} s; "
                f"start some with `dask worker {self._address}`"
            )
